"""Kinds of field and of index that only a recent Elasticsearch has."""

import json

import pytest

from support.copying import assert_copies
from support.engines import OpenSearch
from support.route import Route
from support.servers import server_url

VECTORS = {"properties": {"vector": {"type": "dense_vector", "dims": 2}}}
TIME = {"@timestamp": {"type": "date"}}
MODES = {
    "vectors": {"mappings": VECTORS},
    "lookup": {"settings": {"index.mode": "lookup"}},
    "logsdb": {"settings": {"index.mode": "logsdb"}, "mappings": {"properties": TIME}},
}


def test_diff_sees_vectors_though_a_search_leaves_them_out(bulkhop, broker, opensearch):
    route, indexes = Route(bulkhop, broker, opensearch), []
    for vector in ([1.0, 0.0], [0.0, 1.0]):
        route.index = opensearch.index_name()
        indexes.append(route.index)
        opensearch.call("PUT", f"/{route.index}", {"mappings": VECTORS})
        route.publish([{"id": 1, "vector": vector}])
        route.drain()
        assert route.documents() == {"1": {"id": 1}}
    report = json.loads(route.command("diff", *indexes, "--json", expect=1).stdout)
    assert report["examples"]["changed"] == [{"id": "1", "fields": ["vector"]}]


@pytest.mark.parametrize("mode", MODES)
def test_a_rebuild_keeps_the_kind_of_index(open_shop, opensearch, mode):
    def kind():
        (index,) = opensearch.call("GET", f"/{shop.index}").values()
        return index["settings"]["index"].get("mode"), index["mappings"]

    shop = open_shop(opensearch, 1)
    shop.index = shop.settings["mapping.index"] = opensearch.index_name()
    opensearch.call("PUT", f"/{shop.index}-v1", {**MODES[mode], "aliases": {shop.index: {}}})
    shop.rows = {"1": {"id": 1, "@timestamp": "2026-01-01T00:00:00.000Z", "vector": [1.0, 0.0]}}
    shop.store(list(shop.rows.values()))
    before = kind()
    shop.reindex("run", "--no-live", "--from", shop.export({**shop.rows["1"], "id": 2}))
    assert kind() == before
    assert shop.documents().keys() == {"1", "2"}


def test_an_update_with_a_version_field_keeps_the_vector(route_to, opensearch):
    route = route_to(opensearch)
    opensearch.call("PUT", f"/{route.index}/_mapping", VECTORS)
    for body in ({"id": 1, "rev": 1, "vector": [1.0, 0.0]}, {"id": 1, "rev": 2}):
        route.publish([body])
        route.drain(mapping__op="update", mapping__version="{/rev}", mapping__version_field="rev",
                    sink__tombstones=opensearch.index_name())
    stored = opensearch.call("GET", f"/{route.index}/_doc/1?_source_exclude_vectors=false")
    assert stored["_source"] == {"id": 1, "rev": 2, "vector": [1.0, 0.0]}


def test_an_index_is_copied_from_opensearch(open_shop, opensearch, cleanup, unique_name):
    source = OpenSearch(server_url("opensearch"), unique_name)
    cleanup.data.callback(source.clean_up)
    assert source.call("GET", "/")["version"]["distribution"] == "opensearch"
    assert opensearch.name == "elasticsearch"
    assert_copies(open_shop(source), opensearch)


def test_a_rebuild_from_the_index_keeps_its_vectors(open_shop, opensearch):
    shop, document = open_shop(opensearch, 1), {"id": 0, "vector": [1.0, 0.0]}
    opensearch.call("PUT", f"/{shop.index}/_mapping", VECTORS)
    shop.store([document])
    shop.reindex("run", "--no-live", "--from", f"index:{shop.index}")
    stored = opensearch.call("GET", f"/{shop.index}/_doc/0?_source_exclude_vectors=false")
    assert stored["_source"] == document
