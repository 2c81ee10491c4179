"""A `where` update through an array of objects changes only the matching elements."""

from collections.abc import Callable
from typing import Any

import pytest
from support.broker import Message
from support.draining import reasons
from support.engines import Document, Engine
from support.http_proxy import DROP, Reply, Request
from support.trial import Trial, by_id
from support.verifying import Audit, found
from support.waiting import wait_until


def rules(*fields: str) -> str:
    where = ", ".join(f'{{ field = "orgs.{field}"; value = "{{/orgs/{field.split(".")[0]}}}"; }}'
                      for field in fields)
    return f"""(
        {{ when = "{{header.event}}"; is = ["renamed"]; op = "update"; where = ({where}); }},
        {{ when = "{{header.event}}"; is = ["closed"]; op = "update"; element = "remove";
           where = ({where}); }},
        {{ when = "{{header.event}}"; is = ["banned"]; op = "delete"; where = ({where}); }})"""


def article(id: int | str, orgs: str, **fields: Any) -> Document:
    listed = [{"id": org, "name": "old", "place": place} for place, org in enumerate(orgs)]
    return {"id": id, "orgs": listed, **fields}


def event(name: str, org: str, /, **fields: Any) -> Message:
    return Message({"orgs": {"id": org, **fields}}, {"event": name})


def one_at_a_time(documents: list[Document], messages: list[Any]) -> dict[str, Document]:
    held = by_id(documents)
    for message in messages:
        if not isinstance(message, Message):
            held[str(message["id"])] = message
            continue
        change, keeps = message.body["orgs"], message.headers["event"] == "renamed"
        held = {id: {**document, "orgs": [org | change if org["id"] == change["id"] else org
                                          for org in document["orgs"]
                                          if keeps or org["id"] != change["id"]]}
                for id, document in held.items()}
    return held


def define(engine: Engine, index: str, kind: str = "object", **id: Any) -> None:
    if engine.name == "meilisearch":
        engine.make_matchable(index, "orgs.id")
        return
    fields = {"id": {"type": "keyword", **id}, "place": {"type": "long"}}
    engine.call("PUT", f"/{index}/_mapping",
                {"properties": {"orgs": {"type": kind, "properties": fields}}})


@pytest.fixture(params=["opensearch-object", "opensearch-nested", "meilisearch-object"])
def kind(request: pytest.FixtureRequest) -> tuple[Engine, str]:
    name, mapped_as = request.param.split("-")
    return request.getfixturevalue(name), mapped_as


@pytest.fixture
def library(route_to: Callable[[Engine], Trial]) -> Callable[..., Trial]:
    def make(engine: Engine, kind: str, articles: list[Document], **id: Any) -> Trial:
        route = route_to(engine)
        route.settings["mapping.rules"] = rules("id")
        define(engine, route.index, kind, **id)
        if articles:
            engine.store(route.index, articles, refresh=False)
        return route

    return make


ARTICLES = [article(id, orgs, stock=0) for id, orgs in enumerate("a ab bac bc cbb".split() * 6)]
DAY = [
    article(0, "ba", stock=1), article("new", "ca", stock=1), event("renamed", "a", name="new"),
    article(1, "abc", stock=2), event("closed", "b"), article(2, "b", stock=3),
    event("renamed", "c", name="newer"), event("closed", "nobody"),
]


@pytest.mark.engines
def test_a_rename_and_a_removal_amid_writes(library, kind):
    route = library(*kind, ARTICLES)
    route.publish(DAY)
    assert route.run() == []
    assert route.documents() == one_at_a_time(ARTICLES, DAY)


