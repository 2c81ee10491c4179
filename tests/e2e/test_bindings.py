"""Which messages reach a queue, and by which route they count as having come."""

import pika
import pytest

from support.broker import Message
from support.route import Route, numbered
from support.trial import by_id
from support.waiting import wait_until

DELETE_BY_KEY = '({ when = "{routing_key}"; is = ["product.deleted"]; op = "delete"; })'


@pytest.fixture
def route(bulkhop, broker, opensearch):
    route = Route(bulkhop, broker, opensearch, kind=None)
    route.settings["batch.max_wait"] = "10ms"
    return route


def is_routed(broker, exchange, key="", headers=None, body=b"{}"):
    with broker.channel() as channel:
        channel.confirm_delivery()
        try:
            channel.basic_publish(exchange, key, body, pika.BasicProperties(headers=headers),
                                  mandatory=True)
        except pika.exceptions.UnroutableError:
            return False
    return True


@pytest.mark.brokers
@pytest.mark.parametrize("kind, bindings", [("direct", None), ("headers", "item")])
def test_keys_that_do_not_suit_the_exchange_are_refused(route, broker, kind, bindings):
    route.settings |= {"queue.exchange": broker.declare_exchange(kind), "queue.bindings": bindings}
    words = f"is a {kind} exchange"
    assert words in route.command("check", queue__exchange_type=kind, expect=2).stderr
    assert words in route.command("check", expect=1).stdout
    assert words in route.start().wait_for_log("cannot subscribe")["error"]


@pytest.mark.soak(but=["None-1"])
@pytest.mark.brokers(only=["None-1"])
@pytest.mark.parametrize("kind, shards", [(None, 1), ("headers", 1), ("headers", 2)])
def test_pairs_are_matched_against_headers(route, broker, kind, shards):
    exchange = broker.exchange_name() if kind else broker.declare_exchange("headers")
    broker.exchange_name(f"{route.queue}.shards")
    for shard in range(shards):
        broker.queue_name(f"{route.queue}.{shard}-of-{shards}")
    route.drain(queue__exchange=exchange, queue__exchange_type=kind, queue__shards=shards,
                queue__bindings=["kind=item", "shop=7&live=true", "x-tenant=a"])
    wanted = [{"kind": "item"}, {"shop": 7, "live": "true"}, {"shop": "7", "live": True},
              {"x-tenant": "a"}]
    others = [{}, {"kind": "invoice"}, {"shop": 7}, {"shop": 8, "live": True}, {"x-tenant": "b"}]
    assert [each for each in wanted + others if is_routed(broker, exchange, "", each)] == wanted


def test_a_rebuild_copies_only_what_the_headers_match(open_shop, opensearch, broker):
    shop, exchange = open_shop(opensearch, 1), broker.declare_exchange("headers")
    shop.settings |= {"queue.exchange": exchange, "queue.bindings": "kind=item"}
    shop.reindex("begin")
    shop.reindex("load", "--from", shop.export())
    assert is_routed(broker, exchange, "", {"kind": "item"}, b'{"id": "item"}')
    is_routed(broker, exchange, "", {"kind": "invoice"}, b'{"id": "invoice"}')
    shop.reindex("finish")
    assert shop.documents().keys() == {*shop.rows, "item"}


@pytest.mark.soak(but=["plain"])
@pytest.mark.brokers(only=["plain"])
@pytest.mark.parametrize("case", ["plain", "shards", "paused", "missing"])
def test_an_exchange_that_is_deleted_is_bound_again(route, broker, case):
    exchange, shards = broker.declare_exchange(), 2 if case == "shards" else 1
    broker.exchange_name(f"{route.queue}.shards")
    for shard in range(shards):
        broker.queue_name(f"{route.queue}.{shard}-of-{shards}")
    process = route.start(queue__exchange=exchange, queue__bindings="product.*",
                          queue__shards=shards, queue__paused=case == "paused")
    wait_until(lambda: len(process.logs("paused" if case == "paused" else "subscribed")) == shards)
    with process.frozen(), broker.channel() as channel:
        channel.exchange_delete(exchange)
        if case != "missing":
            channel.exchange_declare(exchange, "topic", durable=True)
    wait_until(lambda: broker.exchange_exists(exchange)
               and is_routed(broker, exchange, "product.new", body=b'{"id": 0}'), 15)
    if case != "paused":
        wait_until(lambda: route.documents() == by_id(numbered(1)))
    assert bool(process.logs("subscription lost")) == (case == "missing")
    assert process.stop() == 0 and not process.logs(level="error")


@pytest.mark.brokers
def test_a_delete_is_still_one_after_two_retry_queues(route, broker):
    def retry_queue(into):
        return broker.declare_queue("classic", {
            "x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": into})

    exchange = broker.declare_exchange()
    route.settings["mapping.rules"] = DELETE_BY_KEY
    route.drain()
    broker.bind(retry_queue(retry_queue(route.queue)), exchange, "product.*")
    route.publish(numbered(2))
    broker.publish("product.deleted", [Message({"id": 1}, {"CC": ["other"]}), b"bad"], exchange)
    wait_until(lambda: broker.depth(route.queue) == 4)
    route.drain()
    assert route.documents() == by_id(numbered(1))
    (parked,) = broker.drain(route.dead)
    assert parked.headers["bulkhop-exchange"] == exchange


def test_deaths_that_a_service_has_copied_give_no_route(open_shop, opensearch, broker):
    shop = open_shop(opensearch, 2)
    shop.settings["mapping.rules"] = DELETE_BY_KEY
    shop.go_live()
    shop.reindex("begin")
    shop.reindex("load", "--from", shop.export())
    copied = {"x-death": [{"exchange": "orders", "routing-keys": ["order.cancelled"]}]}
    broker.publish("product.deleted", [Message(shop.rows.pop("1"), copied)], shop.exchange)
    shop.await_rows()
    shop.reindex("finish")
    assert shop.documents() == shop.rows


def test_publish_gives_a_dead_letter_a_new_route(route, broker, tmp_path):
    route.settings |= {"mapping.rules": DELETE_BY_KEY, "queue.exchange": broker.exchange_name()}
    (tmp_path / "letters").write_text(
        '{"routing_key": "product.new", "body": "{\\"id\\": 0}", "headers": {"x-death": '
        '[{"exchange": "shop", "routing-keys": ["product.deleted"]}]}}')
    route.command("publish", tmp_path / "letters", "--envelope",
                  "--exchange", route.settings["queue.exchange"])
    route.drain()
    assert route.documents() == by_id(numbered(1))
