"""While the engine cannot take writes, bulkhop waits, parks nothing, and carries on by itself."""

import pytest

from support.http_proxy import Reply, fail_writes
from support.route import numbered
from support.trial import by_id, deletion
from support.waiting import wait_until


def probes(proxy):
    return [write for write in proxy.writes if write.is_harmless]


@pytest.mark.engines
@pytest.mark.parametrize("block, error", [
    ("write", "403 cluster_block_exception"),
    ("read_only_allow_delete", "429 cluster_block_exception"),
    ("closed", "400 index_closed_exception"),
])
def test_a_blocked_index_parks_nothing(route_to, opensearch, http_proxy, block, error):
    """More retries go by than the 20 deliveries that this queue allows."""
    writes = []
    route = route_to(opensearch, "quorum")
    proxy = http_proxy(opensearch, lambda request: writes.append(request.is_write))
    route.publish([*numbered(10), deletion(9)])
    with opensearch.blocked(route.index, block):
        process = route.start_draining(sink__url=proxy.url, failure__max_backoff="10ms")
        wait_until(lambda: sum(writes) > 50)
    assert route.finish(process) == []
    assert route.documents() == by_id(numbered(9))
    assert error in process.logs("write failed; retrying")[0]["error"]
    assert len(process.logs("subscribed")) == 1


def test_repeated_429s_shrink_the_requests_which_then_grow_back(route_to, opensearch, http_proxy):
    def hook(request):
        if request.is_write and len(request.operations()) > 5 and opensearch.count(index) < 10:
            return Reply(429, {"error": {"type": "circuit_breaking_exception"}, "status": 429})

    route, proxy = route_to(opensearch), http_proxy(opensearch, hook)
    index = route.index
    route.publish(numbered(280))
    assert route.run(sink__url=proxy.url, batch__max_messages=40, batch__in_flight=1) == []
    assert route.documents() == by_id(numbered(280))
    sizes = [len(write.operations()) for write in proxy.writes]
    assert sizes[:5] == [40, 40, 20, 10, 5]
    assert max(sizes[5:]) == 40


def test_requests_shrink_however_short_retry_for_is(route_to, opensearch, http_proxy):
    proxy = http_proxy(opensearch, lambda request: Reply(429)
                       if request.is_write and len(request.operations()) > 5 else None)
    route = route_to(opensearch)
    route.publish(numbered(40))
    process = route.start_draining(sink__url=proxy.url, failure__retry_for="1ms")
    assert route.finish(process) == []
    assert route.documents() == by_id(numbered(40))
    assert process.logs("batch requeued") == []


def test_a_long_outage_requeues_once_and_waits_for_a_harmless_write(route_to, engine, http_proxy):
    route, proxy = route_to(engine), http_proxy(engine, fail_writes)
    documents = [{"id": number % 4, "number": number} for number in range(30)]
    route.publish(documents)
    process = route.start_draining(sink__url=proxy.url, failure__retry_for="300ms",
                                   batch__max_messages=3)
    process.wait_for_log("batch requeued", cause="outage")
    wait_until(lambda: len(probes(proxy)) >= 5)
    route.await_depth(30)
    assert route.broker.consumers(route.queue) == 0
    assert len(process.logs("subscribed")) == 1

    proxy.hook = None
    assert route.finish(process) == []
    assert route.documents() == by_id(documents)


@pytest.mark.soak(but=["closed"])
@pytest.mark.engines(only=["closed"])
@pytest.mark.parametrize("block", ["write", "closed"])
def test_the_harmless_write_fails_on_a_blocked_index(route_to, opensearch, block):
    route = route_to(opensearch)
    route.publish(numbered(3))
    with opensearch.blocked(route.index, block):
        process = route.start_draining(failure__retry_for="100ms")
        wait_until(lambda: len(process.logs("waiting for the engine")) >= 3)
        assert len(process.logs("subscribed")) == 1
    assert route.finish(process) == []
    assert route.documents() == by_id(numbered(3))


@pytest.mark.soak(but=["meilisearch"])
def test_no_subscription_until_the_engine_answers(route_to, engine, http_proxy, amqp_proxy):
    route, proxy, link = route_to(engine), http_proxy(engine), amqp_proxy()
    route.publish(numbered(3))
    proxy.refuse()
    process = route.start_draining(sink__url=proxy.url, broker__url=link.url)
    wait_until(lambda: len(process.logs("waiting for the engine")) >= 3)
    assert link.methods("basic.consume") == []
    proxy.accept()
    assert route.finish(process) == []
    assert route.documents() == by_id(numbered(3))


def test_a_request_that_times_out_is_sent_again(route_to, opensearch, http_proxy):
    def hook(request):
        if request.is_write and len(proxy.writes) == 1:
            proxy.stall()

    route, proxy = route_to(opensearch), http_proxy(opensearch, hook)
    route.publish(numbered(3))
    assert route.run(sink__url=proxy.url, sink__timeout="1s") == []
    assert route.documents() == by_id(numbered(3))


def test_messages_near_the_delivery_limit_are_parked_not_dropped(route_to, opensearch, http_proxy):
    """Probes pass and writes fail, so each round costs the messages one delivery."""
    proxy = http_proxy(opensearch, lambda request: fail_writes(request)
                       if not request.is_harmless else None)
    route = route_to(opensearch, "quorum", {"x-delivery-limit": 4})
    route.publish(numbered(5))
    process = route.start_draining(sink__url=proxy.url, queue__delivery_limit=4,
                                   failure__retry_for="50ms")
    parked = route.finish(process)
    assert [message.json() for message in parked] == numbered(5)
    assert {message.headers["bulkhop-reason"] for message in parked} == {"delivery_limit"}
    assert process.logs("batch requeued", cause="outage")


def test_requeue_always_stops_short_of_the_delivery_limit(route_to, opensearch):
    route, bad = route_to(opensearch, "quorum"), opensearch.bad_document("bad")
    route.publish([{"id": 0}, bad, {"id": 1}])
    process = route.start_draining(failure__requeue="always", failure__max_backoff="1ms")
    assert [message.json() for message in route.finish(process)] == [bad]
    assert route.documents() == by_id(numbered(2))
    assert len(process.logs("batch requeued", cause="refusal")) == 18


def test_broker_urls_are_tried_in_turn(route_to, opensearch, amqp_proxy):
    route, links = route_to(opensearch), [amqp_proxy() for _ in range(3)]
    links[0].refuse()
    route.publish(numbered(2))
    process = route.start(broker__url=[link.url for link in links])
    route.await_documents(numbered(2))
    assert [link.accepted for link in links] == [0, 1, 0]

    links[1].refuse()
    links[1].cut()
    route.publish(numbered(2, start=2))
    route.await_documents(numbered(4))
    assert links[2].methods("basic.consume")
    assert route.stop(process) == []


@pytest.mark.soak(but=["opensearch"])
def test_engine_nodes_are_tried_in_turn(route_to, engine, http_proxy):
    route, nodes = route_to(engine), [http_proxy(engine) for _ in range(3)]
    nodes[0].refuse()
    route.publish(numbered(2))
    process = route.start(sink__url=[node.url for node in nodes])
    route.await_documents(numbered(2))
    assert nodes[1].writes and not nodes[2].requests

    nodes[1].hook = lambda request: Reply(503)
    route.publish(numbered(2, start=2))
    route.await_documents(numbered(4))
    assert nodes[2].writes
    assert route.stop(process) == []
