"""A route for tests that watch bulkhop while something goes wrong."""

from collections.abc import Iterable
from typing import Any

from .broker import Broker, Message
from .engines import Document, Engine
from .route import Route
from .runner import Process, Runner
from .waiting import wait_until

SINGLE_ACTIVE = {"x-single-active-consumer": True}
# Types and arguments. bulkhop takes a queue for its own if it is as it would have declared it.
QUEUES: dict[str, tuple[str, dict[str, Any]]] = {
    "own-quorum": ("quorum", {**SINGLE_ACTIVE, "x-delivery-limit": 1_000_000_000}),
    "own-classic": ("classic", SINGLE_ACTIVE),
    "foreign-quorum": ("quorum", {}),
    "foreign-single-quorum": ("quorum", SINGLE_ACTIVE),
    "foreign-single-classic": ("classic", {**SINGLE_ACTIVE, "x-max-length": 1_000_000}),
}


def rewrites(count: int, ids: int, start: int = 0) -> list[Document]:
    """Each id is written many times, so any change of order shows.

    The fields are those of `create_index`: a new one waits for the engine to change its mapping.
    """
    return [{"id": number % ids, "stock": number} for number in range(start, start + count)]


def by_id(documents: Iterable[Document]) -> dict[str, Document]:
    """What an index holds once these are written in order."""
    return {str(document["id"]): document for document in documents}


def deletion(id: int | str, **fields: Any) -> Message:
    return Message({"id": id, **fields}, {"op": "delete"})


class Trial(Route):
    """Both queues are ready-made, and bulkhop's pauses are short."""

    def __init__(
        self, bulkhop: Runner, broker: Broker, engine: Engine, kind: str = "classic",
        arguments: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(bulkhop, broker, engine, None)
        self.env: dict[str, str] = {}
        broker.declare_queue(kind, arguments, self.queue)
        broker.declare_queue("classic", name=self.dead)

    def launch(self, *arguments: str, **settings: Any) -> Process:
        """Any command, in the background."""
        quick = {"batch__max_wait": "50ms", "failure__max_backoff": "100ms"}
        return self._bulkhop.start(*arguments, env=self.env,
                                   settings=self._settings({**quick, **settings}))

    def start(self, *arguments: str, **settings: Any) -> Process:
        return self.launch("run", *arguments, **settings)

    def start_draining(self, **settings: Any) -> Process:
        """Batches close only when they are full or the queue is dry, so they are predictable."""
        return self.start("--until-empty", **{"batch__max_wait": "1m", **settings})

    def run(self, **settings: Any) -> list[Message]:
        return self.finish(self.start_draining(**settings))

    def finish(self, process: Process, timeout: float = 60) -> list[Message]:
        """Await a clean exit that leaves the queue empty, and return what was parked."""
        assert process.wait(timeout) == 0
        assert self.broker.depth(self.queue) == 0
        return self.broker.drain(self.dead)

    def stop(self, process: Process) -> list[Message]:
        process.stop()
        return self.finish(process)

    def refuse_parking(self) -> None:
        """The dead-letter queue is full, and nacks what it is sent."""
        self.broker.delete_queue(self.dead)
        full = {"x-max-length": 5, "x-overflow": "reject-publish"}
        self.broker.publish(self.broker.declare_queue("classic", full, self.dead), [b"full"] * 5)

    def allow_parking(self) -> None:
        with self.broker.channel() as channel:
            channel.queue_purge(self.dead)

    def await_documents(self, documents: Iterable[Document]) -> None:
        wanted = by_id(documents)
        wait_until(lambda: self.documents() == wanted, what="the documents")

    def await_depth(self, depth: int) -> None:
        wait_until(lambda: self.broker.depth(self.queue) == depth, what=f"{depth} ready messages")
