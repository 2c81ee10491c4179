"""RabbitMQ 3.13, which hands no queue over by priority, and keeps its metadata in Mnesia."""

import json

import pytest

from support.broker import Message
from support.route import Route

VERSION = "RabbitMQ 3.13.7"


@pytest.fixture(autouse=True)
def right_broker(broker):
    with broker.channel() as channel:
        server = channel.connection._impl.server_properties
    assert f"{server['product']} {server['version']}" == VERSION, "use scripts/test-matrix.sh"


def test_check_says_what_this_release_lacks(open_shop, opensearch):
    shop = open_shop(opensearch)
    shop.go_live()
    report = shop.bulkhop.run("check", settings=shop.settings).stdout
    assert VERSION in report and "by priority" in report


def test_opensearch_swaps_under_a_write_block(open_shop, opensearch, http_proxy):
    shop, proxy = open_shop(opensearch), http_proxy(opensearch)
    shop.store([{"id": "drifted"}])
    shop.go_live()
    export = shop.export()

    def change_meanwhile(request):
        if request.path == "/_aliases" or (request.is_write and len(proxy.writes) == 1):
            shop.change()

    proxy.hook = change_meanwhile
    shop.reindex("run", "--from", export, "--hold-timeout", "10s", sink__url=proxy.url)
    assert any("_block" in request.path for request in proxy.requests)
    shop.await_rows()
    shop.assert_tidy()


def test_meilisearch_is_refused_before_anything_is_loaded(open_shop, meilisearch):
    shop = open_shop(meilisearch)
    shop.go_live()
    process = shop.reindex("run", "--from", shop.export(), "--hold-timeout", "10s", expect=1)
    assert "cannot be held" in process.stderr
    assert shop.status()["state"] == "none" and shop.indexes() == set()
    shop.await_rows()


@pytest.mark.exclusive
def test_keys_keep_their_shards_across_a_restart(bulkhop, broker, opensearch, servers, monkeypatch):
    """The broker rebuilds its ring in the order of the queues' names, where 10 comes before 2."""
    route, exchange = Route(bulkhop, broker, opensearch, None), broker.declare_exchange()
    sharded = {"queue__exchange": exchange, "queue__shards": 12}
    broker.exchange_name(f"{route.queue}.shards")
    route.drain(**sharded)
    status = json.loads(route.command("status", "--json", **sharded).stdout)
    shards = [broker.queue_name(queue["name"]) for queue in status["queues"]]

    def keys_by_shard():
        broker.publish("", [Message("", routing_key=str(key)) for key in range(300)], exchange)
        return [{message.routing_key for message in broker.drain(shard)} for shard in shards]

    before = keys_by_shard()
    assert len(before) == 12 and all(before)
    # With more workers, their race can reorder any ring, whatever bulkhop does.
    monkeypatch.setenv("RABBITMQ_ERL_ARGS", "-rabbit default_worker_pool_size 1")
    servers.restart("rabbitmq")
    assert keys_by_shard() == before
    route.drain(**sharded)
    assert keys_by_shard() == before
