"""An ingest pipeline sees the whole of an updated document."""

from collections.abc import Callable
from typing import Any

import pytest
from support.broker import Message
from support.draining import reasons
from support.engines import Document, OpenSearch
from support.http_proxy import Reply, Request
from support.route import Route
from support.trial import Trial, by_id, deletion

DERIVE = [{"set": {"field": "sort", "value": "{{title}}/{{org.name}}"}}]
VERSIONS = {
    "none": {},
    "engine": {"mapping.version": "{/rev}"},
    "field": {"mapping.version": "{/rev}", "mapping.version_field": "rev"},
}
RENAMES = """({ when = "{header.event}"; op = "update"; version = "";
               where = ({ field = "org.id"; value = "{/org/id}"; }); })"""
NO_RIGHT = {"status": 403, "error": {"type": "security_exception", "reason": "no permissions"}}


def whole(id: int, title: str = "old", name: str = "A", rev: int = 1) -> Document:
    return {"id": id, "rev": rev, "title": title, "org": {"id": "a", "name": name}}


def update(id: int, rev: int = 2, **fields: Any) -> Message:
    return Message({"id": id, "rev": rev, **fields}, {"op": "update"})


def derived(*documents: Document) -> dict[str, Document]:
    return by_id({**one, "sort": f"{one['title']}/{one['org']['name']}"} for one in documents)


def attach(route: Route, way: str, processors: list[Document] = DERIVE) -> None:
    route.engine.put_pipeline(route.index, processors)
    if way == "named":
        route.settings["mapping.pipeline"] = route.index
    else:
        route.engine.call("PUT", f"/{route.index}/_settings", {f"{way}_pipeline": route.index})


def forbid(part: str) -> Callable[[Request], Reply | None]:
    return lambda request: Reply(403, NO_RIGHT) if part in request.path else None


@pytest.fixture
def route(route_to: Callable[[OpenSearch], Trial], opensearch: OpenSearch) -> Trial:
    route = route_to(opensearch)
    route.settings["sink.tombstones"] = opensearch.index_name()
    opensearch.make_matchable(route.index, "org.id")
    return route


@pytest.mark.soak(but=["default-none-100", "final-none-1", "named-engine-100", "default-field-1"])
@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize("versions", VERSIONS)
@pytest.mark.parametrize("way", ["default", "final", "named"])
def test_derived_fields_are_as_a_whole_write_leaves_them(route, way, versions, batch):
    attach(route, way)
    route.settings |= {**VERSIONS[versions], "batch.max_messages": batch, "mapping.rules": RENAMES}
    route.publish([
        whole(1), whole(2), whole(3), whole(4), update(1, title="new"), update(2, title="new"),
        update(2, 3, org={"name": "B"}), update(3, title="lost"), whole(3, "last", rev=3),
        deletion(4, rev=2), update(4, 3, title="made", org=whole(4)["org"]),
    ])
    assert route.run() == []
    wanted = [whole(1, "new", rev=2), whole(2, "new", "B", 3), whole(3, "last", rev=3),
              whole(4, "made", rev=3)]
    assert route.documents() == derived(*wanted)

    org = {"org": {"id": "a", "name": "C"}}
    route.publish([Message(org, {"event": "renamed"})])
    assert route.run() == []
    assert route.documents() == derived(*(document | org for document in wanted))


def test_a_pipeline_counts_as_soon_as_it_is_set(route, http_proxy):
    proxy = http_proxy(route.engine)
    process = route.start(sink__url=proxy.url)
    route.publish([whole(1), update(1, title="plain")])
    route.await_documents([whole(1, "plain", rev=2)])
    assert not [request for request in proxy.requests if "_mget" in request.path]
    attach(route, "default")
    route.publish([update(1, title="new")])
    route.await_documents(derived(whole(1, "new", rev=2)).values())
    assert route.stop(process) == []


def test_a_template_gives_a_new_index_its_pipeline(route, opensearch):
    route.index = name = opensearch.index_name()
    opensearch.put_pipeline(name, DERIVE)
    opensearch.put_template(name, {"template": {"settings": {"default_pipeline": name}}})
    route.publish([whole(1), update(1, title="new")])
    assert route.run() == []
    assert route.documents() == derived(whole(1, "new", rev=2))


