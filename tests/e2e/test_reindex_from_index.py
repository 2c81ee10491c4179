"""`reindex --from index:NAME`, and --from-config."""

import json
import re

import pytest

from support.broker import Message
from support.copying import assert_copies, write_sink
from support.http_proxy import Reply, is_later_page
from support.waiting import wait_until


def itself(shop):
    return ["--from", f"index:{shop.index}"]


@pytest.mark.soak(but=["opensearch"])
def test_a_rebuild_from_the_index_under_live_traffic(open_shop, engine):
    shop = open_shop(engine, 3000)
    shop.go_live()
    with shop.busy():
        shop.reindex("run", *itself(shop))
    shop.await_rows()
    shop.assert_tidy()


@pytest.mark.soak(but=["meilisearch"])
def test_a_backlog_in_the_live_queue_is_not_lost(open_shop, engine):
    """It precedes the catch-up queue, so only the old index can pass it on."""
    shop = open_shop(engine)
    assert shop.go_live().stop() == 0
    shop.change(300)
    shop.reindex("begin")
    refused = shop.reindex("load", *itself(shop), "--wait-timeout", "100ms", expect=1)
    assert "300 messages ready, and no consumer" in refused.stderr
    refused = shop.reindex("load", *itself(shop), queue__name=shop.broker.queue_name(), expect=1)
    assert "lack the live queue" in refused.stderr
    assert "has not finished" in shop.reindex("finish", expect=1).stderr
    load = shop.start("load", *itself(shop))
    load.wait_for_log("waiting for the live queues")
    shop.go_live()
    assert load.wait() == 0
    shop.reindex("finish")
    shop.await_rows()


def test_an_unordered_queue_is_refused_before_anything_is_made(open_shop, opensearch):
    shop = open_shop(opensearch, 1)
    refused = shop.reindex("run", *itself(shop), queue__ordered=False, expect=1)
    assert "ordered" in refused.stderr and not shop.indexes()
    shop.reindex("begin", "--no-live", queue__ordered=False)
    shop.reindex("load", *itself(shop), queue__ordered=False)


def test_live_messages_without_ids_are_not_stored_twice(open_shop, opensearch):
    shop = open_shop(opensearch, 1)
    shop.settings["mapping.id"] = ""
    consumer = shop.go_live()
    refused = shop.reindex("run", *itself(shop), expect=1)
    assert "stored twice" in refused.stderr and not shop.indexes()
    assert consumer.stop() == 0
    shop.broker.publish("product.made", [{"id": 7}], shop.exchange)
    shop.reindex("run", "--no-live", *itself(shop))
    shop.go_live().wait_for_log("batch stored")
    assert opensearch.count(shop.index) == 2


@pytest.mark.soak(but=["meilisearch"])
def test_the_mapping_is_not_applied_again(open_shop, engine):
    shop = open_shop(engine, 20)
    shop.reindex("run", "--no-live", *itself(shop), mapping__preset="debezium",
                 mapping__id="x{/id}", mapping__drop="stock", mapping__op="update")
    assert shop.documents() == shop.rows and shop.status()["processed"] == 20


@pytest.mark.ingest
def test_a_pipeline_is_not_applied_again(open_shop, opensearch):
    shop, pipeline = open_shop(opensearch, 5), opensearch.index_name()
    opensearch.put_pipeline(pipeline, [{"set": {"field": "again", "value": 1}}])
    opensearch.call("PUT", f"/{shop.index}/_settings", {"index.default_pipeline": pipeline})
    rebuild = shop.reindex("run", "--no-live", *itself(shop), mapping__pipeline=pipeline)
    assert shop.documents() == shop.rows and not rebuild.logs("final pipeline")
    opensearch.call("PUT", f"/{shop.index}/_settings", {"index.final_pipeline": pipeline})
    assert shop.reindex("run", "--no-live", *itself(shop)).logs("final pipeline")


@pytest.mark.engines
def test_ids_routings_and_versions_survive(open_shop, opensearch):
    def stored():
        opensearch.call("POST", f"/{shop.index}/_refresh")
        hits = opensearch.call("POST", f"/{shop.index}/_search", {"version": True})["hits"]["hits"]
        return {hit["_id"]: (hit.get("_routing"), hit["_version"], hit["_source"]) for hit in hits}

    shop = open_shop(opensearch, 1)
    for id, routing, version in [('a "é"/{b}', ' r "1" ', 2**62 + 1), ("2.0", "{x}", 0)]:
        action = {"_id": id, "routing": routing, "version": version, "version_type": "external"}
        reply = opensearch.request("POST", f"/{shop.index}/_bulk",
                                   data=json.dumps({"index": action}) + '\n{"stock":1}\n',
                                   headers={"Content-Type": "application/x-ndjson"})
        assert not reply.json()["errors"]
    before = stored()
    shop.reindex("run", "--no-live", *itself(shop))
    assert stored() == before and len(before) == 3


