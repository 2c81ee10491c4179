"""What a refused or unmappable message does to its batch, and how it is parked."""

import time
from datetime import datetime

import pytest

from support.broker import Message
from support.draining import reasons
from support.route import Route, ids, numbered
from support.waiting import wait_until

ONE_BATCH = {"batch__max_messages": 100, "batch__max_wait": "1m"}


def publish_with_one_conflict(route):
    route.publish([*numbered(50), route.engine.bad_document(50), *numbered(49, 51)])


def assert_only_the_conflict_is_parked(route):
    parked = route.broker.drain(route.dead)
    assert (ids(parked), reasons(parked)) == ([50], ["refused"])
    assert set(route.documents()) == {str(id) for id in range(100) if id != 50}


def cpu_seconds_in_half_a_second(process):
    before = process.cpu_seconds()
    time.sleep(0.5)
    return process.cpu_seconds() - before


@pytest.mark.soak(but=["True-quorum", "False-classic"])
@pytest.mark.brokers(only=["True-quorum", "False-classic"])
@pytest.mark.threads(only=["True-quorum"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
@pytest.mark.parametrize("ordered", [True, False])
def test_once_requeues_the_batch_and_then_parks(
    bulkhop, broker, opensearch, amqp_proxy, kind, ordered
):
    route, link = Route(bulkhop, broker, opensearch, kind), amqp_proxy()
    publish_with_one_conflict(route)
    process = route.drain(broker__url=link.url, queue__ordered=ordered, **ONE_BATCH)

    (requeue,) = process.logs("batch requeued")
    assert (requeue["messages"], requeue["cause"]) == ("100", "refusal")
    assert "stock" in requeue["error"]
    assert_only_the_conflict_is_parked(route)

    consumers = [method for method in link.methods("basic.consume")
                 if not method.fields["arguments"]]  # the others only ask the broker something
    first = consumers[0]
    said = [method for method in link.methods()
            if (method.connection, method.channel) == (first.connection, first.channel)
            and method.name != "queue.declare"]  # a call to the leader
    after = said[said.index(first) + 1:]
    if ordered:
        assert [method.name for method in after[:4]] == [
            "channel.close", "channel.open", "basic.qos", "basic.consume"
        ]
        assert link.methods("basic.nack", "basic.reject") == []
    else:
        assert link.methods("basic.nack") == after[:1]
        assert after[0].fields == {"delivery_tag": 100, "multiple": True, "requeue": True}
        assert consumers == [first]


def test_once_on_meilisearch(bulkhop, broker, meilisearch):
    route = Route(bulkhop, broker, meilisearch)
    publish_with_one_conflict(route)
    process = route.drain(**ONE_BATCH)
    assert len(process.logs("batch requeued", messages=100)) == 1
    assert_only_the_conflict_is_parked(route)


@pytest.mark.soak(but=["quorum"])
@pytest.mark.brokers(only=["quorum"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_a_requeue_keeps_the_order_of_what_is_behind(bulkhop, broker, opensearch, kind):
    route = Route(bulkhop, broker, opensearch, kind)
    writes = [{"id": n % 7, "n": n} for n in range(40)]
    route.publish([*writes[:25], opensearch.bad_document(3), *writes[25:]])
    process = route.drain(batch__max_messages=10)
    assert process.logs("batch requeued")
    assert route.documents() == {str(write["id"]): write for write in writes}
    assert broker.depth(route.dead) == 1


def test_never_parks_at_once(route):
    publish_with_one_conflict(route)
    process = route.drain(failure__requeue="never", **ONE_BATCH)
    assert process.logs("batch requeued") == []
    assert process.logs("batch stored", stored=99, refused=1)
    assert_only_the_conflict_is_parked(route)


def test_engine_assigned_ids_are_not_duplicated_by_a_requeue(route):
    publish_with_one_conflict(route)
    route.drain(mapping__id="", **ONE_BATCH)
    assert route.count() == 99


def test_a_refused_winner_lets_the_write_that_it_replaced_count(bulkhop, broker, engine):
    route = Route(bulkhop, broker, engine)
    route.publish([{"id": 1, "n": 1}, {"id": 1, "n": 2}, engine.bad_document(1)])
    route.drain(failure__requeue="never", **ONE_BATCH)
    assert route.documents() == {"1": {"id": 1, "n": 2}}
    assert broker.depth(route.dead) == 1


@pytest.mark.soak(but=["quorum-True"])
@pytest.mark.plain
@pytest.mark.parametrize("kind, ordered", [("classic", False), ("quorum", True)])
def test_always_keeps_the_batch_and_does_not_spin(bulkhop, broker, opensearch, kind, ordered):
    route = Route(bulkhop, broker, opensearch, kind)
    publish_with_one_conflict(route)
    process = route.start(failure__requeue="always", queue__ordered=ordered, **ONE_BATCH)
    wait_until(lambda: len(process.logs("batch requeued", messages=100)) >= 3)
    assert cpu_seconds_in_half_a_second(process) < 0.1
    assert process.stop() == 0

    assert len(process.logs("batch requeued")) < 10
    wait_until(lambda: broker.depth(route.queue) == 100)
    assert broker.depth(route.dead) == 0


def test_always_carries_on_once_the_cause_is_mended(route):
    mapping = f"/{route.index}/_mapping"
    route.engine.call("PUT", mapping, {"dynamic": "strict"})
    route.publish([{"id": 1}, {"id": 2, "new": True}])
    process = route.start("--until-empty", failure__requeue="always", failure__max_backoff="100ms")
    wait_until(lambda: len(process.logs("batch requeued")) >= 2)
    route.engine.call("PUT", mapping, {"dynamic": True})
    assert process.wait() == 0
    assert route.count() == 2


@pytest.mark.brokers
def test_a_parked_message_keeps_its_body_and_says_why(route, broker):
    exchange = broker.declare_exchange()
    broker.bind(route.queue, exchange, "#")
    body = b' {"id": 1,\r\n "stock": "many"}\n'
    kept = {"message_id": "m1", "content_type": "text/json", "timestamp": 1700000000, "priority": 3}
    dropped = {"expiration": "600000", "user_id": "guest", "delivery_mode": 1}
    headers = {"CC": ["other"], "trace": {"hops": [1, "two"]}}
    broker.publish("product.changed", [Message(body, headers, {**kept, **dropped})], exchange)

    process = route.drain(failure__requeue="never")

    (parked,) = broker.drain(route.dead)
    assert parked.body == body
    assert parked.properties == {**kept, "delivery_mode": 2}
    assert "stock" in parked.headers.pop("bulkhop-error")
    when = datetime.strptime(parked.headers.pop("bulkhop-time"), "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs(when.timestamp() - time.time()) < 120
    received = datetime.fromisoformat(parked.headers.pop("bulkhop-received"))
    assert 0 <= when.timestamp() + 0.001 - received.timestamp() < 120
    assert len(parked.headers.pop("bulkhop-arrival").split()) == 3
    assert parked.headers == {
        "trace": {"hops": [1, "two"]},
        "bulkhop-reason": "refused",
        "bulkhop-queue": route.queue,
        "bulkhop-index": route.index,
        "bulkhop-id": "1",
        "bulkhop-exchange": exchange,
        "bulkhop-routing-key": "product.changed",
    }
    assert len(process.logs("message parked", reason="refused", queue=route.queue)) == 1


@pytest.mark.parametrize("setting", ["dead_queue", "dead_exchange"])
def test_parking_in_a_ready_made_place(route, broker, setting):
    place = target = broker.declare_queue("classic")
    if setting == "dead_exchange":
        place = broker.declare_exchange("direct")
        broker.bind(target, place, route.dead)
    route.publish(["not json"])
    route.drain(**{f"failure__{setting}": place})
    assert reasons(broker.drain(target)) == ["invalid_json"]
    assert not broker.exists(route.dead)


def test_an_unroutable_copy_leaves_the_message_unacked(route, broker, amqp_proxy):
    exchange, link = broker.declare_exchange(), amqp_proxy()
    route.publish(["not json"])
    process = route.start("--until-empty", broker__url=link.url, failure__dead_exchange=exchange,
                          failure__max_backoff="100ms")
    process.wait_for_log("cannot park")
    assert link.methods("basic.ack") == []
    target = broker.declare_queue("classic")
    broker.bind(target, exchange, "#")
    assert process.wait() == 0
    assert (broker.depth(route.queue), broker.depth(target)) == (0, 1)


@pytest.mark.plain
def test_what_is_not_json_is_parked_once_and_leaves_the_cpu_idle(route):
    route.publish(["not json"])
    process = route.start(failure__requeue="always")
    process.wait_for_log("message parked", reason="invalid_json")
    assert cpu_seconds_in_half_a_second(process) < 0.05
    assert process.stop() == 0
    assert [message.body for message in route.broker.drain(route.dead)] == [b"not json"]
    assert route.broker.depth(route.queue) == 0
