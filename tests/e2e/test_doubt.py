"""A write that gets no answer may land late, and must not land over a newer one.

The cases marked `defaults` leave every time-out as it is, and so take over a minute.
"""

import signal
import threading
import time
from contextlib import contextmanager

import pytest

from support.admin import Admin
from support.http_proxy import DROP, Reply
from support.route import numbered
from support.trial import SINGLE_ACTIVE, by_id, deletion
from support.waiting import wait_until

SIZE = 2000
PAUSING = "pausing; an earlier write may still land"
FIRST = [{"id": id, "stock": 1} for id in range(SIZE)]
EDITS = [{"id": id, "stock": 2} for id in range(0, SIZE, 2)]
DELETES = [deletion(id, stock=2) for id in range(1, SIZE, 2)]
FORMS = ["short", pytest.param("defaults", marks=pytest.mark.soak)]


@pytest.fixture
def shop(route_to, engine, bulkhop):
    """Has the default grace, unless a test sets another."""
    bulkhop.env = {}
    route = route_to(engine, "quorum", SINGLE_ACTIVE)
    route.settings["mapping.op"] = "{header.op|'index'}"
    return route


class LateWrite:
    """A hook. It keeps back the first write of documents for `delay` seconds, and then forwards it.

    With an `answer`, bulkhop gets that at once. Without, it gets the engine's, if it still listens.
    """

    def __init__(self, proxy, delay, answer=None):
        self.proxy, self.delay, self.answer = proxy, delay, answer
        self.taken, self.landed = threading.Event(), threading.Event()
        proxy.hook = self

    def __call__(self, request):
        is_wanted = request.is_write and b'"stock"' in request.body
        if not is_wanted or self.taken.is_set():
            return None
        self.taken.set()
        if self.answer is None:
            return self.land(request)
        threading.Thread(target=self.land, args=[request]).start()
        return self.answer

    def land(self, request):
        time.sleep(self.delay)
        reply = self.proxy.forward(request)
        self.landed.set()
        return reply


def change_everything(shop):
    shop.publish([*EDITS, *DELETES])


@contextmanager
def frozen_under_a_write(shop, proxy, servers):
    """bulkhop looks at a Meilisearch index before each write. The proxy lets that look pass."""
    proxy.hook = proxy.stall_writes
    shop.publish(FIRST)
    wait_until(lambda: proxy.changes)
    with servers.frozen(shop.engine.name):
        proxy.release()
        change_everything(shop)
        yield


def assert_exact(shop):
    shop.command("wait", "--timeout", "50s")
    assert shop.documents() == by_id(EDITS)
    assert shop.broker.drain(shop.dead) == []


def write_beside(late, shop, **settings):
    process = shop.start(sink__url=late.proxy.url, **settings)
    process.wait_for_log("subscribed")
    shop.publish(FIRST)
    assert late.taken.wait(30)
    change_everything(shop)
    assert late.landed.wait(150)
    assert_exact(shop)
    return process


@pytest.mark.soak(but=["opensearch-short"])
@pytest.mark.parametrize("form", FORMS)
def test_an_answer_after_the_timeout_still_counts(shop, engine, http_proxy, form):
    is_short = form == "short"
    late = LateWrite(http_proxy(engine), 4 if is_short else 65)
    process = write_beside(late, shop, sink__timeout="3500ms" if is_short else None)
    assert process.logs("write overdue; still listening")
    assert process.logs("write failed") == process.logs(PAUSING) == []


@pytest.mark.soak(but=["opensearch-short"])
@pytest.mark.parametrize("form", FORMS)
def test_a_write_that_is_given_up_lands_before_newer_ones(shop, engine, http_proxy, form):
    is_short = form == "short"
    late = LateWrite(http_proxy(engine), 6.5 if is_short else 123)
    process = write_beside(late, shop, sink__timeout="2s" if is_short else None)
    assert process.logs(PAUSING, cause="unanswered")


@pytest.mark.soak(but=["opensearch-closed-None", "meilisearch-closed-stock"])
@pytest.mark.parametrize("version_field", [None, "stock"])
@pytest.mark.parametrize("answer", ["closed", "502", "503", "504"])
def test_a_write_that_a_proxy_forwards_after_failing_it(shop, engine, http_proxy, answer,
                                                        version_field):
    """The connection has been used before, so libcurl would send the write again by itself."""
    shop.settings["sink.tombstones"] = engine.index_name()
    late = LateWrite(http_proxy(engine), 2, DROP if answer == "closed" else Reply(int(answer)))
    process = write_beside(late, shop, mapping__version_field=version_field,
                           mapping__version=version_field and "{/stock}")
    assert process.logs(PAUSING, cause="unanswered")


def hand_over(shop, how, **settings):
    """Leaves the first documents with the engine, and the queue with a standby."""
    active = shop.start(**settings)
    active.wait_for_log("subscribed")
    standby = shop.start(**settings)
    standby.wait_for_log("subscribed")

    def end_active():
        active.signal(how)
        active.wait()
        return standby

    return end_active


