"""A quorum queue forgets the acks that it has not yet applied when their channel closes."""

import time
from contextlib import closing

import pika
import pytest

from support.amqp_proxy import AmqpProxy
from support.broker import Message
from support.dialects import Dialect
from support.http_proxy import MAPPING_CONFLICT
from support.route import ids, numbered
from support.trial import by_id
from support.waiting import wait_until

UNREADABLE = [f"not json {number:03}".encode() for number in range(300)]
BAN_BY_STOCK = """({ when = "{header.event}"; is = ["banned"]; op = "delete";
                     where = ({ field = "stock"; value = "{/stock}"; }); })"""


@pytest.mark.soak(but=["replay-200"])
@pytest.mark.parametrize("limit", [None, 200])
@pytest.mark.parametrize("verb", ["replay", "purge"])
def test_dead_leaves_none_behind(bulkhop, broker, verb, limit):
    queue = broker.declare_queue("classic")
    dead = broker.declare_queue("quorum", {"x-delivery-limit": 1_000_000_000}, f"{queue}.dead")
    flags, taken = (["--limit", limit], limit) if limit else ([], 250)
    flags += ["--allow-gaps"] if verb == "replay" else []
    for _ in range(3):  # It is a race.
        broker.publish(dead, numbered(250), headers={"bulkhop-queue": queue})
        process = bulkhop.run("dead", verb, "--broker", broker.url, "--queue", queue, *flags,
                              stdin="y\n")
        assert str(taken) in process.stdout
        assert ids(broker.drain(dead)) == list(range(taken, 250))
        assert ids(broker.drain(queue)) == list(range(taken if verb == "replay" else 0))


@pytest.fixture(params=["own-quorum", "foreign-quorum"])
def route(request, route_through, opensearch):
    route = route_through(opensearch, request.param)
    route.settings["queue.prefetch"] = 400
    return route


@pytest.fixture(params=[0, 1000], ids=["alone", "backlog"])
def backlog(request):
    return numbered(request.param)


def bodies(parked):
    return sorted(message.body for message in parked)


@pytest.mark.soak(but=["foreign-quorum-backlog"])
def test_until_empty_leaves_nothing_that_it_has_parked(route, backlog):
    route.publish([*backlog, *UNREADABLE])
    assert bodies(route.run()) == UNREADABLE
    assert route.run() == []
    assert route.documents() == by_id(backlog)


@pytest.mark.soak(but=["own-quorum-backlog"])
def test_sigterm_parks_nothing_twice(route, backlog):
    process = route.start()
    process.wait_for_log("subscribed")
    with process.frozen():
        route.publish([*UNREADABLE, *backlog])
    wait_until(lambda: process.logs("message parked"))
    assert process.stop() == 0
    assert bodies(route.run()) == UNREADABLE
    assert route.documents() == by_id(backlog)


@pytest.mark.soak(but=["own-quorum-alone"])
def test_a_requeue_parks_nothing_twice(route, backlog, http_proxy):
    """The requeue waits for the dead-letter queue, so the channel closes right behind the acks."""
    def refuse_once(operation):
        if operation.id == "late" and not refused:
            refused.append(operation)
            return MAPPING_CONFLICT

    def hook(request):
        return proxy.forward_except(request, refuse_once) if request.is_write else None

    proxy, refused = http_proxy(route.engine, hook), []
    route.broker.delete_queue(route.dead)
    route.publish([*UNREADABLE, {"id": "late"}, *backlog])
    process = route.start_draining(sink__url=proxy.url, batch__max_messages=10,
                                   batch__max_wait="50ms",
                                   failure__requeue="always", failure__dead_queue=route.dead)
    wait_until(lambda: refused and not proxy.unanswered, what="the refusal")
    route.broker.declare_queue("classic", name=route.dead)
    assert bodies(route.finish(process)) == UNREADABLE
    assert process.logs("batch requeued", cause="refusal")
    assert route.documents() == by_id([{"id": "late"}, *backlog])


class DyingAfterAnswer(AmqpProxy):
    """The link ends right behind the `fatal`th call after the last ack, whose answer still comes.

    The acks reach the broker together with the first of those calls, as from a slow network.
    """

    def __init__(self, upstream, acks, fatal):
        super().__init__(upstream, dialect=Dialect())
        self._acks, self._calls_left, self._delayed = acks, fatal, b""
        self.has_died = False

    def _from_client(self, link, kind, channel, frame):
        frame = super()._from_client(link, kind, channel, frame)
        if link.number > 0 or kind != pika.spec.FRAME_METHOD:
            return frame
        name = self.methods()[-1].name
        if self._calls_left == 0:
            return b""
        self._delayed += frame
        if name == "basic.ack":
            return b""
        frames, self._delayed = self._delayed, b""
        self._calls_left -= (name == "queue.declare"
                             and len(self.methods("basic.ack")) >= self._acks)
        close = pika.frame.Method(channel, pika.spec.Channel.Close(200, "", 0, 0))
        return frames + (b"" if self._calls_left else close.marshal())

    def _from_broker(self, link, kind, channel, frame):
        if self._calls_left == 0 and kind == pika.spec.FRAME_METHOD:
            self.has_died |= isinstance(pika.frame.decode_frame(frame)[1].method,
                                        pika.spec.Channel.CloseOk)
        return b"" if self.has_died else super()._from_broker(link, kind, channel, frame)


@pytest.mark.soak(but=["foreign-quorum-1"])
@pytest.mark.parametrize("fatal", [1, 2, 3, 4])
def test_a_write_from_before_a_where_never_comes_again_after_it(route, cleanup, stalled, fatal):
    """Skipped messages are acked singly. Behind 200 of those, a channel keeps an ack back."""
    def has_run():
        return any("_search" in request.path for request in stalled.requests)

    link = cleanup.proxies.enter_context(closing(DyingAfterAnswer(route.broker.url, 201, fatal)))
    route.publish([{"id": "earlier"}])
    process = route.start(broker__url=link.url, sink__url=stalled.url, mapping__rules=BAN_BY_STOCK)
    wait_until(lambda: stalled.writes)
    route.publish([*[Message({"id": 0}, {"op": "skip"})] * 200,
                   Message({"id": "ban", "stock": 1}, {"event": "banned"})])
    wait_until(lambda: len(link.methods("basic.ack")) == 200)
    stalled.release()
    wait_until(lambda: link.has_died or has_run())
    time.sleep(0.5)
    process.kill()
    wait_until(lambda: route.broker.consumers(route.queue) == 0)
    assert not has_run() or route.broker.depth(route.queue) <= 1
