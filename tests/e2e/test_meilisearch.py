"""What is peculiar to Meilisearch. A proxy plays the releases that are newer than the local one."""

import json

import pytest

from support.broker import Message
from support.http_proxy import Reply
from support.route import ids, numbered
from support.trial import by_id, deletion

BY_NAME = """({ when = "{header.ban}"; is = ["yes"]; op = "delete";
               where = ({ field = "name"; value = "{/name}"; }); })"""
VERSIONED = {"mapping.version": "{/rev}", "mapping.version_field": "rev"}
ROUTES = ["fetch", "delete", "delete-batch"]
AWAY = {"remoteErrors": {"b": {"code": "remote_timeout", "message": "it is away"}}}


def ban(name):
    return Message({"name": name}, {"ban": "yes"})


def test_a_where_matches_values_that_the_engine_normalises(route_to, meilisearch):
    """It decomposes them and cuts them short, or trims them to nothing."""
    names = ["한" * 64, "한" * 44, "\ufdfa" * 15, "㌀" * 40, "ǖ" * 100, "a" * 400, "\u3000\u00a0"]
    others = [{"id": f"other-{n}", "name": name + "한"} for n, name in enumerate(names)]
    route = route_to(meilisearch)
    meilisearch.make_matchable(route.index, "name")
    banned = [{"id": n, "name": name} for n, name in enumerate(names)]
    meilisearch.store(route.index, banned + others)
    route.publish(map(ban, names))
    assert route.run(mapping__rules=BY_NAME) == []
    assert route.documents() == by_id(others)


def test_a_where_matches_numbers_that_the_engine_spells_otherwise(route_to, meilisearch):
    """It keeps 1.25E7 as 12500000.0, and 0.00000001 as 1e-8."""
    def bodies(names):
        return [b'{"id": %d, "name": %s}' % (id, name.encode()) for id, name in enumerate(names)]

    stored = ["1.25E7", "100", "0.00000001", "1.5e-3", "10000000000000000000000.0", '"7"']
    asked = ["1.25E7", "1e2", "0.00000001", "1.5e-3", "10000000000000000000000.0", "7.0"]
    route, other = route_to(meilisearch), {"id": "other", "name": 1.5e-4}
    meilisearch.make_matchable(route.index, "name")
    route.publish([*bodies(stored), other, *(Message(at, {"ban": "yes"}) for at in bodies(asked))])
    assert route.run(mapping__rules=BY_NAME) == []
    assert route.documents() == by_id([other])


def test_ids_that_are_also_routes_are_looked_up(route_to, meilisearch):
    route = route_to(meilisearch)
    route.settings |= {**VERSIONED, "sink.tombstones": meilisearch.index_name()}
    meilisearch.store(route.index, [*numbered(3), *({"id": id, "rev": 5} for id in ROUTES[1:])])
    route.publish([{"id": "fetch", "rev": 4}, {"id": "delete", "rev": 4},
                   deletion("delete-batch", rev=6)])
    assert route.finish(route.start_draining(), 20) == []
    assert route.documents() == by_id([*numbered(3), {"id": "fetch", "rev": 4},
                                       {"id": "delete", "rev": 5}])


def test_an_index_whose_name_is_also_a_route_has_a_record(bulkhop, meilisearch):
    records = meilisearch.index_name()
    settings = {"sink.engine": "meilisearch", "sink.url": meilisearch.url, "mapping.index": "fetch",
                "reindex.records": records}
    status = bulkhop.run("reindex", "status", "--json", settings=settings)
    assert json.loads(status.stdout)["state"] == "none"
    meilisearch.task("POST", f"/indexes/{records}/documents?primaryKey=index",
                     [{"index": "other"}, {"index": "fetch", "format": 99}])
    assert "format" in bulkhop.run("reindex", "status", settings=settings, expect=1).stderr


def lose_a_shard(request):
    """A hook. The shard had every document."""
    if "/documents" in request.path and not request.is_write:
        if request.path.endswith("/fetch") or "/documents?" in request.path:
            return Reply(200, {"results": [], "offset": 0, "limit": 20, "total": 0, **AWAY})
        return Reply(404, {"code": "document_not_found", "message": "not found"})


@pytest.mark.parametrize("reader", ["lookup", "where"])
def test_a_shard_that_is_away_is_an_outage(route_to, meilisearch, http_proxy, reader):
    route, proxy = route_to(meilisearch), http_proxy(meilisearch, lose_a_shard)
    stored = {"id": 1, "rev": 5, "name": "a"}
    meilisearch.make_matchable(route.index, "name")
    meilisearch.store(route.index, [stored])
    route.settings |= ({"mapping.rules": BY_NAME} if reader == "where"
                       else {**VERSIONED, "sink.tombstones": meilisearch.index_name()})
    route.publish([ban("a") if reader == "where" else {"id": 1, "rev": 4}])
    process = route.start_draining(sink__url=proxy.url)
    assert "remote_timeout" in process.wait_for_log("retrying")["error"]
    proxy.hook = None
    assert route.finish(process) == []
    assert route.documents() == ({} if reader == "where" else by_id([stored]))


def test_a_scan_fails_while_a_shard_is_away(bulkhop, meilisearch, http_proxy):
    index, proxy = meilisearch.create_index(), http_proxy(meilisearch, lose_a_shard)
    settings = {"sink.engine": "meilisearch", "sink.url": proxy.url}
    assert "it is away" in bulkhop.run("diff", index, index, settings=settings, expect=1).stderr


def test_a_text_that_the_embedder_refuses_is_parked_alone(route_to, meilisearch, http_proxy):
    task = {"uid": 2**31, "taskUid": 2**31, "enqueuedAt": "2026-01-01T00:00:00Z"}
    words = ("Index `i`: While embedding documents for embedder `e`: user error: sent a bad request"
             " to embedding server\n  - server replied with `the input is too long`")

    def hook(request):
        if request.is_write and b"long" in request.body:
            return Reply(202, task)
        if request.path == f"/tasks/{task['uid']}":
            error = {"code": "vector_embedding_error", "message": words}
            return Reply(200, {**task, "status": "failed", "error": error})

    route, proxy = route_to(meilisearch), http_proxy(meilisearch, hook)
    route.publish([{"id": 0}, {"id": "long"}, {"id": 1}])
    assert ids(route.finish(route.start_draining(sink__url=proxy.url), 30)) == ["long"]
    assert route.documents() == by_id(numbered(2))


OLD = ["words", "typo", "proximity", "attribute", "sort", "exactness"]
NEW = ["words", "typo", "proximity", "attributeRank", "sort", "wordPosition", "exactness"]


def test_either_default_ranking_is_no_difference(route_to, meilisearch, http_proxy, tmp_path):
    def differs(declared, live):
        def hook(request):
            if request.method == "GET" and request.path.endswith(f"{route.index}/settings"):
                return Reply(200, {"rankingRules": live})
            if request.method == "PATCH":  # The local release would refuse the new rules.
                request.raw_body = b"{}".ljust(len(request.raw_body))

        proxy.hook = hook
        definition.write_text(json.dumps({"rankingRules": declared}))
        process = route.command("check", sink__url=proxy.url, mapping__definition=definition)
        return "rankingRules" in process.stdout

    route, proxy, definition = route_to(meilisearch), http_proxy(meilisearch), tmp_path / "d.json"
    assert not differs(None, NEW) and not differs(None, OLD) and not differs(NEW, NEW)
    assert differs(NEW, OLD) and differs(OLD, NEW) and differs(None, OLD[1:])
