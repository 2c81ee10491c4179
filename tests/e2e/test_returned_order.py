"""A quorum queue puts what is returned behind what was returned before it."""

import pytest

from support.broker import Message
from support.http_proxy import fail_writes
from support.trial import QUEUES, by_id, rewrites
from support.waiting import wait_until

WRITES = rewrites(3000, 100)


@pytest.fixture(params=["own-quorum", "foreign-quorum"])
def route(request, route_through, opensearch):
    route = route_through(opensearch, request.param)
    route.settings["batch.max_messages"] = 100
    return route


@pytest.fixture
def down(opensearch, http_proxy):
    return http_proxy(opensearch, fail_writes)


def take_and_die(route, down, prefetch):
    process = route.start(sink__url=down.url, queue__prefetch=prefetch)
    route.await_depth(len(WRITES) - prefetch)
    process.kill()
    route.await_depth(len(WRITES))


def drain(route, prefetch, **settings):
    process = route.start_draining(queue__prefetch=prefetch, **settings)
    assert route.finish(process) == []
    return process


@pytest.fixture
def shuffled(route, down):
    """The first 300 messages are now the last."""
    route.publish(WRITES)
    take_and_die(route, down, 3000)
    take_and_die(route, down, 300)
    return route


@pytest.mark.soak(but=["own-quorum"])
def test_a_window_that_covers_all_returned_messages_puts_them_in_order(shuffled):
    process = drain(shuffled, 3000)
    assert shuffled.documents() == by_id(WRITES)
    assert not process.logs("out of order")


@pytest.mark.plain
@pytest.mark.parametrize("route", ["own-quorum"], indirect=True)
def test_the_time_that_a_jq_program_takes_is_no_silence_of_the_broker(shuffled):
    slow = "(if .stock == 300 then last(range(3000000)) else 0 end) as $_ | ."
    process = drain(shuffled, 3000, mapping__jq=slow)
    assert shuffled.documents() == by_id(WRITES)
    assert not process.logs("out of order")


@pytest.mark.soak(but=["foreign-quorum"])
def test_a_smaller_window_says_that_order_is_lost(shuffled):
    assert drain(shuffled, 300).logs("out of order", level="error")


@pytest.mark.soak(but=["foreign-quorum"])
def test_restarts_and_requeues_are_in_order(route, down):
    route.publish([*WRITES[:450], route.engine.bad_document("bad"), *WRITES[450:-1]])
    take_and_die(route, down, 300)
    take_and_die(route, down, 600)
    route.publish([route.engine.bad_document("worse"), WRITES[-1]])
    process = route.start_draining(queue__prefetch=600)
    assert len(route.finish(process)) == 2
    assert process.logs("batch requeued") and not process.logs("out of order")
    assert route.documents() == by_id(WRITES)


@pytest.mark.parametrize("route", ["own-quorum"], indirect=True)
def test_a_handover_is_in_order(route, down):
    route.publish(WRITES)
    active = route.start(sink__url=down.url, failure__retry_for="200ms", shutdown__timeout="1s")
    wait_until(lambda: active.logs("batch requeued", cause="outage"))
    second = route.start(sink__url=down.url, shutdown__timeout="1s")
    route.await_depth(2700)
    standby = route.start()
    standby.wait_for_log("subscribed")
    second.stop()
    route.await_documents(WRITES)
    assert route.stop(standby) == []
    assert not [process for process in (active, second, standby) if process.logs("out of order")]


@pytest.mark.soak(but=["foreign-single-classic-x-delivery-count", "own-quorum-x-acquired-count"])
@pytest.mark.brokers(only=["foreign-single-classic-x-delivery-count"])
@pytest.mark.parametrize("header", ["x-delivery-count", "x-acquired-count"])
@pytest.mark.parametrize("queue", QUEUES)
def test_a_publisher_s_own_count_orders_nothing(route_through, opensearch, queue, header):
    route, writes = route_through(opensearch, queue), rewrites(2, 1)
    route.publish([Message(writes[0], {header: 1}), Message(writes[1], {header: 3}),
                   Message(opensearch.bad_document("bad"), {header: 1})])
    process = route.start_draining()
    assert len(route.finish(process)) == 1 and process.logs("batch requeued")
    assert route.documents() == by_id(writes)
