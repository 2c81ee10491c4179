"""Brokers and queues that can do less than RabbitMQ 4, or do it another way."""

import time

import pytest
from pika.spec import Connection

from support.dialects import Dialect
from support.rights import Rights
from support.route import Route, numbered
from support.trial import by_id, rewrites
from support.waiting import wait_until

RABBITMQ_3, LAVINMQ = "RabbitMQ 3.13.7", "LavinMQ 2.4.0"


@pytest.fixture
def posing_as(amqp_proxy):
    return lambda name: amqp_proxy(dialect=Dialect(*name.split()))


@pytest.fixture
def sharded(bulkhop, broker, opensearch):
    route = Route(bulkhop, broker, opensearch, kind=None)
    route.hash = broker.exchange_name(f"{route.queue}.shards")
    route.shards = [broker.queue_name(f"{route.queue}.{shard}-of-2") for shard in range(2)]
    route.settings |= {"queue.exchange": broker.exchange_name(), "queue.shards": 2}
    return route


def warnings(process):
    return "\n".join(line for line in process.stdout.splitlines() if line.startswith("warn"))


def test_check_names_the_broker(sharded, broker):
    with broker.channel() as channel:
        version = channel.connection._impl.server_properties["version"]
    process = sharded.command("check", queue__type="quorum", queue__replica="0/2")
    assert f"RabbitMQ {version}" in process.stdout
    assert ("queue.replica" in warnings(process)) == version.startswith("3.")


@pytest.mark.parametrize("name", [RABBITMQ_3, LAVINMQ])
def test_check_says_that_there_is_no_handover_by_priority(sharded, posing_as, name):
    sharded.settings |= {"broker.url": posing_as(name).url, "queue.type": "quorum"}
    process = sharded.command("check")
    assert name in process.stdout and "priority" in process.stdout
    assert "queue.replica" not in warnings(process)
    assert "queue.replica" in warnings(sharded.command("check", queue__replica="0/2"))


@pytest.mark.soak(but=["LavinMQ 2.4.0"])
@pytest.mark.parametrize("name", [RABBITMQ_3, LAVINMQ])
def test_a_rebuild_holds_by_a_write_block(open_shop, opensearch, http_proxy, posing_as, name):
    shop, proxy = open_shop(opensearch), http_proxy(opensearch)
    shop.settings["broker.url"] = posing_as(name).url
    shop.store([{"id": "drifted"}])
    shop.go_live()
    shop.reindex("begin")
    shop.reindex("load", "--from", shop.export())
    shop.change(50)
    shop.reindex("finish", sink__url=proxy.url)
    assert any("_block" in request.path for request in proxy.requests)
    shop.await_rows()
    shop.assert_tidy()


@pytest.mark.soak(but=["RabbitMQ 3.13.7"])
@pytest.mark.parametrize("name", [RABBITMQ_3, LAVINMQ])
def test_a_rebuild_that_cannot_hold_is_refused_at_once(open_shop, meilisearch, posing_as, name):
    shop = open_shop(meilisearch, 1)
    process = shop.reindex("begin", expect=1, broker__url=posing_as(name).url)
    assert "cannot be held" in process.stderr
    assert shop.status()["state"] == "none" and shop.indexes() == set()


@pytest.mark.parametrize("exists", [False, True], ids=["missing", "declared"])
def test_check_tries_no_junk_argument_on_lavinmq(bulkhop, broker, opensearch, posing_as, exists):
    """It would take the argument, and really declare or consume."""
    route, link = Route(bulkhop, broker, opensearch, kind=None), posing_as(LAVINMQ)
    route.settings["queue.exchange"] = broker.exchange_name()
    if exists:
        route.drain()
    route.command("check", broker__url=link.url)

    kinds = {"x-priority": int, "x-max-length": int, "alternate-exchange": str}
    calls = link.methods("queue.declare", "exchange.declare", "basic.consume")
    assert calls
    for call in calls:
        for name, value in (call.fields["arguments"] or {}).items():
            assert isinstance(value, kinds.get(name, object)), call
        assert exists or call.fields.get("passive", True), call


@pytest.mark.parametrize("version, warns", [("4.2.5", True), ("4.3.0", False)])
def test_only_rabbitmq_4_3_is_sure_to_have_khepri(sharded, posing_as, version, warns):
    process = sharded.command("check", broker__url=posing_as(f"RabbitMQ {version}").url)
    assert ("Khepri" in warnings(process)) == warns


def test_rabbitmq_4_3_is_asked_not_to_keep_a_lost_node_s_lock(open_shop, opensearch, posing_as):
    shop, link = open_shop(opensearch, 1), posing_as("RabbitMQ 4.3.0")
    shop.reindex("run", "--from", shop.export(), broker__url=link.url)
    (lock,) = (call.fields for call in link.methods("queue.declare")
               if call.fields["queue"] == shop.lock() and not call.fields["passive"])
    assert lock["arguments"]["x-consumer-disconnected-timeout"] < 1000


