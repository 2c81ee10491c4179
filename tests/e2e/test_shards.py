"""Order and throughput together: several ordered queues behind a consistent-hash exchange."""

import random

import pytest

from support.broker import Message
from support.route import Route
from support.waiting import wait_until


@pytest.fixture
def route(bulkhop, broker, opensearch):
    route = Route(bulkhop, broker, opensearch, kind=None)
    route.exchange = broker.declare_exchange()
    broker.exchange_name(f"{route.queue}.shards")
    for count in (2, 3, 6):
        for shard in range(count):
            broker.queue_name(f"{route.queue}.{shard}-of-{count}")
    return route


def shards_written(process, since=0):
    return {int(line["queue"].rpartition(".")[2][0]) for line in process.logs("stored")[since:]}


@pytest.mark.rabbitmq4
def test_three_replicas_share_six_shards_and_survive_a_kill(route, broker):
    rng, expected = random.Random(1), {}

    def start(replica):
        process = route.start("--replica", f"indexer-{replica}/3", queue__exchange=route.exchange,
                              queue__shards=6, queue__type="quorum", batch__max_wait="20ms",
                              batch__max_messages=20)
        wait_until(lambda: len(process.logs("subscribed")) == 6, 60, "six subscriptions")
        return process

    def publish(count):
        messages = []
        for _ in range(count):
            id, deletes = str(rng.randrange(300)), rng.random() < 0.2
            expected[id] = None if deletes else {"id": id, "stock": rng.randrange(10**6)}
            messages.append(Message(expected[id] or {"id": id},
                                    {"op": "delete" if deletes else "index"}, routing_key=id))
        broker.publish("", messages, route.exchange)

    def await_index():
        wanted = {id: document for id, document in expected.items() if document}
        wait_until(lambda: route.documents() == wanted, 60, "the right index")

    replicas = [start(replica) for replica in range(3)]
    publish(600)
    await_index()
    wait_until(lambda: [shards_written(each) for each in replicas] == [{0, 3}, {1, 4}, {2, 5}],
               30, "each replica on its own shards")

    route.engine.call("PUT", f"/{route.index}/_settings", {"index.blocks.write": True})
    publish(600)
    replicas[1].wait_for_log("retrying")
    replicas[1].kill()
    route.engine.call("PUT", f"/{route.index}/_settings", {"index.blocks.write": False})
    await_index()
    assert shards_written(replicas[0]) | shards_written(replicas[2]) == set(range(6))

    returned = start(1)
    wait_until(lambda: publish(100) or shards_written(returned) == {1, 4}, 60, "its shards back")
    await_index()


@pytest.mark.brokers
@pytest.mark.parametrize("by", ["message_id", "header.doc"])
def test_one_document_keeps_to_one_shard(route, broker, by):
    route.drain(queue__exchange=route.exchange, queue__shards=2, queue__shard_by=by)
    messages = [Message(id, {"doc": id}, {"message_id": id}) for id in map(str, range(40))]
    broker.publish("same", messages * 2, route.exchange)
    first, second = ({m.body for m in broker.drain(f"{route.queue}.{n}-of-2")} for n in (0, 1))
    assert first and second and len(first) + len(second) == 40


@pytest.mark.soak(but=["2-3-True", "2-1-True", "1-2-False"])
@pytest.mark.brokers(only=["2-3-True"])
@pytest.mark.parametrize("before, after, declare", [
    (2, 3, True), (3, 2, True), (1, 2, True), (2, 1, True), (2, 3, False), (1, 2, False),
])
def test_another_number_of_shards_is_refused(route, broker, before, after, declare):
    route.drain(queue__exchange=route.exchange, queue__shards=before)
    changed = {"queue__exchange": route.exchange, "queue__shards": after,
               "broker__declare": declare}

    assert "drain" in route.start(**changed).wait_for_log("cannot subscribe")["error"]
    assert "drain" in route.command("check", expect=1, **changed).stdout
    assert not broker.exists(route.queue + (f".0-of-{after}" if after > 1 else ""))


def test_the_steps_in_the_manual_change_the_number_of_shards(route, broker):
    old = {"queue__exchange": route.exchange, "queue__shards": 2}
    new = {**old, "queue__shards": 3, "queue__name": broker.queue_name()}
    broker.exchange_name(f"{new['queue__name']}.shards")
    for shard in range(3):
        broker.queue_name(f"{new['queue__name']}.{shard}-of-3")
    expected = {}

    def publish(step, count):
        documents = {id: {"id": id, "step": step} for id in map(str, range(count))}
        expected.update(documents)
        messages = [Message(document, routing_key=id) for id, document in documents.items()]
        broker.publish("", messages, route.exchange)

    route.drain(**old)
    publish("only in the old shards", 60)
    route.command("publish", "/dev/null", "--exchange", route.exchange, **new)
    publish("in both", 40)
    route.drain(**old)
    publish("while no replica runs", 20)
    route.drain(**new)
    assert route.documents() == expected


@pytest.mark.parametrize("settings, cause", [
    ({"queue__exchange": ""}, "need an exchange"),
    ({"queue__shard_by": "id"}, "shard_by must be"),
    ({"queue__replica": "3/3"}, "I from 0 to M-1"),
    ({"queue__ordered": False}, "keeping order"),
])
def test_settings_that_cannot_work(route, settings, cause):
    given = {"queue__exchange": route.exchange, "queue__shards": 2, **settings}
    assert cause in route.command("check", "--offline", expect=2, **given).stderr
