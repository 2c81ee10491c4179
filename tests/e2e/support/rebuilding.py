"""An application with a database, a live consumer and people who search, around a rebuild."""

import json
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from .broker import Broker, Message
from .engines import Document, Engine
from .runner import Process, Runner, dotted
from .waiting import wait_until


@contextmanager
def repeating(action: Callable[[], None]) -> Iterator[None]:
    """Does it again and again on a thread, and raises what it raised."""
    ended, faults = threading.Event(), []

    def repeat() -> None:
        try:
            while not ended.wait(0.03):
                action()
        except BaseException as fault:
            faults.append(fault)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
    if faults:
        raise faults[0]


class Shop:
    """`rows` is the truth. With a `kind`, the live queue is someone else's, of that type."""

    def __init__(
        self,
        bulkhop: Runner,
        broker: Broker,
        engine: Engine,
        folder: Path,
        size: int = 200,
        kind: str | None = None,
        versions: bool = False,
        concrete: bool = False,
    ) -> None:
        self.bulkhop, self.broker, self.engine, self.folder = bulkhop, broker, engine, folder
        self.exchange = broker.declare_exchange()
        self.queue = broker.declare_queue(kind) if kind else broker.queue_name()
        self.index, self.records = engine.create_index(), engine.index_name()
        if engine.name != "meilisearch" and not concrete:
            first, self.index = self.index, engine.index_name()
            engine.call("PUT", f"/{first}/_alias/{self.index}")
        self.rows = {str(id): {"id": id, "rev": 1, "stock": id % 7} for id in range(size)}
        self.size = size
        self.files_are_fresh = True  # They stand for exports that are taken during the run.
        self.settings = {
            "broker.url": broker.url,
            "queue.name": self.queue,
            "queue.exchange": self.exchange,
            "queue.bindings": "product.*",
            "sink.engine": engine.name,
            "sink.url": engine.url,
            "mapping.index": self.index,
            "mapping.version": "{/rev}" if versions else None,
            "batch.max_wait": "20ms",
            "failure.max_backoff": "200ms",
            "reindex.records": self.records,
        }
        self._random, self._revision, self._lock = random.Random(7), 1, threading.Lock()
        self.store(list(self.rows.values()))

    def store(self, documents: list[Document]) -> None:
        """Straight into the live index."""
        self.engine.store(self.index, documents)

    def go_live(self) -> Process:
        process = self.bulkhop.start("run", settings=self.settings)
        process.wait_for_log("subscribed")
        return process

    def start(self, *arguments: str | Path, stdin: str = "", **settings: Any) -> Process:
        """`bulkhop reindex`, in the background."""
        for path in (Path(word) for word in arguments if self.files_are_fresh):
            if path.is_relative_to(self.folder) and path.is_file():
                os.utime(path, (time.time() + 3600,) * 2)
        return self.bulkhop.start(
            "reindex", *arguments, stdin=stdin, settings=self.settings | dotted(settings)
        )

    def reindex(self, *arguments: str | Path, expect: int = 0, **options: Any) -> Process:
        process = self.start(*arguments, **options)
        assert process.wait(120) == expect
        return process

    def status(self) -> dict[str, Any]:
        return json.loads(self.reindex("status", "--json").stdout)

    def export(self, *more: Document) -> Path:
        with self._lock:
            rows = [*self.rows.values(), *more]
        path = self.folder / "export.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    def committing(self) -> AbstractContextManager[bool]:
        """For changing `rows` and publishing that, as one step."""
        return self._lock

    def change(self, count: int = 10, **properties: Any) -> None:
        """Creates, updates and deletes, committed and then published."""
        messages = []
        with self._lock:
            for _ in range(count):
                self._revision += 1
                id = self._random.randrange(self.size + self.size // 20)
                row = {"id": id, "rev": self._revision, "stock": self._revision % 100}
                if self._random.random() < 0.05:
                    self.rows.pop(str(id), None)
                    messages.append(Message(row, {"op": "delete"}, routing_key=f"product.{id}"))
                else:
                    self.rows[str(id)] = row
                    messages.append(Message(row, routing_key=f"product.{id}"))
            self.broker.publish("", messages, self.exchange, **properties)

    def search(self) -> None:
        """Fails on an error, or on an index that is half built."""
        if self.engine.name == "meilisearch":
            found = self.engine.call("GET", f"/indexes/{self.index}/documents?limit=0")["total"]
            assert self.engine.call("POST", f"/indexes/{self.index}/search", {"limit": 1})["hits"]
        else:
            query = {"size": 1, "track_total_hits": True}
            found = self.engine.call("POST", f"/{self.index}/_search", query)["hits"]["total"][
                "value"
            ]
        assert found >= self.size * 0.85

    @contextmanager
    def busy(self) -> Iterator[None]:
        with repeating(self.change), repeating(self.search):
            yield
            time.sleep(0.2)

    def await_rows(self) -> None:
        """A last change shows that live indexing goes on, and that the queue has been drained."""
        self._revision += 1
        last = self.rows["last"] = {"id": "last", "rev": self._revision}
        self.broker.publish("product.changed", [last], self.exchange)
        wait_until(lambda: self.documents().get("last") == last, 60, "live indexing")
        with suppress(AssertionError):  # Other shards may lag.
            wait_until(lambda: self.documents() == self.rows, 10)
        found = self.documents()
        pairs = [(found.get(id), self.rows.get(id)) for id in found.keys() | self.rows.keys()]
        assert not (wrong := [pair for pair in pairs if pair[0] != pair[1]]), wrong[:10]

    def documents(self) -> dict[str, Document]:
        return self.engine.documents(self.index)

    def indexes(self) -> set[str]:
        """Those that rebuilds have made."""
        names = self.engine.list_indexes()
        return {name for name in names if name.startswith(f"{self.index}-")}

    def catchup(self) -> str:
        return self.broker.queue_name(f"{self.queue}.catchup.{self.status()['id']}")

    def lock(self) -> str:
        return self.broker.queue_name(f"bulkhop.reindex.{self.index}")

    def assert_tidy(self) -> None:
        status = self.status()
        catchup = self.catchup()
        assert not self.broker.exists(catchup) and not self.broker.exchange_exists(catchup)
        assert not self.broker.exchange_exists(f"{self.queue}.rebuilding")
        live = {status["new_index"]} if status["state"] == "finished" else set()
        assert self.indexes() <= set(status["kept"]) | live
        if self.engine.name != "meilisearch":
            names = ",".join([self.index, *status["kept"]])
            described = json.dumps(self.engine.call("GET", f"/{names}"))
            assert "blocks" not in described and f"{self.index}-swap-" not in described

    def clean_up(self) -> None:
        """A test may end with a rebuild under way."""
        self.broker.exchange_name(f"{self.queue}.rebuilding")
        self.lock()
        if record := self.engine.documents(self.records).get(self.index):
            self.broker.queue_name(f"{self.queue}.catchup.{record['id']}")
