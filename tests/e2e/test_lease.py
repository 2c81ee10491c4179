"""A consumer that has lost its queue, and does not know it yet, writes nothing."""

import resource
import time

import pytest

from support.http_proxy import Reply, fail_writes
from support.route import numbered
from support.trial import by_id, deletion, rewrites
from support.waiting import wait_until

LEASE = 1
MIB = 1 << 20
SINGLE_ACTIVE = ["own-quorum", "own-classic", "foreign-single-quorum", "foreign-single-classic"]
OLD, NEW = rewrites(30, 30), rewrites(30, 30, start=30)


def standby_drains(route, messages, documents, **settings):
    standby = route.start(**settings)
    route.publish(messages)
    route.await_documents(documents)
    assert route.stop(standby) == []


def cut_off(link):
    """Returns when the lease ends, allowing for a write that is on its way by then."""
    link.refuse()
    link.strand()
    return time.monotonic() + LEASE + 0.5


def sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


def assert_writes_nothing(route, proxy, since, documents):
    time.sleep(1)
    late = [write for write in proxy.writes if write.arrived > since]
    assert [write.body for write in late if not write.is_harmless] == []
    assert route.documents() == by_id(documents)


@pytest.mark.soak(but=["own-quorum"])
@pytest.mark.parametrize("queue", SINGLE_ACTIVE[:3])
def test_a_consumer_that_wakes_from_a_freeze(route_through, opensearch, http_proxy, queue):
    def answer_late(request):
        if request.is_write:
            reply = proxy.forward(request)
            proxy.stall()
            return reply

    route, proxy = route_through(opensearch, queue), http_proxy(opensearch, answer_late)
    route.publish(OLD)
    process = route.start(sink__url=proxy.url, broker__heartbeat="1s", batch__max_messages=10,
                          batch__max_wait="1m", batch__in_flight=1, queue__prefetch=30)
    route.await_documents(OLD[:10])
    with process.frozen():
        proxy.release()
        standby_drains(route, NEW, NEW)
        woken = time.monotonic()
    process.wait_for_log("subscription lost")
    assert_writes_nothing(route, proxy, woken, NEW)

    later = [{"id": f"later-{number}"} for number in range(10)]  # a full batch
    route.publish(later)
    route.await_documents([*NEW, *later])


@pytest.mark.soak
@pytest.mark.parametrize("engine, queue", [
    *(("opensearch", queue) for queue in SINGLE_ACTIVE), ("meilisearch", "own-quorum"),
], indirect=["engine"])
def test_a_consumer_that_is_cut_off_in_an_outage(
    route_through, engine, http_proxy, amqp_proxy, queue
):
    route, link = route_through(engine, queue), amqp_proxy()
    proxy = http_proxy(engine, fail_writes)
    route.publish(OLD)
    process = route.start(sink__url=proxy.url, broker__url=link.url, batch__max_messages=10)
    process.wait_for_log("retrying")
    expiry = cut_off(link)
    standby_drains(route, NEW, NEW)
    sleep_until(expiry)
    proxy.hook = None
    assert_writes_nothing(route, proxy, expiry, NEW)


@pytest.mark.soak(but=["foreign-single-classic"])
@pytest.mark.parametrize("queue", ["own-quorum", "foreign-single-classic"])
def test_a_write_that_follows_a_slow_fetch(
    route_through, opensearch, http_proxy, amqp_proxy, queue
):
    route, link, proxy = route_through(opensearch, queue), amqp_proxy(), http_proxy(opensearch)
    slow = http_proxy(opensearch, lambda _: slow.stall() or Reply(200, OLD[0]))
    prompt = http_proxy(opensearch, lambda _: Reply(200, NEW[0]))
    route.publish([{"id": 0}])
    route.start(sink__url=proxy.url, broker__url=link.url, mapping__fetch=slow.url + "/{/id}")
    wait_until(lambda: slow.requests, what="the fetch")
    expiry = cut_off(link)
    standby_drains(route, [{"id": 0}], NEW[:1], mapping__fetch=prompt.url + "/{/id}")
    sleep_until(expiry)
    slow.release()
    assert_writes_nothing(route, proxy, expiry, NEW[:1])


@pytest.mark.soak(but=["own-classic"])
@pytest.mark.parametrize("queue", ["own-quorum", "own-classic"])
def test_a_create_that_follows_a_slow_lookup(
    route_through, meilisearch, http_proxy, amqp_proxy, queue
):
    def slow_lookup(request):
        if "/documents" in request.path and not request.is_write:
            reply = proxy.forward(request)
            looked.append(request)
            proxy.stall()
            return reply

    route, link, looked = route_through(meilisearch, queue), amqp_proxy(), []
    proxy = http_proxy(meilisearch, slow_lookup)
    route.publish(OLD[:1], headers={"op": "create"})
    route.start(sink__url=proxy.url, broker__url=link.url)
    wait_until(lambda: looked, what="the lookup")
    expiry = cut_off(link)
    standby_drains(route, [deletion(0), NEW[1]], [NEW[1]])
    sleep_until(expiry)
    proxy.release()
    assert_writes_nothing(route, proxy, expiry, [NEW[1]])


@pytest.mark.soak(but=["own-quorum-missing"])
@pytest.mark.parametrize("queue, folder", [
    ("own-quorum", "missing"), ("own-classic", "full"), ("foreign-single-quorum", "missing"),
])
def test_a_full_temporary_folder_does_not_starve_the_lease(
    route_through, opensearch, stalled, tmp_path, queue, folder
):
    """The window is many times the memory, and the first write outlasts the lease."""
    limit = 5 if queue.startswith("foreign") else None
    route = route_through(opensearch, queue, limit and {"x-delivery-limit": limit})
    route.env["TMPDIR"] = str(tmp_path if folder == "full" else tmp_path / "missing")
    process = route.start(sink__url=stalled.url, batch__max_memory="1MB",
                          queue__delivery_limit=limit)
    if folder == "full":
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
    documents = [{"id": n // 2, "number": n, "text": ["x" * 400] * 100} for n in range(300)]
    route.publish(documents)
    process.wait_for_log("no room")
    time.sleep(LEASE + 0.5)
    stalled.release()

    wait_until(lambda: route.count() == 150, 60, "every document")
    route.await_documents(documents)
    assert route.stop(process) == []
    assert route.documents() == by_id(documents)


@pytest.mark.plain
def test_a_full_temporary_folder_leaves_memory_bounded(
    route_through, opensearch, stalled, tmp_path
):
    route = route_through(opensearch, "own-classic")
    route.env["TMPDIR"] = str(tmp_path / "missing")
    route.publish(({"id": id, "text": "x" * MIB} for id in range(100)), delivery_mode=1)
    process = route.start(sink__url=stalled.url, batch__max_memory="16MB", mapping__drop="text")
    process.wait_for_log("no room")
    time.sleep(LEASE + 0.5)
    stalled.release()
    route.await_documents(numbered(100))
    assert process.peak_rss() < 64 * MIB
    assert route.stop(process) == []
