"""An ordered queue on the cluster, two replicas that consume it, and what its index must hold."""

import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import pika

from cluster import BYSTANDER, CONNECTED, LEADER, ORDERED, UNLIMITED, Cluster
from pacing import Pace
from support.amqp_proxy import AmqpProxy
from support.dialects import Dialect
from support.engines import Document
from support.http_proxy import HttpProxy, Reply, Request
from support.rebuilding import Shop
from support.runner import Process
from support.waiting import wait_until

MESSAGES = 30_000
BATCH = 250
WINDOW = 3 * BATCH
PATIENCE = 180  # seconds


def history(count: int = MESSAGES, field: str = "n") -> Iterator[Document]:
    """Writes and deletes. The ids in use drift, so last writes fall at every moment of a run, and
    no later write hides one that was lost or stale."""
    chance = random.Random(field)
    for number in range(count):
        change = {"id": number // 3 + chance.randrange(BATCH), field: number}
        yield {**change, "op": "delete"} if chance.random() < 0.2 else change


def assert_says_why(process: Process) -> None:
    assert process.status == 1, f"bulkhop exited with {process.status}"
    assert process.logs(level="error") or "bulkhop: " in process.stderr, "it gave no reason"


class Front:
    """One process's way to the engine. Only replies are ever held back: a request that lands
    late is beyond the promises."""

    def __init__(self, proxy: HttpProxy, pace: Pace | None) -> None:
        self.proxy, self._pace = proxy, pace
        self.is_available = True
        self.answers = threading.Event()
        self.answers.set()
        proxy.hook = self._hook

    def has_sent(self, text: bytes) -> bool:
        return any(text in write.body for write in self.proxy.writes[-10:])

    def _hook(self, request: Request) -> Reply | None:
        if not request.is_write:
            return None
        if not self.is_available:
            return Reply(503)
        reply = self.proxy.forward(request)
        if self._pace:
            self._pace.carry_documents(request.body)
        self.answers.wait()
        return reply


class Replica:
    def __init__(self, stage: "Stage", node: int, pace: Pace | None, *flags: str) -> None:
        first, *others = stage.cluster.urls(node)
        self.front, self.link = stage.front(pace), stage.link(first)
        own = {"broker.url": [self.link.url, *others], "sink.url": self.front.proxy.url}
        shop = stage.shop
        self.process = shop.bulkhop.start("run", *flags, settings={**shop.settings, **own})
        self.process.wait_for_log("subscribed")


class Traffic:
    """An application that goes on publishing, through whichever node takes its messages."""

    def __init__(self, stage: "Stage") -> None:
        self._stage = stage
        self._ending = threading.Event()
        self._is_flowing = threading.Event()
        self._thread = threading.Thread(target=self._publish_all, daemon=True)
        self._thread.start()
        assert self._is_flowing.wait(PATIENCE), "the first live change was never confirmed"

    def end(self) -> None:
        self._ending.set()
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive(), "the cluster never confirmed a live change"

    def _publish_all(self) -> None:
        changes = history(field="live")
        while not self._ending.wait(0.2):
            chunk = [next(changes) for _ in range(30)]
            self._stage.expect(chunk)
            while not any(self._publish(node, chunk) for node in (BYSTANDER, LEADER)):
                time.sleep(0.2)
            self._is_flowing.set()

    def _publish(self, node: int, chunk: list[Document]) -> bool:
        with suppress(pika.exceptions.AMQPError, AssertionError, OSError):
            self._stage.publish(chunk, node)
            return True
        return False


class Stage:
    def __init__(
        self,
        cluster: Cluster,
        shop: Shop,
        http_proxy: Callable[..., HttpProxy],
        settings: dict[str, Any],
    ) -> None:
        self.cluster, self.shop, self._http_proxy = cluster, shop, http_proxy
        self.replicas: list[Replica] = []
        self._fronts: list[Front] = []
        self._links: list[AmqpProxy] = []
        self._paces: list[Pace] = []
        self._traffic: Traffic | None = None
        shop.broker.declare_queue("quorum", ORDERED, shop.queue)
        shop.broker.bind(shop.queue, shop.exchange, "product.*")
        self.dead = shop.broker.declare_queue("quorum", UNLIMITED, f"{shop.queue}.dead")
        shop.settings |= {
            "broker.url": cluster.urls(CONNECTED),
            "broker.timeout": "5s",
            "mapping.op": "{/op|'index'}",
            "batch.max_messages": BATCH,
            "batch.max_wait": "100ms",
            **settings,
        }

    def pace(self, limit: int) -> Pace:
        self._paces.append(Pace(limit))
        return self._paces[-1]

    def front(self, pace: Pace | None) -> Front:
        self._fronts.append(Front(self._http_proxy(self.shop.engine), pace))
        return self._fronts[-1]

    def link(self, url: str, dialect: Dialect | None = None) -> AmqpProxy:
        self._links.append(AmqpProxy(url, dialect=dialect))
        return self._links[-1]

    def expect(self, changes: Iterable[Document]) -> None:
        for change in changes:
            if "op" in change:
                self.shop.rows.pop(str(change["id"]), None)
            else:
                self.shop.rows[str(change["id"])] = change

    def publish(self, changes: Iterable[Document], node: int = LEADER) -> None:
        self.cluster.through(node).publish("product.changed", changes, self.shop.exchange)

    def start_replicas(self, *flags: str, pace: Pace | None = None) -> None:
        """The first is the active one."""
        self.replicas = [Replica(self, node, pace, *flags) for node in (CONNECTED, BYSTANDER)]

    def start_traffic(self) -> None:
        self._traffic = Traffic(self)

    def end_traffic(self) -> None:
        traffic, self._traffic = self._traffic, None
        if traffic:
            traffic.end()

    def stop_replicas(self) -> None:
        """Once they have come to a last message, which shows that they still consume."""
        self.end_traffic()
        self.expect(last := [{"id": "last"}])
        self.publish(last)
        wait_until(lambda: any(replica.front.has_sent(b'"last"') for replica in self.replicas),
                   PATIENCE, "the last message")
        for replica in self.replicas:
            assert replica.process.stop() == 0, "a replica did not stop cleanly"

    def assert_exactly_right(self) -> None:
        found, rows = self.shop.documents(), self.shop.rows
        wrong = [(found.get(id), rows.get(id)) for id in sorted(found.keys() | rows.keys())
                 if found.get(id) != rows.get(id)]
        assert not wrong, f"{len(wrong)} documents are wrong; found and expected: {wrong[:5]}"

    def close(self) -> None:
        for pace in self._paces:
            pace.release()
        for front in self._fronts:
            front.answers.set()
        for link in self._links:
            link.close()
        if self._traffic:
            self.cluster.heal()
            self.end_traffic()