def test_what_an_alias_filters_out_is_copied_too(open_shop, opensearch):
    shop = open_shop(opensearch, 20)
    [old] = opensearch.call("GET", f"/_alias/{shop.index}")
    opensearch.call("PUT", f"/{old}/_alias/{shop.index}", {"filter": {"term": {"stock": 1}}})
    shop.reindex("run", "--no-live", *itself(shop))
    assert opensearch.documents(shop.status()["new_index"]) == shop.rows


@pytest.mark.soak(but=["meilisearch"])
def test_a_version_field_still_guards_afterwards(open_shop, engine):
    shop = open_shop(engine, 5, versions=True)
    shop.settings |= {"mapping.version_field": "held", "sink.tombstones": engine.index_name()}
    shop.go_live()
    shop.broker.publish("product.1", [{"id": 1, "rev": 50}], shop.exchange)
    shop.reindex("run", *itself(shop))
    late = [{"id": 1, "rev": 49}, Message({"id": 2, "rev": 9}, {"op": "delete"})]
    shop.broker.publish("product.1", late, shop.exchange)
    wait_until(lambda: "2" not in shop.documents())
    assert shop.documents()["1"] == {"id": 1, "rev": 50, "held": 50}


@pytest.mark.soak(but=["excludes"])
@pytest.mark.parametrize("source", [{"enabled": False}, {"excludes": ["a"]}, {"includes": ["a"]}],
                         ids=["off", "excludes", "includes"])
def test_an_incomplete_source_is_refused(open_shop, opensearch, source):
    shop, index = open_shop(opensearch, 1), opensearch.index_name()
    opensearch.call("PUT", f"/{index}", {"mappings": {"_source": source}})
    refused = shop.reindex("run", "--no-live", "--from", f"index:{index}", expect=1)
    assert "_source" in refused.stderr and "export" in refused.stderr
    assert not shop.indexes() and shop.status()["state"] == "none"


def test_a_mapping_that_cannot_be_read_is_not_trusted(open_shop, opensearch, http_proxy):
    shop = open_shop(opensearch, 1)
    proxy = http_proxy(opensearch, lambda r: Reply(403, {}) if "flat_settings" in r.path else None)
    other = write_sink(shop.folder, opensearch, proxy.url)
    refused = shop.reindex("run", "--no-live", *itself(shop), "--from-config", other, expect=1)
    assert "view_index_metadata" in refused.stderr and not shop.indexes()


def test_a_live_index_that_cannot_be_refreshed_is_not_read(open_shop, opensearch, http_proxy):
    shop = open_shop(opensearch, 1)
    shop.go_live()
    proxy = http_proxy(opensearch, lambda r: Reply(403, {}) if "_refresh" in r.path else None)
    arguments = [*itself(shop), "--from-config", write_sink(shop.folder, opensearch, proxy.url)]
    assert "cannot be refreshed" in shop.reindex("run", *arguments, expect=1).stderr
    shop.reindex("abort")
    assert shop.reindex("run", "--no-live", *arguments).logs("not refreshed")


@pytest.mark.soak(but=["meilisearch"])
def test_wrong_sources_are_named(open_shop, engine):
    shop = open_shop(engine, 1)
    empty = shop.folder / "empty.conf"
    empty.write_text("")
    for arguments, status, words in [
        (["--from", f"index:{engine.index_name()}"], 1, "does not exist"),
        (["--from", "index:"], 2, "expected a name"),
        (["--from", "index:a*"], 2, "index name"),
        (["--from", "-", "--from-config", empty], 2, "only for --from index:"),
        ([*itself(shop), "--from-config", empty], 2, f"sink.url is not set in {empty}"),
    ]:
        assert words in shop.reindex("run", "--no-live", *arguments, expect=status).stderr
    assert not shop.indexes()


def test_a_scan_amid_deletes_misses_nothing(open_shop, meilisearch, http_proxy):
    """Between pages, documents go from behind, and the last one read moves on ahead."""
    shop, touched = open_shop(meilisearch, 3000), set()
    documents, cuts = f"/indexes/{shop.index}/documents", [1, 100, 700]

    def disturb(request):
        if not is_later_page(request) or not cuts:
            return None
        reply = proxy.forward(request)
        if page := reply.json()["results"]:
            end = reply.json()["offset"] + len(page)
            read = meilisearch.call("GET", f"{documents}?limit={end}")["results"]
            gone = [page[-1]["id"]] + [row["id"] for row in read[:cuts.pop(0)]]
            touched.update(map(str, gone))
            meilisearch.task("POST", f"{documents}/delete-batch", gone[:1])
            shop.store([{"id": f"new-{len(cuts)}"}, page[-1]])
            meilisearch.task("POST", f"{documents}/delete-batch", gone[1:])
        return reply

    proxy = http_proxy(meilisearch, disturb)
    shop.reindex("begin", "--no-live")
    shop.reindex("load", *itself(shop), "--from-config",
                 write_sink(shop.folder, meilisearch, proxy.url))
    copied = meilisearch.documents(shop.status()["new_index"])
    assert not cuts and not shop.rows.keys() - touched - copied.keys()