class Lingering(Dialect):
    """The broker keeps the first connection however silent it is, as it does a lost node's."""

    def from_client(self, method, place):
        if isinstance(method, Connection.TuneOk) and place[0] == 0:
            method.heartbeat = 0
            return method
        return super().from_client(method, place)


@pytest.mark.soak
def test_nothing_passes_the_messages_that_rabbitmq_4_3_keeps(route_to, opensearch, stalled,
                                                             amqp_proxy):
    route, writes = route_to(opensearch, "quorum"), rewrites(30, 3)
    link = amqp_proxy(dialect=Lingering("RabbitMQ", "4.3.0"))
    route.publish(writes)
    process = route.start(broker__url=link.url, sink__url=stalled.url, broker__heartbeat="1s",
                          queue__prefetch=9)
    wait_until(lambda: stalled.writes)  # The depth falls before the client hears of it.
    route.await_depth(21)
    link.silence()
    stalled.release()
    process.wait_for_log("subscription lost")
    time.sleep(90)
    assert route.broker.depth(route.queue) == 21
    link.cut()
    route.await_depth(0)
    assert route.stop(process) == [] and route.documents() == by_id(writes)


def test_lavinmq_hashes_a_header_by_its_own_argument(sharded, posing_as):
    link = posing_as(LAVINMQ)
    sharded.drain(broker__url=link.url, queue__shard_by="header.doc")
    declared = [call.fields for call in link.methods("exchange.declare")]
    assert {
        fields["arguments"].get("x-hash-on")
        for fields in declared if fields["exchange"] == sharded.hash and not fields["passive"]
    } == {"doc"}


def test_lavinmq_cannot_hash_the_message_id(sharded, broker, posing_as):
    sharded.settings |= {"broker.url": posing_as(LAVINMQ).url, "queue.shard_by": "message_id"}
    assert "message_id" in sharded.command("check", expect=1).stdout
    process = sharded.start()
    process.wait_for_log("cannot subscribe")
    assert "message_id" in process.stderr
    assert not broker.exchange_exists(sharded.hash)


@pytest.mark.soak(but=["declaring"])
@pytest.mark.parametrize("declare", [True, False], ids=["declaring", "ready-made"])
def test_a_stream_is_refused_as_the_live_queue(route_to, opensearch, declare):
    """It forgets nothing and redelivers nothing, so an ack or a requeue means nothing there."""
    route = route_to(opensearch, "stream")
    route.settings["broker.declare"] = declare
    route.publish(numbered(100))
    check = route.command("check", expect=1)
    run = route.start()
    assert run.wait(10) == 1
    for output in (check.stdout, run.stderr):
        assert "stream" in output.replace(route.queue, "").replace(route.index, "")
    assert route.count() == 0


def test_a_stream_is_refused_as_a_source_queue(open_shop, opensearch, broker):
    shop, name = open_shop(opensearch), broker.declare_queue("stream")
    broker.publish(name, [*shop.rows.values(), {"id": "new"}])
    process = shop.reindex("run", "--from", f"queue:{name}", "--idle", "1s", "--max-shrink", "100",
                           expect=1)
    assert "stream" in process.stderr.replace(name, "").replace(shop.index, "")
    assert shop.documents() == shop.rows


def test_a_stream_can_be_published_to(bulkhop, broker):
    name = broker.declare_queue("stream")
    bulkhop.run("publish", "--broker", broker.url, "--queue", name, stdin='{"id": 1}\n')
    with broker.channel() as channel:
        channel.basic_qos(prefetch_count=1)
        deliveries = channel.consume(name, arguments={"x-stream-offset": "first"},
                                     inactivity_timeout=30)
        assert next(deliveries)[2] == b'{"id": 1}'


@pytest.mark.exclusive
def test_a_broker_that_takes_only_certificates(route_to, opensearch, broker, certificates):
    route = route_to(opensearch)
    route.publish([b"not json", *numbered(2)])
    broker.add_user(Rights(["*"], ["*"], ["*"]), "CN=client")
    client = {"broker__tls__cert_file": certificates.client.cert,
              "broker__tls__key_file": certificates.client.key}
    with broker.certificates_only(certificates) as url:
        route.settings |= {"broker.url": url, "broker.tls.ca_file": certificates.ca.cert}
        refusal = route.command("check", expect=1).stdout
        route.command("check", **client)
        process = route.command("run", "--until-empty", **client)
    assert "EXTERNAL" in refusal and "broker.tls.cert_file" in refusal
    assert len(route.finish(process)) == 1
    assert route.documents() == by_id(numbered(2))
