"""`bulkhop dead list`, `replay` and `purge`."""

import base64
import json
from itertools import islice

import pika
import pytest

from support.broker import Message
from support.dialects import Dialect
from support.route import Route, ids, numbered
from support.waiting import wait_until

REASONS = ["refused", "invalid_id"]


@pytest.fixture
def queue(broker):
    return broker.declare_queue("classic")


@pytest.fixture
def dead(bulkhop, broker, queue):
    def run(*arguments, **options):
        return bulkhop.run("dead", "--broker", broker.url, "--queue", queue, *arguments, **options)

    return run


def park(broker, queue, count, kind="classic", arguments=None):
    """Even ids were refused, and odd ones invalid. Returns the dead-letter queue."""
    name = broker.declare_queue(kind, arguments, f"{queue}.dead")
    broker.publish(name, (Message(body, {"bulkhop-reason": REASONS[body["id"] % 2]})
                          for body in numbered(count)), headers={"bulkhop-queue": queue})
    return name


def listed(dead, *flags, **options):
    lines = dead("list", "--json", *flags, **options).stdout.splitlines()
    return [json.loads(json.loads(line)["body"])["id"] for line in lines]


@pytest.mark.soak(but=["classic", "own-quorum"])
@pytest.mark.brokers(only=["own-quorum"])
@pytest.mark.parametrize("kind, arguments, rounds", [
    ("classic", None, 1),
    ("quorum", {"x-delivery-limit": 1_000_000_000}, 2),
    ("quorum", None, 9),
], ids=["classic", "own-quorum", "default-quorum"])
def test_listing_never_drops_or_reorders(dead, broker, queue, kind, arguments, rounds):
    name = park(broker, queue, 6, kind, arguments)
    for _ in range(rounds):
        assert listed(dead, "--limit", "4") == [0, 1, 2, 3]
        assert listed(dead, "--reason", "refused", "--limit", "1") == [0]
        assert listed(dead) == [0, 1, 2, 3, 4, 5]
    assert listed(dead, "--reason", "invalid_id") == [1, 3, 5]
    assert ids(broker.drain(name)) == [0, 1, 2, 3, 4, 5]


@pytest.mark.brokers(only=["12"])
@pytest.mark.parametrize("count", [12, 10_500])
def test_many_keep_their_order_in_a_quorum_queue(dead, broker, queue, count):
    name = park(broker, queue, count, "quorum", {"x-delivery-limit": 1_000_000_000})
    assert listed(dead) == list(range(count))
    assert listed(dead, "--limit", "11") == list(range(11))
    dead("purge", "--yes", "--reason", "invalid_id", "--limit", "4")
    assert listed(dead) == [id for id in range(count) if id not in (1, 3, 5, 7)]
    assert broker.depth(name) == count - 4


def test_what_a_list_shows(bulkhop, broker, opensearch):
    route = Route(bulkhop, broker, opensearch)
    binary = b"\xff\x1b[2J" + b"x" * 300
    route.publish([Message({"a": 1}, {"tries": 2}, {"message_id": "m1"}), binary])
    route.drain()

    first, second = map(json.loads, route.command("dead", "list", "--json").stdout.splitlines())
    text = route.command("dead", "list").stdout

    assert f"{first.pop('time')}  {route.queue}  invalid_id\n  error: {first.pop('error')}" in text
    assert first.pop("received") and first.pop("arrival")
    assert first == {
        "queue": route.queue, "reason": "invalid_id", "exchange": "", "routing_key": route.queue,
        "index": route.index,
        "properties": {"message_id": "m1"}, "headers": {"tries": 2}, "body": '{"a": 1}',
    }
    assert base64.b64decode(second["body_base64"]) == binary
    assert '  body:  {"a": 1}\n' in text
    assert text.endswith("  body:  \\xFF [2J" + "x" * 195 + "...\n")


def test_without_a_dead_queue_there_is_nothing_to_do(dead, broker, queue):
    process = dead("list")
    assert (process.stdout, process.stderr) == ("", "no parked messages\n")
    assert dead("replay").stdout == "replayed 0 messages\n"
    assert not broker.exists(f"{queue}.dead")


@pytest.mark.brokers
def test_a_replayed_message_maps_as_it_first_did(bulkhop, broker, opensearch):
    route, exchange = Route(bulkhop, broker, opensearch), broker.declare_exchange()
    bystander = broker.declare_queue("classic")
    for name in (route.queue, bystander):
        broker.bind(name, exchange, "#")
    broker.publish("shop.7", [{"a": 1}], exchange, {"site": "eu"}, message_id="m1")
    route.drain()

    for _ in range(2):  # parked again in between
        assert route.command("dead", "replay").stdout == "replayed 1 message\n"
        route.drain()
    route.command("dead", "replay")
    route.drain(mapping__id="{exchange} {routing_key} {header.site} {message_id}")

    assert route.documents() == {f"{exchange} shop.7 eu m1": {"a": 1}}
    assert (broker.depth(route.dead), broker.depth(bystander)) == (0, 1)


