"""Three OpenSearch nodes."""

import os
import time

import pytest

from pacing import Pace
from stage import BATCH, PATIENCE, history
from support.engines import OpenSearch
from support.rebuilding import repeating
from support.route import Route, numbered
from support.servers import node_urls
from support.trial import by_id, deletion
from support.waiting import wait_until

SIZE = 20_000


@pytest.fixture
def pace(cleanup):
    pace = Pace(SIZE // 4)
    cleanup.processes.callback(pace.release)
    return pace


@pytest.fixture
def nodes(opensearch, http_proxy, unique_name, pace):
    """A proxy for each node, by its name. Together they keep the pace."""
    opensearch.call("GET", "/_cluster/health?wait_for_nodes=3&timeout=50s")
    return {
        f"opensearch.{number}": http_proxy(
            OpenSearch(url, unique_name), lambda request: pace.carry_documents(request.body)
        )
        for number, url in enumerate(node_urls("opensearch"), 1)
    }


def add_replica(engine, index):
    engine.call("PUT", f"/{index}/_settings", {"number_of_replicas": 1})
    await_green(engine, index)


def await_green(engine, index):
    engine.call("GET", f"/_cluster/health/{index}?wait_for_status=green&timeout=55s")


def primary_of(engine, index):
    shards = engine.call("GET", f"/_cat/shards/{index}?format=json")
    (node,) = [shard["node"] for shard in shards if shard["prirep"] == "p"]
    return node


def urls_from(first, nodes):
    return [nodes[name].url for name in sorted(nodes, key=lambda name: name != first)]


def kill_in_mid_load(victim, servers, engine, pace):
    """Writes are under way at that moment. The test itself turns to another node."""
    engine.url = node_urls("opensearch")[1 if victim == "opensearch.1" else 0]
    wait_until(lambda: pace.is_holding, PATIENCE, "the middle")
    pace.creep_to(SIZE * 3 // 4)
    servers.kill(victim)
    assert pace.reached < SIZE - BATCH, "the fault missed the work"
    pace.release()


def test_three_nodes_form_a_cluster_and_take_a_run(bulkhop, broker, opensearch):
    opensearch.call("GET", "/_cluster/health?wait_for_nodes=3&timeout=50s")
    route = Route(bulkhop, broker, opensearch)
    route.index = opensearch.index_name()
    settings = {"number_of_shards": 3, "number_of_replicas": 1}
    opensearch.call("PUT", f"/{route.index}?wait_for_active_shards=all", {"settings": settings})

    route.publish(numbered(3000))
    route.drain(sink__url=node_urls("opensearch")[::-1])

    assert route.documents() == by_id(numbered(3000))
    shards = opensearch.call("GET", f"/_cat/shards/{route.index}?format=json")
    assert len({shard["node"] for shard in shards}) == 3
    assert sum(int(shard["docs"]) for shard in shards) == 2 * 3000


@pytest.mark.exclusive
@pytest.mark.parametrize("is_connected", [True, pytest.param(False, marks=pytest.mark.soak)])
def test_a_run_outlives_the_primary(route_to, opensearch, servers, nodes, pace, is_connected):
    """Either bulkhop loses its connection, or the node that it talks to loses the primary."""
    route, changes = route_to(opensearch), list(history(SIZE))
    add_replica(opensearch, route.index)
    victim = primary_of(opensearch, route.index)
    urls = urls_from(victim, nodes)[:: 1 if is_connected else -1]
    route.publish(changes)

    process = route.start_draining(
        sink__url=urls, mapping__op="{/op|'index'}", batch__max_messages=BATCH
    )
    kill_in_mid_load(victim, servers, opensearch, pace)

    assert route.finish(process, PATIENCE) == []
    assert primary_of(opensearch, route.index) != victim
    latest = by_id(changes).values()
    assert route.documents() == by_id(change for change in latest if "op" not in change)


@pytest.mark.exclusive
@pytest.mark.parametrize("settings, seconds", [
    pytest.param({"sink__timeout": "3s"}, 4, id="short"),
    pytest.param({}, 65, id="defaults", marks=pytest.mark.soak),
    pytest.param({"mapping__version": "{/stock}"}, 140, id="versions", marks=pytest.mark.soak),
])
def test_a_run_outlives_its_frozen_node(route_to, opensearch, servers, nodes, settings, seconds):
    """A node that is frozen for over twice sink.timeout is stopped only by versions.

    It freezes as the first write comes, since a lookup that it held would make no write late.
    """
    route = route_to(opensearch)
    victim = next(name for name in nodes if name != primary_of(opensearch, route.index))
    urls = dict(zip(nodes, node_urls("opensearch")))
    edits = [{"id": id, "stock": 2} for id in range(0, 2000, 2)]
    proxy = nodes[victim]
    proxy.hook = proxy.stall_writes
    process = route.start(sink__url=[proxy.url, *(urls[name] for name in urls if name != victim)],
                          sink__grace="5s", mapping__op="{header.op|'index'}", **settings)
    process.wait_for_log("subscribed")
    route.publish({"id": id, "stock": 1} for id in range(2000))
    wait_until(lambda: proxy.changes, PATIENCE, "the first write")
    with servers.frozen(victim):
        proxy.release()
        route.publish([*edits, *(deletion(id, stock=2) for id in range(1, 2000, 2))])
        time.sleep(seconds)
    opensearch.call("GET", "/_cluster/health?wait_for_nodes=3&timeout=50s")
    route.command("wait", "--timeout", "50s")
    assert route.documents() == by_id(edits)
    assert process.logs("write overdue")


@pytest.mark.exclusive
def test_a_rebuild_outlives_the_primary(open_shop, opensearch, broker, servers, nodes, pace):
    """The new index has no replica yet, so the load waits for the node to come back."""
    shop = open_shop(opensearch, 1)
    shop.store([{"id": "drifted"}])
    add_replica(opensearch, shop.index)
    shop.size, shop.rows = SIZE, by_id({"id": number, "n": number} for number in range(SIZE))
    shop.settings |= {"sink.url": node_urls("opensearch"), "batch.max_messages": BATCH}
    shop.go_live()
    shop.reindex("begin")
    victim = primary_of(opensearch, shop.status()["new_index"])
    export = shop.export()

    with repeating(lambda: shop.change(2)):
        load = shop.start("load", "--from", export, sink__url=urls_from(victim, nodes))
        kill_in_mid_load(victim, servers, opensearch, pace)
        load.wait_for_log("write failed; retrying")
        servers.start(victim)
        assert load.wait(PATIENCE) == 0
        shop.reindex("finish")

    shop.await_rows()
    shop.assert_tidy()
    assert broker.drain(f"{shop.queue}.dead") == []
    await_green(opensearch, shop.index)


@pytest.mark.exclusive
def test_searches_read_primaries_while_the_replicas_lag(route_to, opensearch, cleanup):
    """Under segment replication, a refresh leaves them behind. A low rate keeps them so."""
    def limit_copying(rate):
        settings = {"transient": {"indices.recovery.max_bytes_per_sec": rate}}
        opensearch.call("PUT", "/_cluster/settings", settings)

    def make_documents(rev, sellers):
        return [{"id": id, "rev": rev, "seller": str(id % sellers), "text": os.urandom(4000).hex()}
                for id in range(100)]

    def count_on_replicas():
        return opensearch.call("GET", f"/{index}/_count?preference=_replica")["count"]

    opensearch.call("GET", "/_cluster/health?wait_for_nodes=3&timeout=50s")
    route, twin = route_to(opensearch), opensearch.create_index()
    route.index, index = opensearch.index_name(), opensearch.index_name()
    settings = {"number_of_shards": 3, "number_of_replicas": 2, "replication.type": "SEGMENT"}
    opensearch.call("PUT", f"/{index}", {"settings": settings, "aliases": {route.index: {}}})
    await_green(opensearch, index)
    opensearch.make_matchable(index, "seller")
    cleanup.data.callback(limit_copying, None)
    limit_copying("300kb")
    opensearch.store(index, make_documents(1, sellers=1))
    route.command("wait")
    assert count_on_replicas() == 100

    limit_copying("1kb")
    documents = make_documents(5, sellers=10)
    for each in (index, twin):
        opensearch.store(each, documents)
    route.command("diff", route.index, twin)
    route.publish({"id": id, "rev": 4} for id in range(100))
    assert route.run(mapping__version="{/rev}", mapping__version_field="rev",
                     sink__tombstones=opensearch.index_name()) == []
    route.publish({"seller": str(seller)} for seller in range(1, 10))
    assert route.run(mapping__op="delete", mapping__id=None,
                     mapping__where='({ field = "seller"; value = "{/seller}"; })') == []

    assert "replica" in route.command("wait", "--timeout", "3s", expect=1).stderr
    assert count_on_replicas() == 100
    hits = opensearch.call("GET", f"/{index}/_search?preference=_primary&size=100")["hits"]["hits"]
    assert by_id(hit["_source"] for hit in hits) == by_id(documents[::10])