@pytest.mark.soak(but=["opensearch-SIGKILL", "meilisearch-SIGTERM"])
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_standby_waits_for_the_write_of_the_consumer_before_it(shop, engine, http_proxy, how):
    late = LateWrite(http_proxy(engine), 3)
    end_active = hand_over(shop, how, sink__url=late.proxy.url, shutdown__timeout="500ms")
    shop.publish(FIRST)
    assert late.taken.wait(30)
    change_everything(shop)
    standby = end_active()
    assert late.landed.wait(30)
    assert_exact(shop)
    assert standby.logs(PAUSING, cause="redelivered")


@pytest.mark.soak(but=["opensearch"])
def test_a_reload_that_hands_over_vouches_for_nothing(shop, engine, http_proxy):
    """The standby gets only fresh messages, so it writes them without a pause."""
    late = LateWrite(http_proxy(engine), 3)
    reloaded = shop.start(sink__url=late.proxy.url)
    reloaded.wait_for_log("subscribed")
    standby = shop.start(sink__url=late.proxy.url)
    standby.wait_for_log("subscribed")
    reloaded.signal(signal.SIGHUP)
    wait_until(lambda: len(reloaded.logs("subscribed")) == 2)
    shop.publish(FIRST[:2])
    assert late.taken.wait(30)
    standby.kill()
    shop.publish([EDITS[0], DELETES[0]])
    assert late.landed.wait(30)
    shop.command("wait", "--timeout", "50s")
    assert shop.documents() == by_id(EDITS[:1])


@pytest.mark.exclusive
@pytest.mark.soak(but=["opensearch-short"])
@pytest.mark.parametrize("form", FORMS)
def test_an_engine_that_freezes(shop, engine, http_proxy, servers, form):
    is_short = form == "short"
    proxy = http_proxy(engine)
    process = shop.start(sink__url=proxy.url, sink__timeout="1s" if is_short else None)
    with frozen_under_a_write(shop, proxy, servers):
        time.sleep(4 if is_short else 65)
    assert_exact(shop)
    assert process.logs("write overdue; still listening")


@pytest.mark.exclusive
@pytest.mark.soak
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_an_engine_that_is_frozen_while_a_standby_takes_over(shop, engine, http_proxy, servers,
                                                             how):
    proxy = http_proxy(engine)
    end_active = hand_over(shop, how, sink__url=proxy.url)
    with frozen_under_a_write(shop, proxy, servers):
        until = time.monotonic() + 27
        standby = end_active()
        time.sleep(until - time.monotonic())
    assert_exact(shop)
    assert standby.logs(PAUSING, cause="redelivered")


def test_requests_that_keep_timing_out_are_halved(route_to, opensearch, http_proxy):
    proxy = http_proxy(opensearch, lambda request: Reply(504)
                       if request.is_write and len(request.operations()) > 10 else None)
    route = route_to(opensearch)
    route.publish(numbered(40))
    assert route.run(sink__url=proxy.url, batch__in_flight=1, sink__grace="10ms") == []
    assert route.documents() == by_id(numbered(40))
    sizes = [len(write.operations()) for write in proxy.changes]
    assert sizes[:4] == [40, 40, 20, 10]


def test_only_queues_of_the_same_index_share_a_doubt(route_to, opensearch, http_proxy, tmp_path):
    doubting, sharing, apart = (route_to(opensearch) for _ in range(3))
    sharing.index = doubting.index
    late = LateWrite(http_proxy(opensearch), 2, DROP)
    queues = ", ".join(f'{{ name = "{route.queue}"; mapping = {{ index = "{route.index}"; }}; }}'
                       for route in (doubting, sharing, apart))
    (tmp_path / "queues.conf").write_text(f"queues = ( {queues} );")
    process = doubting.start("--config", tmp_path / "queues.conf", queue__name=None,
                             mapping__index=None, sink__url=late.proxy.url, sink__grace="4s",
                             admin__listen="127.0.0.1:0")
    doubting.publish(FIRST[:1])
    process.wait_for_log(PAUSING, queue=doubting.queue)
    for route in (sharing, apart):
        route.publish(numbered(1, start=7))

    process.wait_for_log("batch stored", queue=sharing.queue)
    story = [(line["msg"], line["queue"]) for line in process.logs() if "queue" in line]
    assert (story.index(("batch stored", apart.queue))
            < story.index(("resuming", doubting.queue))
            < story.index(("batch stored", sharing.queue)))
    metric = Admin(process).metric
    assert metric("doubts_total", queue=doubting.queue, cause="unanswered") == 1


def test_a_requeue_and_a_reload_are_no_cause_for_doubt(route_to, opensearch, http_proxy, bulkhop):
    bulkhop.env = {}
    route = route_to(opensearch, "quorum", SINGLE_ACTIVE)
    proxy = http_proxy(opensearch)
    proxy.hook = proxy.stall_writes
    route.publish([*numbered(50), opensearch.bad_document("bad")])
    process = route.start(sink__url=proxy.url, batch__max_messages=5, batch__in_flight=1)
    wait_until(lambda: proxy.writes)
    process.signal(signal.SIGHUP)
    process.wait_for_log("reloading")
    proxy.release()
    wait_until(lambda: route.broker.depth(route.dead) == 1)
    assert process.logs("batch requeued", cause="refusal")
    assert len(process.logs("subscribed")) == 3
    assert process.logs(PAUSING) == []
