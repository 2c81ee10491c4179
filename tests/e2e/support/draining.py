"""The shortest story: publish some messages, run until they are gone, and see what was parked."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .broker import Broker, Message
from .engines import Engine
from .runner import Runner, dotted


class Drain:
    def __init__(self, bulkhop: Runner, broker: Broker) -> None:
        self._bulkhop = bulkhop
        self._broker = broker

    def __call__(
        self, engine: Engine, messages: Iterable[Any], *flags: str | Path, **settings: Any
    ) -> list[Message]:
        queue = self._broker.declare_queue("classic")
        self._broker.publish(queue, messages)
        self.process = self._bulkhop.run(
            "run", "--until-empty", "--broker", self._broker.url, "--queue", queue,
            "--engine", engine.name, "--sink", engine.url, *flags,
            settings=dotted(settings),
        )
        assert self._broker.depth(queue) == 0
        return self._broker.drain(f"{queue}.dead")


def reasons(parked: list[Message]) -> list[str]:
    return [message.headers["bulkhop-reason"] for message in parked]