@pytest.mark.parametrize("change", ["renamed", "closed"])
@pytest.mark.soak(but=["opensearch-object-closed"])
def test_a_replay_after_a_crash_changes_nothing_more(library, kind, http_proxy, change):
    def stall_the_second(request: Request) -> Reply | None:
        if request.is_write and len(proxy.changes) == 2:
            proxy.forward(request)
            landed.append(request)
            proxy.stall()
        return None

    route, proxy, landed = library(*kind, ARTICLES), http_proxy(kind[0], stall_the_second), []
    messages = [event(change, "b", name="new"), article(0, "ab")]
    route.publish(messages)
    process = route.start(sink__url=proxy.url, batch__max_messages=5, batch__in_flight=1)
    wait_until(lambda: landed, what="the second page")
    process.kill()
    route.await_depth(2)
    assert route.documents() not in (by_id(ARTICLES), one_at_a_time(ARTICLES, messages[:1]))
    assert route.run() == []
    assert route.documents() == one_at_a_time(ARTICLES, messages)


def test_a_write_that_comes_between_is_kept_and_a_lost_reply_costs_nothing(
    library, opensearch, http_proxy
):
    def interfere(request: Request) -> Reply | None:
        if request.is_write and len(proxy.writes) == 1:
            opensearch.store(route.index, [article(1, "cabA")])
        if request.is_write and len(proxy.writes) == 2:
            proxy.forward(request)
            return DROP
        return None

    route = library(opensearch, "object", [article(1, "ab")])
    proxy = http_proxy(opensearch, interfere)
    route.publish([event("closed", "a")])
    assert route.run(sink__url=proxy.url) == []
    assert route.documents() == one_at_a_time([article(1, "cabA")], [event("closed", "a")])
    assert opensearch.call("GET", f"/{route.index}/_doc/1")["_version"] == 3


@pytest.mark.soak(but=["opensearch-nested"])
def test_a_rebuild_catches_up_with_a_rename_and_a_removal(open_shop, kind, http_proxy):
    def stall_the_load(request: Request) -> None:
        if request.is_write and b'"stock"' in request.body:
            loading.append(True)
            proxy.stall()

    shop, proxy, loading = open_shop(kind[0], 1), http_proxy(kind[0], stall_the_load), []
    shop.settings["mapping.rules"] = rules("id")
    define(shop.engine, shop.index, kind[1])
    shop.store(ARTICLES)
    shop.rows = by_id(ARTICLES)
    shop.go_live()
    rebuild = shop.start("run", "--from", shop.export(), sink__url=proxy.url)
    wait_until(lambda: loading or rebuild.status is not None, what="the load")
    shop.broker.publish("product.changed", DAY, shop.exchange)
    proxy.release()
    assert rebuild.wait(120) == 0
    shop.rows = one_at_a_time(ARTICLES, DAY)
    shop.await_rows()
    assert shop.broker.depth(f"{shop.queue}.dead") == 0


@pytest.mark.soak(but=["opensearch-object"])
def test_a_repair_undoes_no_live_rename_or_removal(open_shop, kind):
    def change() -> None:
        shop.broker.publish("product.changed", messages, shop.exchange)
        wait_until(lambda: shop.documents()["3"] == wanted["3"], what="the changes")

    shop = open_shop(kind[0], 1)
    messages = [event("renamed", "a", name="new"), event("closed", "b")]
    articles = [*ARTICLES, article("drifted", "c")]
    wanted = one_at_a_time(articles, messages)
    shop.settings["mapping.rules"] = rules("id")
    define(shop.engine, shop.index, kind[1])
    shop.store([*ARTICLES, article("drifted", "cc")])
    shop.rows = by_id(articles)
    shop.go_live()
    assert found(Audit(shop).run("--repair", then=change))["changed"] == {"drifted"}
    assert shop.documents() == wanted


@pytest.mark.soak(but=["opensearch-nested"])
def test_an_older_copy_brings_no_element_back(library, kind):
    """The copy is of an article that the index lacks, so only the `where` itself can show that."""
    route = library(*kind, [article(1, "ab")])
    route.settings["sink.journal"] = route.engine.index_name()
    route.publish([event("closed", "a")])
    assert route.run() == []
    as_of = {"bulkhop-as-of": "2026-01-01T00:00:00Z"}
    route.publish([Message(copy, as_of) for copy in (article(2, "ba"), article(3, "b"))])
    assert route.run() == []
    assert route.documents() == one_at_a_time([article(1, "ab"), article(3, "b")],
                                              [event("closed", "a")])


