"""The broker, or the link to it, fails while bulkhop holds messages."""

import time

import pytest

from support.route import numbered
from support.trial import SINGLE_ACTIVE, by_id
from support.waiting import wait_until


def rewrites(count):
    """Each id is written many times, so any change of order shows."""
    return [{"id": number % 3, "number": number} for number in range(count)]


@pytest.mark.threads
def test_tags_of_a_lost_link_are_never_sent(route_to, opensearch, http_proxy, amqp_proxy):
    def hook(request):
        if request.is_write and len(proxy.writes) == 1:
            wait_until(lambda: process.logs("subscription lost"))
        elif request.is_write:
            proxy.stall()

    route, proxy, link = route_to(opensearch), http_proxy(opensearch, hook), amqp_proxy()
    process = route.start(sink__url=proxy.url, broker__url=link.url, batch__max_messages=5,
                          batch__max_wait="1m")
    route.publish(numbered(5))
    wait_until(lambda: proxy.writes)
    link.cut()
    wait_until(lambda: len(proxy.writes) == 2)
    assert proxy.writes[1].concurrency == 1, "a redelivery raced the old request"
    assert route.documents() == by_id(numbered(5))
    assert link.methods("basic.ack") == []

    proxy.release()
    assert route.stop(process) == []
    (ack,) = link.methods("basic.ack")
    assert (ack.connection, ack.fields["delivery_tag"]) == (1, 5)


