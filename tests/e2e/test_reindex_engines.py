"""Rebuilds and comparisons on other kinds of index, and on engines that only a proxy can play."""

import json
from dataclasses import replace

import pytest

from support.http_proxy import Reply

MASKED = "sk-XXXXXXXXX..."
EMBEDDERS = {"main": {"source": "openAi", "model": "small", "apiKey": MASKED}}


def refusal(status, kind, reason):
    return Reply(status, {"error": {"type": kind, "reason": reason}, "status": status})


@pytest.mark.engines
def test_the_first_rebuild_of_a_concrete_index_can_be_rolled_back(open_shop, opensearch):
    shop = open_shop(opensearch, concrete=True)
    shop.store([{"id": "drifted"}])
    shop.go_live()
    shop.reindex("run", "--from", shop.export(), "--replace-index")
    shop.await_rows()
    shop.assert_tidy()
    shop.reindex("rollback")
    assert shop.documents().keys() - shop.rows.keys() == {"drifted"}
    settings = opensearch.call("GET", f"/{shop.index}/_settings?flat_settings=true")
    assert [s["settings"]["index.number_of_replicas"] for s in settings.values()] == ["0"]
    shop.rows["drifted"] = {"id": "drifted"}
    shop.await_rows()


@pytest.mark.soak(but=["_clone"])
@pytest.mark.parametrize("call", ["_clone", "_block"])
def test_a_clone_that_is_refused_leaves_no_rollback(open_shop, opensearch, http_proxy, call):
    shop, denied = open_shop(opensearch, concrete=True), refusal(403, "security_exception", "no")
    proxy = http_proxy(opensearch, lambda request: denied if call in request.path else None)
    process = shop.reindex("run", "--from", shop.export(), "--replace-index", "--no-live",
                           sink__url=proxy.url)
    assert process.logs("no rollback") and shop.status()["kept"] == []
    shop.assert_tidy()


def test_abort_takes_the_clone_of_a_failed_swap_away(open_shop, opensearch, http_proxy):
    shop, denied = open_shop(opensearch, concrete=True), refusal(403, "security_exception", "no")
    proxy = http_proxy(opensearch, lambda request: denied if request.path == "/_aliases" else None)
    shop.reindex("run", "--from", shop.export(), "--replace-index", "--no-live", expect=1,
                 sink__url=proxy.url)
    assert len(shop.indexes()) == 2
    shop.reindex("abort")
    assert shop.indexes() == set() and shop.documents() == shop.rows
    shop.assert_tidy()


@pytest.fixture
def routed(open_shop, opensearch):
    """A shop whose alias has a routing, on an index of several shards."""
    shop = open_shop(opensearch)
    opensearch.call("DELETE", f"/{next(iter(opensearch.call('GET', f'/{shop.index}')))}")
    shop.behind = opensearch.index_name()
    opensearch.call("PUT", f"/{shop.behind}", {
        "settings": {"number_of_shards": 4, "number_of_replicas": 0},
        "mappings": {"properties": {"id": {"type": "keyword"}}},
        "aliases": {shop.index: {"routing": "shop-1"}},
    })
    shop.store(list(shop.rows.values()))
    return shop


def test_the_routing_of_an_alias_is_applied(routed, opensearch):
    routed.go_live()
    routed.reindex("begin")
    routed.reindex("load", "--from", routed.export())
    routed.change(50)
    routed.reindex("finish")
    routed.change(50)
    routed.await_rows()
    assert opensearch.count(routed.status()["new_index"]) == len(routed.rows)


def test_an_index_that_other_routings_share_is_refused(routed, opensearch):
    opensearch.call("PUT", f"/{routed.behind}/_alias/{opensearch.index_name()}", {"routing": "2"})
    assert "other routings" in routed.reindex("begin", "--no-live", expect=1).stderr
    assert routed.indexes() == set()


def before_2_12(request):
    if request.path == "/_aliases" and b"must_exist" in request.body:
        return Reply(400, {"error": {
            "type": "x_content_parse_exception",
            "reason": "[1:60] [aliases] failed to parse field [actions]",
            "caused_by": {"reason": "[1:60] [alias_action] failed to parse field [remove]",
                          "caused_by": {"reason": "[1:47] [remove] unknown field [must_exist]"}},
        }})


def serverless(request):
    if any(api in request.path for api in ("/_flush", "/_recovery", "/_search_shards")):
        return refusal(410, "api_not_available_exception", "not available in serverless mode")
    words = (b"number_of_shards", b"number_of_replicas", b"auto_expand", b"translog")
    if request.method == "PUT" and b"_doc" not in request.path.encode() and \
            any(word in request.body for word in words):
        return refusal(400, "illegal_argument_exception", "not available in serverless mode")


