"""One queue into one index, and the commands that act on them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .broker import Broker, Message
from .engines import Engine
from .runner import Process, Runner, dotted


def numbered(count: int, start: int = 0) -> list[dict[str, Any]]:
    return [{"id": id} for id in range(start, start + count)]


def ids(messages: Iterable[Message]) -> list[Any]:
    return [message.json()["id"] for message in messages]


class Route:
    """`kind` is the type of a ready-made queue; with None, the queue is left to bulkhop."""

    def __init__(
        self, bulkhop: Runner, broker: Broker, engine: Engine, kind: str | None = "classic"
    ) -> None:
        self._bulkhop = bulkhop
        self.broker = broker
        self.engine = engine
        self.queue = broker.declare_queue(kind) if kind else broker.queue_name()
        self.dead = f"{self.queue}.dead"
        self.index = engine.create_index()
        self.settings: dict[str, Any] = {}  # for every command

    def publish(self, messages: Iterable[Any], **options: Any) -> None:
        self.broker.publish(self.queue, messages, **options)

    def start(self, *arguments: str | Path, **settings: Any) -> Process:
        """`bulkhop run`, in the background."""
        return self._bulkhop.start("run", *arguments, settings=self._settings(settings))

    def drain(self, *arguments: str | Path, **settings: Any) -> Process:
        process = self.command("run", "--until-empty", *arguments, **settings)
        assert self.broker.depth(self.queue) == 0
        return process

    def command(self, *arguments: str | Path, expect: int = 0, **settings: Any) -> Process:
        return self._bulkhop.run(*arguments, expect=expect, settings=self._settings(settings))

    def documents(self) -> dict[str, Any]:
        return self.engine.documents(self.index)

    def count(self) -> int:
        return self.engine.count(self.index)

    def _settings(self, given: dict[str, Any]) -> dict[str, Any]:
        return {
            "broker.url": self.broker.url,
            "queue.name": self.queue,
            "queue.type": "classic",  # quorum queues are slow to declare
            "sink.engine": self.engine.name,
            "sink.url": self.engine.url,
            "mapping.index": self.index,
            **self.settings,
            **dotted(given),
        }