def test_an_alias_of_several_indexes_updates_in_its_write_index(route, opensearch):
    attach(route, "default")
    alias, older = opensearch.index_name(), opensearch.create_index()
    opensearch.call("PUT", f"/{older}/_alias/{alias}")
    opensearch.call("PUT", f"/{route.index}/_alias/{alias}",
                    {"is_write_index": True, "routing": "r"})
    route.publish([whole(1), update(1, title="new")])
    assert route.run(mapping__index=alias) == []
    assert route.documents() == derived(whole(1, "new", rev=2))
    assert opensearch.call("GET", f"/{route.index}/_doc/1?routing=r")["_routing"] == "r"


@pytest.mark.soak(but=["default-none", "default-field"])
@pytest.mark.parametrize("versions", ["none", "field"])
@pytest.mark.parametrize("way", ["default", "named"])
def test_a_rule_can_say_that_its_updates_need_none(route, http_proxy, way, versions):
    attach(route, way)
    proxy = http_proxy(route.engine, forbid("_mget") if versions == "none" else None)
    route.settings |= VERSIONS[versions]
    route.publish([whole(1), update(1, title="new"), update(2, title="made")])
    rules = '({ when = "{header.op}"; is = ["update"]; pipeline = "_none"; })'
    assert route.run(sink__url=proxy.url, mapping__rules=rules) == []
    assert route.documents() == by_id([{**whole(1, "new", rev=2), "sort": "old/A"},
                                       update(2, title="made").body])


def test_none_keeps_a_final_pipeline_off_the_fragment(route):
    attach(route, "final")
    route.publish([whole(1), update(1, title="new")])
    assert route.run(mapping__pipeline="_none") == []
    assert route.documents()["1"]["sort"] == "old/A"


def test_a_pipeline_that_refuses_one_update_spares_the_others(route):
    attach(route, "default", [{"fail": {"if": "ctx.title == 'bad'", "message": "no"}}, *DERIVE])
    route.publish([whole(1), whole(2), update(1, title="bad"), update(2, title="new"),
                   update(1, 3, org={"name": "B"}), update(2, 3, org={"name": "B"})])
    assert reasons(route.run(failure__retry_for="2s")) == ["refused"]
    assert route.documents() == derived(whole(1, "old", "B", 3), whole(2, "new", "B", 3))


@pytest.mark.soak(but=["_routing"])
@pytest.mark.parametrize("field", ["_index", "_id", "_routing"])
def test_an_update_of_a_document_that_a_pipeline_moves_is_parked(route, opensearch, field):
    """The routings "1" and "2" lead to different shards of three."""
    route.index, other = opensearch.index_name(), opensearch.create_index()
    opensearch.call("PUT", f"/{route.index}", {"settings": {"number_of_shards": 3}})
    attach(route, "default",
           [{"set": {"field": field, "value": other if field == "_index" else "2"}}])
    route.publish([whole(1), update(1, title="new")])
    (parked,) = route.run(failure__retry_for="1s")
    assert "an ingest pipeline" in parked.headers["bulkhop-error"]
    held = opensearch.documents(other if field == "_index" else route.index)
    assert list(held.values()) == [whole(1)]


@pytest.mark.engines
@pytest.mark.parametrize("forbidden", ["_mget", "_settings"])
def test_an_index_without_a_pipeline_needs_no_new_right(route, opensearch, http_proxy, forbidden):
    route.index, proxy = opensearch.index_name(), http_proxy(opensearch, forbid(forbidden))
    route.publish([whole(1), update(1, title="new")])
    process = route.start_draining(sink__url=proxy.url)
    assert route.finish(process) == [] and not process.logs(level="warn")
    assert route.documents() == by_id([whole(1, "new", rev=2)])


def test_check_names_what_cannot_run_twice_and_the_missing_right(
    bulkhop, broker, opensearch, http_proxy
):
    def findings(expect: int = 0, **settings: Any) -> str:
        lines = route.command("check", expect=expect, **settings).stdout.splitlines()
        return "\n".join(line for line in lines if "pipeline" in line)

    route, inner = Route(bulkhop, broker, opensearch, None), opensearch.index_name()
    opensearch.put_pipeline(inner, [{"split": {"field": "words", "separator": " "}}])
    attach(route, "default", [
        {"append": {"field": "tags", "value": "x"}}, {"pipeline": {"name": inner}}, *DERIVE,
        {"append": {"field": "once", "value": "x", "allow_duplicates": False}},
        {"split": {"field": "text", "separator": " ", "target_field": "parts"}},
    ])
    assert "cannot run twice: append of tags, split of words;" in findings()
    assert findings(mapping__op="index") == findings(mapping__pipeline="_none") == ""
    proxy = http_proxy(opensearch, forbid(f"{route.index}/_doc/"))
    assert "needs the read right" in findings(1, sink__url=proxy.url, mapping__op="update")