def zone_balanced(request):
    words = (b'"0-1"', b'number_of_replicas":"0"', b'"-1"')
    if request.method == "PUT" and any(word in request.body for word in words):
        return refusal(400, "illegal_argument_exception", "expected total copies to be a multiple")


@pytest.mark.parametrize("flavour", [before_2_12, serverless, zone_balanced])
def test_a_rebuild_does_without_what_the_engine_refuses(open_shop, opensearch, http_proxy, flavour):
    shop, refused = open_shop(opensearch), []

    def hook(request):
        refused.append(flavour(request))
        return refused[-1]

    proxy = http_proxy(opensearch, hook)
    shop.store([{"id": "drifted"}])
    (definition := shop.folder / "definition.json").write_text('{"settings": {}}')
    shop.reindex("run", "--from", shop.export(), "--no-live", "--async-translog",
                 "--definition", definition, sink__url=proxy.url)
    assert any(refused) and shop.documents() == shop.rows
    settings = json.dumps(opensearch.call("GET", f"/{shop.index}/_settings"))
    assert "refresh_interval" not in settings and "async" not in settings


@pytest.mark.parametrize("key", [None, MASKED, "sk-secret"])
def test_the_masked_key_of_an_embedder_is_never_copied(open_shop, meilisearch, http_proxy, key):
    shop, patched = open_shop(meilisearch), []

    def hook(request):
        if request.path.endswith("/settings") and request.method == "GET":
            return Reply(200, {**proxy.forward(request).json(), "embedders": EMBEDDERS})
        if request.path.endswith("/settings"):
            settings = json.loads(request.body)
            patched.append(settings.pop("embedders"))
            del request.headers["Content-Length"]
            return proxy.forward(replace(request, raw_body=json.dumps(settings).encode()))

    proxy, definition = http_proxy(meilisearch, hook), shop.folder / "definition.json"
    definition.write_text(json.dumps({"embedders": {"main": {"apiKey": key}}} if key else {}))
    good = key == "sk-secret"
    process = shop.reindex("begin", "--no-live", "--definition", definition, expect=int(not good),
                           sink__url=proxy.url)
    assert ("apiKey of the embedder" in process.stderr) != good and "sk-" not in process.stderr
    assert patched[:1] == ([{"main": {**EMBEDDERS["main"], "apiKey": key}}] if good else [])


def test_vectors_that_meilisearch_hides_are_compared(bulkhop, meilisearch, http_proxy):
    a, b = meilisearch.create_index(), meilisearch.create_index()
    for index, vector in ((a, [1, 2]), (b, [1, 3])):
        meilisearch.task("POST", f"/indexes/{index}/documents", [{"id": 1, "v": vector}])

    def hook(request):
        path = request.path.replace("retrieveVectors=true", "")
        reply = proxy.forward(replace(request, path=path.rstrip("?&"))).json()
        for document in reply.get("results", [reply]) if path == request.path else []:
            document.pop("v", None)
        return Reply(200, reply)

    proxy = http_proxy(meilisearch, hook)
    settings = {"sink.engine": "meilisearch", "sink.url": proxy.url}
    assert "1  (v)" in bulkhop.run("diff", a, b, settings=settings, expect=1).stdout


def test_vectors_that_elasticsearch_hides_are_compared(bulkhop, opensearch, http_proxy):
    a, b = opensearch.create_index(), opensearch.create_index()
    for index, vector in ((a, [1, 2]), (b, [1, 3])):
        opensearch.call("PUT", f"/{index}/_doc/1", {"id": 1, "v": vector})

    def hook(request):
        if "/_search?" in request.path:
            body = json.loads(request.body)
            asks = body.get("_source") == {"exclude_vectors": False}
            body["_source"] = True if asks else {"excludes": ["v"]}
            del request.headers["Content-Length"]
            return proxy.forward(replace(request, raw_body=json.dumps(body).encode()))

    settings = {"sink.url": (proxy := http_proxy(opensearch, hook)).url}
    assert "1  (v)" in bulkhop.run("diff", a, b, settings=settings, expect=1).stdout


def test_diff_warns_of_fields_that_a_mapping_hides(bulkhop, opensearch):
    a, b = opensearch.create_index(), opensearch.index_name()
    opensearch.call("PUT", f"/{b}", {"mappings": {"_source": {"excludes": ["v"]}}})
    process = bulkhop.run("diff", a, b, settings={"sink.url": opensearch.url})
    assert [line["index"] for line in process.logs("out of _source")] == [b]