@pytest.mark.brokers(only=["quorum"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_replay_takes_only_the_chosen(dead, broker, queue, kind):
    name = park(broker, queue, 8, kind)
    assert dead("replay", "--allow-gaps", "--reason", "invalid_id", "--limit", "2").stdout == (
        "replayed 2 messages\n"
    )
    replayed = broker.drain(queue)
    assert ids(replayed) == [1, 3]
    assert "bulkhop-reason" not in replayed[0].headers
    assert listed(dead) == ids(broker.drain(name)) == [0, 2, 4, 5, 6, 7]


def test_a_shared_dead_queue_serves_each_queue_its_own(dead, broker, queue):
    other = broker.declare_queue("classic")
    shared = park(broker, other, 2)
    broker.publish(shared, [{"id": "mine"}], headers={"bulkhop-queue": queue})
    dead("replay", "--allow-gaps", settings={"failure.dead_queue": shared})
    assert ids(broker.drain(queue)) == ["mine"]
    assert ids(broker.drain(shared)) == [0, 1]


def test_a_killed_replay_loses_nothing(bulkhop, broker, queue, amqp_proxy):
    class SilentAfterAck(Dialect):
        def from_client(self, method, place):
            if isinstance(method, pika.spec.Basic.Ack):
                link.silence(to_broker=False)
            return super().from_client(method, place)

    name = broker.declare_queue("classic", name=f"{queue}.dead")
    link = amqp_proxy(dialect=SilentAfterAck())
    # The first is so large that it is confirmed and acked by itself, long before the last.
    broker.publish(name, [{"id": 0, "text": "x" * (8 << 20)}, *numbered(799, 1)])
    process = bulkhop.start("dead", "replay", "--allow-gaps", "--broker", link.url,
                            "--queue", queue)
    wait_until(lambda: link.methods("basic.ack"))
    process.kill()
    link.cut()
    assert process.stdout == ""
    wait_until(lambda: broker.depth(queue) + broker.depth(name) >= 800)
    bulkhop.run("dead", "replay", "--allow-gaps", "--broker", broker.url, "--queue", queue)
    with broker.channel() as channel:  # far quicker than broker.drain
        deliveries = islice(channel.consume(queue, auto_ack=True), broker.depth(queue))
        assert {json.loads(body)["id"] for _, _, body in deliveries} == set(range(800))


def test_what_the_queue_refuses_stays_parked(bulkhop, broker):
    queue = broker.declare_queue("classic", {"x-max-length": 2, "x-overflow": "reject-publish"})
    name = park(broker, queue, 5)
    process = bulkhop.run("dead", "replay", "--allow-gaps", "--broker", broker.url,
                          "--queue", queue, expect=1)
    assert process.stdout == "replayed 2 messages\n"
    assert (ids(broker.drain(queue)), ids(broker.drain(name))) == ([0, 1], [2, 3, 4])


def test_a_replay_into_a_missing_queue_fails(dead, broker, queue):
    name = park(broker, queue, 2)
    broker.delete_queue(queue)
    assert f"there is no queue {queue}" in dead("replay", "--allow-gaps", expect=1).stderr
    assert ids(broker.drain(name)) == [0, 1]


def test_purge_asks_first(dead, broker, queue):
    name = park(broker, queue, 6)
    for answer in ("", "\n", "n\n", "yes, but\n"):
        assert f"{name}? [y/N]" in dead("purge", stdin=answer, expect=1).stderr
    assert broker.depth(name) == 6

    process = dead("purge", "--reason", "refused", "--limit", "2", stdin="Y\n")
    assert "up to 2 of the messages parked as refused" in process.stderr
    assert process.stdout == "purged 2 messages\n"
    assert listed(dead) == [1, 3, 4, 5]

    process = dead("purge", "--yes")
    assert (process.stdout, process.stderr) == ("purged 4 messages\n", "")
    assert (broker.depth(name), broker.depth(queue)) == (0, 0)


def test_numbers_in_headers_keep_their_value(dead, bulkhop, broker, queue):
    name = broker.declare_queue("classic", name=f"{queue}.dead")
    headers = {"share": 0.1, "sum": 0.1 + 0.2, "list": [-2.5e-9], "huge": 10 ** 30}
    bulkhop.run("publish", "--envelope", "--broker", broker.url, "--queue", name,
                stdin=json.dumps({"headers": headers, "body": ""}))
    parked = json.loads(dead("list", "--json").stdout)
    assert parked["headers"] == {**headers, "huge": str(10 ** 30)}


def test_a_list_can_be_published_again(dead, bulkhop, broker, queue):
    name = broker.declare_queue("classic", name=f"{queue}.dead")
    headers = {"n": 5, "yes": True, "text": "caf\u00e9", "list": [1, "a", None, []],
               "table": {"k\"": {"on": False}, "empty": {}}}
    broker.publish(name, [Message(b"\xff", headers, {"type": "t", "timestamp": 1700000000})])
    lines = dead("list", "--json").stdout
    bulkhop.run("publish", "--envelope", "--broker", broker.url, "--queue", queue, stdin=lines)
    (copy,), (original,) = broker.drain(queue), broker.drain(name)
    assert (copy.body, copy.properties) == (original.body, original.properties)
    assert headers.items() <= copy.headers.items()
