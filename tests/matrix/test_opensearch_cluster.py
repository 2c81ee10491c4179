"""Three OpenSearch nodes."""

from support.route import Route, numbered
from support.servers import node_urls
from support.trial import by_id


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