@pytest.mark.soak(but=["quorum"])
@pytest.mark.brokers(only=["quorum"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_a_queue_that_is_deleted_and_made_again_is_consumed(route_to, opensearch, broker, kind):
    route = route_to(opensearch, kind)
    process = route.start(broker__declare=False)
    process.wait_for_log("subscribed")
    broker.delete_queue(route.queue)
    wait_until(lambda: any("does not exist" in line["error"]
                           for line in process.logs("cannot subscribe")))
    broker.declare_queue(kind, name=route.queue)
    route.publish(numbered(3))
    route.await_documents(numbered(3))
    assert route.stop(process) == []


@pytest.mark.brokers
def test_a_deleted_queue_is_declared_again_with_its_binding(route_to, opensearch, broker):
    route, exchange = route_to(opensearch), broker.exchange_name()
    process = route.start(queue__exchange=exchange, queue__bindings="product.*")
    process.wait_for_log("subscribed")
    broker.delete_queue(route.queue)
    wait_until(lambda: len(process.logs("subscribed")) == 2)
    broker.publish("product.new", numbered(3), exchange)
    route.await_documents(numbered(3))
    assert route.stop(process) == []
    assert len(process.logs("the queue was deleted", level="error")) == 1


@pytest.mark.soak(but=["quorum-replaced", "classic-unseen"])
@pytest.mark.brokers(only=["classic-unseen"])
@pytest.mark.rabbitmq4(only=["quorum-replaced"])
@pytest.mark.parametrize("how", ["deleted", "replaced", "unseen"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_until_empty_fails_if_its_queue_is_deleted(
    route_to, opensearch, broker, stalled, amqp_proxy, kind, how
):
    route, link = route_to(opensearch, kind), amqp_proxy()
    route.publish(numbered(200))
    process = route.start_draining(broker__url=link.url, sink__url=stalled.url,
                                   batch__max_messages=10)
    wait_until(lambda: stalled.writes)
    with process.frozen():
        if how == "unseen":
            link.cut()
        broker.delete_queue(route.queue)
        if how == "replaced":
            broker.declare_queue(kind, name=route.queue)
    stalled.release()
    assert process.wait(20) == 1
    assert f"the queue {route.queue} was deleted" in process.stderr


def test_heartbeats_go_on_during_a_slow_request(route_to, opensearch, stalled):
    """The parking connection, idle all the while, must live too."""
    route = route_to(opensearch)
    route.publish([b"not json", *numbered(3)])
    process = route.start(sink__url=stalled.url, broker__heartbeat="1s")
    wait_until(lambda: stalled.writes)
    time.sleep(4)  # The broker drops a client after three silent periods at most.
    stalled.release()
    route.publish([b"nor this", {"id": 3}])
    route.await_documents(numbered(4))
    assert len(route.stop(process)) == 2
    assert len(process.logs("subscribed")) == 1
    assert not process.logs("cannot park")


@pytest.mark.soak(but=["quorum-arguments1"])
@pytest.mark.brokers(only=["quorum-arguments1"])
@pytest.mark.parametrize("kind, arguments", [("classic", {}), ("quorum", SINGLE_ACTIVE)])
def test_a_silent_link_is_replaced_in_order(
    route_to, opensearch, stalled, amqp_proxy, kind, arguments
):
    """The broker still holds the first messages for the old link when the new one is made."""
    route, link = route_to(opensearch, kind, arguments), amqp_proxy()
    route.publish(rewrites(30))
    process = route.start(sink__url=stalled.url, broker__url=link.url, broker__heartbeat="1s",
                          batch__max_messages=3)
    wait_until(lambda: stalled.writes)  # The depth falls before the client hears of it.
    route.await_depth(21)
    link.silence()
    stalled.release()
    assert "heartbeat" in process.wait_for_log("subscription lost")["error"]
    route.await_depth(0)
    route.await_documents(rewrites(30))
    assert route.stop(process) == []
    assert route.documents() == by_id(rewrites(30))


@pytest.mark.threads
def test_a_silent_link_does_not_hold_up_parking(route_to, opensearch, amqp_proxy):
    route, link = route_to(opensearch), amqp_proxy()
    route.publish([b"first"])
    process = route.start(broker__url=link.url, broker__heartbeat="1s")
    wait_until(lambda: link.methods("basic.ack"))
    link.silence(connection=1)
    route.publish([b"second"])
    process.wait_for_log("cannot park")
    wait_until(lambda: len(link.methods("basic.ack")) == 2)
    assert [message.body for message in route.stop(process)] == [b"first", b"second"]


@pytest.mark.soak(but=["kill-quorum", "stop-classic"])
@pytest.mark.brokers(only=["kill-quorum", "stop-classic"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_standby_takes_over_in_order(route_to, opensearch, http_proxy, stalled, kind, end):
    route, proxy = route_to(opensearch, kind, SINGLE_ACTIVE), http_proxy(opensearch)
    route.publish(numbered(12))
    settings = {"batch__max_messages": 2, "batch__in_flight": 1, "shutdown__timeout": "1s"}
    active = route.start(sink__url=stalled.url, **settings)
    route.await_depth(8)
    standby = route.start(sink__url=proxy.url, **settings)
    standby.wait_for_log("subscribed")
    assert proxy.writes == []

    getattr(active, end)()
    route.await_documents(numbered(12))
    assert route.stop(standby) == []
    sent = [int(operation.id) for write in proxy.changes for operation in write.operations()]
    assert sent == list(range(12))


@pytest.mark.threads
def test_a_message_stays_unacked_until_it_can_be_parked(route_to, opensearch, broker, amqp_proxy):
    route, link = route_to(opensearch), amqp_proxy()
    broker.delete_queue(route.dead)
    route.publish([b"not json", *numbered(2)])
    process = route.start_draining(broker__url=link.url, broker__declare=False)
    wait_until(lambda: len(process.logs("cannot park")) >= 3)
    route.await_documents(numbered(2))
    # After a second, the other two may be acked past it.
    assert all(ack.fields["delivery_tag"] > 1 and not ack.fields["multiple"]
               for ack in link.methods("basic.ack"))
    broker.declare_queue("classic", name=route.dead)
    assert [message.body for message in route.finish(process)] == [b"not json"]


@pytest.mark.soak
@pytest.mark.exclusive
def test_three_broker_restarts_leave_one_consumer(route_to, opensearch, broker, servers):
    route = route_to(opensearch)
    process = route.start(failure__max_backoff="500ms")
    for round in range(3):
        route.publish([b"not json", {"id": round}])
        wait_until(lambda: len(process.logs("message parked")) > round)
        servers.restart("rabbitmq")
    route.publish([{"id": 3}])
    route.await_documents(numbered(4))
    assert broker.consumers(route.queue) == 1
    wait_until(lambda: broker.ready_and_unacked(route.queue) == (0, 0))
    assert len(process.logs("subscribed")) == 4
    assert len(route.stop(process)) >= 3


@pytest.mark.exclusive
def test_a_memory_alarm_delays_parking_and_loses_nothing(route_to, opensearch, broker, stalled):
    """The bad message is larger than the socket's buffers, so the alarm strikes mid-send."""
    route = route_to(opensearch)
    bad = {**opensearch.bad_document("bad"), "padding": "x" * 12_000_000}
    route.publish([bad, *numbered(3)])
    process = route.start_draining(sink__url=stalled.url, broker__heartbeat="1s",
                                   failure__requeue="never")
    wait_until(lambda: stalled.writes)
    with broker.memory_alarm():
        stalled.release()
        route.await_documents(numbered(3))
        wait_until(lambda: "blocked" in broker.rabbitmqctl("list_connections", "state"))
        time.sleep(2)  # With the next call, longer than two heartbeats.
        assert broker.ready_and_unacked(route.queue) == (0, 1)  # The good ones are acked past it.
    assert [message.json() for message in route.finish(process)] == [bad]
    assert len(process.logs("subscribed")) == 1
    assert not process.logs("cannot park")