def test_every_other_byte_stays(library, opensearch):
    route = library(opensearch, "object", [])
    text = '{ "z" : 1.50, "orgs": [ {"id": "b", "n": 1E2}, %s{"id":"a","name":"%s"} ], "\\u00e9":1}'
    opensearch.request("PUT", f"/{route.index}/_doc/1", data=text % ('{"id": "c"}, ', "old"),
                       headers={"Content-Type": "application/json"})
    route.publish([event("renamed", "a", name="new"), event("closed", "c")])
    assert route.run() == []
    assert opensearch.request("GET", f"/{route.index}/_source/1").text == text % ("", "new")


@pytest.mark.soak(but=["meilisearch-object"])
def test_a_whole_array_replaces_and_an_object_stays_one(library, kind):
    single = {"id": 2, "stock": 1, "orgs": {"id": "c", "name": "old"}}
    route = library(*kind, [article(1, "ab"), single, article(3, "cb")])
    route.publish([event("renamed", "c", name="new")])
    assert route.run() == []
    route.publish([{"orgs": [{"id": "x"}]}])
    of_a = '({ field = "orgs.id"; value = "a"; })'
    assert route.run(mapping__op="update", mapping__where=of_a) == []
    assert route.documents() == {
        "1": {"id": 1, "orgs": [{"id": "x"}]}, "2": {**single, "orgs": {"id": "c", "name": "new"}},
        **one_at_a_time([article(3, "cb")], [event("renamed", "c", name="new")])}


@pytest.mark.engines
def test_nested_fields_match_in_one_element(library, opensearch):
    route = library(opensearch, "nested", [article(1, "ab"), article(2, "ba"), article(3, "aa")])
    route.settings["mapping.rules"] = rules("id", "place")
    route.publish([event("closed", "a", place=0), event("banned", "b", place=0)])
    assert "FAIL" not in route.command("check").stdout
    assert route.run() == []
    assert {id: [org["id"] for org in document["orgs"]]
            for id, document in route.documents().items()} == {"1": ["b"], "3": ["a"]}


def test_a_subfield_of_the_dynamic_mapping_finds_elements(route_to, opensearch):
    route, messages = route_to(opensearch), [event("renamed", "a", name="new")]
    route.publish([*ARTICLES, *messages])
    assert route.run(mapping__rules=rules("id.keyword")) == []
    assert route.documents() == one_at_a_time(ARTICLES, messages)


def test_a_normalizer_never_leaves_a_rename_undone_in_silence(route_to, opensearch):
    route = route_to(opensearch)
    route.index = opensearch.index_name()
    plain = {"plain": {"type": "custom", "filter": ["lowercase", "asciifolding"]}}
    opensearch.call("PUT", f"/{route.index}", {"settings": {"analysis": {"normalizer": plain}}})
    define(opensearch, route.index, normalizer="plain")
    route.publish([article(1, "Aé"), event("closed", "a"), event("closed", "e")])
    assert reasons(route.run(mapping__rules=rules("id"))) == ["refused"]
    assert route.documents() == one_at_a_time([article(1, "Aé")], [event("closed", "A")])


def test_a_plain_where_reads_no_document(library, opensearch, http_proxy):
    route = library(opensearch, "object", [{"id": 1, "orgs": {"id": "a", "tags": [{}]}}])
    proxy = http_proxy(opensearch)
    route.publish([event("renamed", "a", name="new")])
    assert route.run(sink__url=proxy.url) == []
    assert route.documents()["1"]["orgs"] == {"id": "a", "tags": [{}], "name": "new"}
    assert not [request for request in proxy.requests if "_mget" in request.path]