@pytest.mark.engines
def test_a_lost_scroll_is_begun_again(open_shop, opensearch, http_proxy):
    """As when the destination has been away for longer than a scroll lives."""
    shop, lost = open_shop(opensearch, 5100), []

    def expire(request):
        if is_later_page(request) and not lost:
            lost.append(json.loads(request.body)["scroll_id"])
            opensearch.call("DELETE", "/_search/scroll", {"scroll_id": lost})

    other = write_sink(shop.folder, opensearch, http_proxy(opensearch, expire).url)
    arguments = ["run", "--no-live", *itself(shop), "--from-config", other]
    assert "short of --total" in shop.reindex(*arguments, "--total", "5101", expect=1).stderr
    lost.clear()
    assert shop.reindex(*arguments).logs("scroll was lost")
    assert shop.documents() == shop.rows


@pytest.mark.plain
def test_a_stalled_destination_stops_the_scan(open_shop, opensearch, stalled):
    shop = open_shop(opensearch, 1)
    opensearch.call("PUT", f"/{shop.index}/_mapping", {"dynamic": False})
    for first in range(0, 15_000, 1000):
        shop.store([{"id": id, "stock": 1, "text": "x" * 10_000}
                    for id in range(first, first + 1000)])
    shop.reindex("begin", "--no-live")
    load = shop.start("load", *itself(shop), sink__url=stalled.url)
    wait_until(lambda: stalled.writes)
    records = len(stalled.requests)
    wait_until(lambda: sum(shop.records in r.path for r in stalled.requests[records:]) >= 8)
    assert load.peak_rss() < 75_000_000
    stalled.release()
    assert load.wait() == 0 and opensearch.count(shop.status()["new_index"]) == 15_000


def test_an_index_is_copied_to_meilisearch(open_shop, opensearch, meilisearch):
    assert_copies(open_shop(opensearch), meilisearch)


def test_an_index_is_copied_from_meilisearch(open_shop, opensearch, meilisearch):
    shop = open_shop(meilisearch)
    meilisearch.task("PATCH", f"/indexes/{shop.index}/settings", {"displayedAttributes": ["id"]})
    assert_copies(shop, opensearch)


def test_a_copy_neither_overwrites_a_field_nor_hides_a_bad_id(open_shop, opensearch, meilisearch):
    source, shop = open_shop(opensearch, 1), open_shop(meilisearch, 1)
    arguments = ["run", "--no-live", *itself(source), "--from-config",
                 write_sink(shop.folder, opensearch)]
    opensearch.call("PUT", f"/{source.index}/_doc/a.b", {})
    assert shop.reindex(*arguments, expect=1).logs("message parked", id="a.b")
    shop.reindex("abort")
    opensearch.call("PUT", f"/{source.index}/_doc/7", {"id": "seven"})
    assert '7 has another value in "id"' in shop.reindex(*arguments, expect=1).stderr


@pytest.mark.parametrize("command", ["reindex", "diff"])
def test_each_sink_gets_only_its_own_secrets(open_shop, opensearch, http_proxy, command):
    shop, ours, theirs = open_shop(opensearch, 1), http_proxy(opensearch), http_proxy(opensearch)
    other = write_sink(shop.folder, opensearch, theirs.url, 'headers = { X-Old = "${OLD}"; }; ')
    words = ["run", "--no-live", *itself(shop)] if command == "reindex" else [shop.index] * 2
    process = shop.bulkhop.run(
        command, *words, "--from-config", other,
        settings={**shop.settings, "sink.url": ours.url, "sink.headers.X-New": "new-secret"},
        env={"OLD": "old-secret", "BULKHOP_SINK_API_KEY": "new-secret",
             "BULKHOP_SINK_URL": ours.url})
    for proxy, own, foreign in (ours, "new", "old"), (theirs, "old", "new"):
        heard = "".join(str(request.headers) for request in proxy.requests)
        assert f"{own}-secret" in heard and f"{foreign}-secret" not in heard
    assert not re.search("(old|new)-secret", process.stderr + process.stdout)


@pytest.mark.soak
def test_every_deployment_can_rebuild_if_changed(open_shop, engine):
    """The first only creates the index, the second has an edit, and the third nothing new."""
    def deploy(field):
        path.write_text(json.dumps(
            {"filterableAttributes": [field]} if engine.name == "meilisearch" else
            {"mappings": {"properties": {"id": {"type": "keyword"}, field: {"type": "integer"}}}}))
        report = shop.reindex("run", "--if-changed", *itself(shop), "--json").stdout
        return json.loads(report)["rebuilt"]

    shop = open_shop(engine)
    shop.index, path = engine.index_name(), shop.folder / "definition.json"
    shop.settings |= {"mapping.index": shop.index, "mapping.definition": str(path)}
    assert not deploy("stock")
    shop.go_live()
    shop.broker.publish("product.all", list(shop.rows.values()), shop.exchange)
    shop.await_rows()
    with shop.busy():
        assert deploy("rev") and not deploy("rev")
    shop.await_rows()
