"""A write is skipped if, and only if, its document is stored already."""

import json
import time
from collections.abc import Iterable
from typing import Any

import pytest

from support.broker import Message
from support.engines import Document
from support.http_proxy import Reply
from support.journal import SKEW, entries, own_journal
from support.trial import Trial, by_id, deletion
from support.verifying import Audit, found
from support.waiting import wait_until

MANY = 40  # From 32 on, the look takes another way.
FIELD = {"mapping.fingerprint_field": "print"}
COUNT_RUNS = [{"append": {"field": "runs", "value": ["once"]}}]
FORBIDDEN = Reply(403, {"error": {"type": "security_exception", "reason": "no"}, "status": 403})


@pytest.fixture
def route(route_to, opensearch):
    route = route_to(opensearch)
    route.settings |= FIELD | {"sink.tombstones": opensearch.index_name()}
    return route


def products(stock: int, count: int = MANY, **fields: Any) -> list[Document]:
    return [{"id": id, "stock": stock, **fields} for id in range(count)]


def updates(documents: Iterable[Document]) -> list[Message]:
    return [Message(document, {"op": "update"}) for document in documents]


def send(route: Trial, messages: Iterable[Any], *arguments: Any, **settings: Any) -> int:
    """How many writes were dropped."""
    route.publish(messages)
    process = route.start("--until-empty", *arguments, **settings)
    assert route.finish(process) == []
    return sum(int(line["dropped"]) for line in process.logs("batch stored"))


def contents(documents: dict[str, Document]) -> dict[str, Document]:
    return {id: {name: value for name, value in document.items() if name != "print"}
            for id, document in documents.items()}


def current(route: Trial, id: int = 0) -> Document:
    return route.engine.call("GET", f"/{route.index}/_doc/{id}")


def configure(route: Trial, **settings: Any) -> None:
    route.engine.call("PUT", f"/{route.index}/_settings", {"index": settings})


def counting_pipeline(route: Trial) -> str:
    name = route.engine.index_name()
    route.engine.put_pipeline(name, COUNT_RUNS)
    return name


@pytest.mark.engines
@pytest.mark.soak(but=["long"])
@pytest.mark.parametrize("kind", ["long", "keyword", "text", "unindexed"])
def test_a_republish_writes_only_what_changed(route, opensearch, http_proxy, kind):
    if kind != "long":
        mapping = {"dynamic": False} if kind == "unindexed" else {
            "properties": {"print": {"type": kind}}}
        opensearch.call("PUT", f"/{route.index}/_mapping", mapping)
    assert send(route, products(1, name="é")) == 0
    assert contents(route.documents()) == by_id(products(1, name="é"))

    proxy = http_proxy(opensearch)
    respelt = [f'{{ "name": "\\u00e9", "stock": 10e-1, "id": {id} }}'.encode()
               for id in range(1, MANY)]
    assert send(route, [{"id": 0, "stock": 2}, *respelt], sink__url=proxy.url,
                batch__max_wait="1m") == MANY - 1
    assert [each.id for write in proxy.writes for each in write.operations()] == ["0"]
    (read,) = [json.loads(each.body)["docs"] for each in proxy.requests if "includes" in each.path]
    assert len(read) == (1 if kind in ("long", "keyword") else MANY)


@pytest.mark.engines
@pytest.mark.parametrize("count", [1, MANY])
def test_a_b_a_ends_at_a_though_a_search_still_sees_the_first(route, count):
    configure(route, refresh_interval=-1)
    send(route, products(1, count))
    route.count()
    assert send(route, products(2, count)) == 0
    assert send(route, products(1, count), batch__max_wait="1m") == 0
    assert send(route, products(1, count), batch__max_wait="1m") == count
    assert contents(route.documents()) == by_id(products(1, count))


@pytest.mark.soak(but=["50"])
@pytest.mark.parametrize("max_messages", [1, 50, 1000])
def test_a_b_a_ends_at_a_however_it_is_batched(route, max_messages):
    send(route, products(1))
    route.count()
    send(route, products(2) + products(1) + products(2) + products(1),
         batch__max_messages=max_messages)
    assert contents(route.documents()) == by_id(products(1))


def test_a_b_a_ends_at_a_when_a_crash_replays_it(route, opensearch, http_proxy):
    """B is stored but never acked. In the replay the second A stands for it."""
    configure(route, refresh_interval=-1)
    send(route, products(1))
    route.count()
    proxy = http_proxy(opensearch)
    proxy.hook = proxy.stall_writes
    route.publish(products(2))
    process = route.start(sink__url=proxy.url, batch__max_messages=MANY, batch__max_wait="1m")
    wait_until(lambda: proxy.writes)
    process.kill()
    proxy.release()
    wait_until(lambda: opensearch.call(
        "GET", f"/{route.index}/_doc/0?_source=false")["_version"] == 2)
    route.await_depth(MANY)
    send(route, products(1), batch__max_wait="1m")
    assert contents(route.documents()) == by_id(products(1))


WHERE = 'mapping = { op = "update"; keep = ["stock"]; where = ({ field = "stock"; value = 1; }); };'
RULE = 'mapping = { rules = ({ when = "{/stock}"; is = ["2"]; op = "update"; }); };'
CHANGES = {
    "update": (updates(products(2)), ""),
    "folded-update": (updates(products(2, **{"size.width": 1})), ""),
    "delete": ([deletion(id) for id in range(MANY)], ""),
    "where": ([{"stock": 2}], WHERE),
    "rule": (products(2), RULE),
}


@pytest.mark.soak(but=["update", "where"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_write_after_another_change_is_not_skipped(route, tmp_path, change):
    messages, conf = CHANGES[change]
    (tmp_path / "conf").write_text(conf)
    send(route, products(1))
    assert send(route, messages, "-c", tmp_path / "conf") == 0
    assert not any(document["print"] for document in route.documents().values())
    assert send(route, products(1)) == 0
    assert contents(route.documents()) == by_id(products(1))


@pytest.mark.soak
@pytest.mark.ingest
@pytest.mark.parametrize("conf", ["", 'mapping = { op = "update"; keep = ["orgs"]; '
                                  'where = ({ field = "orgs.id"; value = 7; }); };'],
                         ids=["update", "elements"])
def test_an_update_through_a_pipeline_clears_it_too(route, opensearch, tmp_path, conf):
    name = opensearch.index_name()
    opensearch.put_pipeline(name, [{"set": {"field": "piped", "value": True}}])
    configure(route, default_pipeline=name)
    (tmp_path / "conf").write_text(conf)
    original = products(1, 1, orgs=[{"id": 7, "name": "A"}])
    send(route, original)
    renamed = {"id": 7, "name": "B"}
    send(route, updates([{"id": 0, "orgs": renamed if conf else [renamed]}]),
         "-c", tmp_path / "conf")
    assert route.documents()["0"]["orgs"] == [renamed]
    assert send(route, original) == 0
    assert contents(route.documents()) == {"0": {**original[0], "piped": True}}


@pytest.mark.soak
@pytest.mark.ingest
def test_routed_shards_with_versions_a_pipeline_and_elements(route, opensearch):
    route.index = opensearch.index_name()
    opensearch.call("PUT", f"/{route.index}", {
        "settings": {"number_of_shards": 3},
        "mappings": {"properties": {"orgs": {"type": "nested"}}}})
    opensearch.put_pipeline(route.index, [{"set": {"field": "lead", "value": "{{orgs.0.name}}"}}])
    route.settings |= {
        "mapping.routing": "{/shop}", "mapping.version": "{header.rev}",
        "mapping.pipeline": route.index,
        "mapping.rules": '({ when = "{header.event}"; op = "update"; version = "";'
                         '   where = ({ field = "orgs.id"; value = "{/orgs/id}"; }); })'}
    rows = [{"id": id, "shop": id % 7, "orgs": [{"id": id % 2, "name": "A"}, {"id": 2}]}
            for id in range(2 * MANY)]

    def at(rev: int) -> list[Message]:
        return [Message(row, {"rev": rev}) for row in rows]

    send(route, at(1))
    route.count()
    assert send(route, at(2), batch__max_wait="1m") == 2 * MANY
    send(route, [Message({"orgs": {"id": 1, "name": "B"}}, {"event": "renamed"})])
    assert route.documents()["1"] == {
        **rows[1], "orgs": [{"id": 1, "name": "B"}, {"id": 2}], "lead": "B", "print": None}
    assert send(route, at(2), batch__max_wait="1m") == MANY
    assert contents(route.documents()) == by_id({**row, "lead": "A"} for row in rows)


def test_a_queue_without_fingerprints_clears_them_in_that_index_alone(route, opensearch, tmp_path):
    send(route, products(1))
    other = opensearch.create_index()
    (tmp_path / "conf").write_text(f"""queues = (
        {{ name = "{route.queue}"; mapping = {{ index = "{{header.index}}"; }}; }},
        {{ name = "{route.broker.queue_name()}";
           mapping = {{ index = "{route.index}"; fingerprint_field = "print"; }}; }});""")
    changes = [Message({"id": 0, "stock": 2}, {"op": "update", "index": index})
               for index in (route.index, other)]
    send(route, changes, "-c", tmp_path / "conf", mapping__fingerprint_field=None,
         mapping__index=None, sink__indexes=[route.index, other])
    assert opensearch.documents(other) == {"0": {"id": 0, "stock": 2}}
    assert send(route, products(1)) == MANY - 1
    assert contents(route.documents()) == by_id(products(1))


@pytest.mark.soak(but=["definition"])
@pytest.mark.parametrize("setting", ["fingerprint_salt", "pipeline", "definition"])
def test_other_settings_write_everything_again(route, opensearch, tmp_path, setting):
    def value(number: int, indent: int | None = None) -> dict[str, Any]:
        if setting == "pipeline":
            opensearch.put_pipeline(f"{route.index}-{number}", [])
        path = tmp_path / "definition.json"
        path.write_text(json.dumps({"settings": {"refresh_interval": f"{number}s"}}, indent=indent))
        name = f"{route.index}-{number}"
        return {f"mapping__{setting}": path if setting == "definition" else name}

    send(route, products(1), **value(1))
    assert send(route, products(1), **value(1, indent=2)) == MANY
    assert send(route, products(1), **value(2)) == 0
    assert current(route)["_version"] == 2


def test_an_ignored_field_keeps_its_value_until_another_changes(route):
    route.settings["mapping.fingerprint_ignore"] = "export.at"
    send(route, products(1, export={"at": 1}))
    assert send(route, [{"id": 0, "stock": 1, "export": {"at": 2}},
                        {"id": 1, "stock": 2, "export": {"at": 2}}]) == 1
    assert [current(route, id)["_source"]["export"]["at"] for id in (0, 1)] == [1, 2]


@pytest.mark.ingest
@pytest.mark.soak(but=["default_pipeline-None", "final_pipeline-rev"])
@pytest.mark.parametrize("field", [None, "rev"])
@pytest.mark.parametrize("kind", ["default_pipeline", "final_pipeline", "partial_source"])
def test_a_higher_version_is_recorded(route, opensearch, http_proxy, kind, field):
    """Only a plain index takes the stored document back, and so spares the pipeline."""
    if kind == "partial_source":
        route.index = f"{opensearch.index_name()}.v1"
        opensearch.call("PUT", f"/{route.index}", {"mappings": {"_source": {"excludes": ["a"]}}})
    setting = kind.replace("partial_source", "default_pipeline")
    configure(route, **{setting: counting_pipeline(route)})
    route.settings |= {"mapping.version": "{header.rev}", "mapping.version_field": field}

    def at(rev: int, stock: int = 1) -> list[Message]:
        return [Message(product, {"rev": rev}) for product in products(stock, a="hidden")]

    send(route, at(1))
    assert send(route, at(1)) == MANY and current(route)["_seq_no"] == 0
    proxy = http_proxy(opensearch)
    is_plain = kind == "default_pipeline"
    assert send(route, at(5), sink__url=proxy.url) == MANY * is_plain
    assert {each.meta.get("pipeline") for write in proxy.writes
            for each in write.operations()} == {"_none" if is_plain else None}
    assert send(route, at(3, stock=2)) == MANY
    stored = current(route)
    assert (stored["_source"]["stock"], stored["_source"]["runs"]) == (1, ["once"])
    assert (stored["_source"]["rev"] if field else stored["_version"]) == 5
    route.count()
    assert opensearch.call("GET", f"/{route.index}/_count?q=a:hidden")["count"] == MANY


@pytest.mark.soak
@pytest.mark.ingest
def test_copies_that_outgrow_a_batch_go_in_rounds(route, opensearch):
    name = opensearch.index_name()
    opensearch.put_pipeline(name, [{"set": {"field": "vector", "value": "x" * 5000}}])
    route.settings |= {"mapping.version": "{/rev}", "mapping.fingerprint_ignore": "rev",
                       "mapping.pipeline": name, "batch.max_bytes": "20kB"}
    send(route, products(1, rev=1))
    assert send(route, products(1, rev=2)) == MANY
    assert {current(route, id)["_version"] for id in range(MANY)} == {2}


@pytest.mark.soak(but=["export"])
@pytest.mark.parametrize("source", ["export", "index"])
def test_a_rebuilt_index_has_true_fingerprints(open_shop, opensearch, source):
    shop = open_shop(opensearch, size=MANY)
    shop.settings |= FIELD
    live = shop.go_live()

    def publish(messages: list[Any]) -> int:
        def total(name: str) -> int:
            return sum(int(line[name]) for line in live.logs("batch stored")[before:])
        before = len(live.logs("batch stored"))
        shop.broker.publish("product.changed", messages, shop.exchange)
        wait_until(lambda: total("messages") >= len(messages))
        return total("dropped")

    rows = list(shop.rows.values())
    publish(rows)
    time.sleep(SKEW)  # or those would be carried over
    shop.reindex("begin")
    shop.reindex("load", *(["--from", shop.export()] if source == "export" else
                           ["--from", f"index:{shop.index}"]))
    publish(updates([{"id": 0, "stock": 99}]) + [{**rows[1], "stock": 99}])
    shop.reindex("finish")
    assert shop.documents()["0"]["stock"] == shop.documents()["1"]["stock"] == 99
    assert publish(rows) == MANY - 2
    assert contents(shop.documents()) == shop.rows


def test_a_republish_mends_a_document_that_was_carried_over(open_shop, opensearch):
    """It has not passed the new index's pipeline."""
    shop = open_shop(opensearch, size=3)
    shop.settings |= FIELD | {"sink.journal": own_journal(opensearch)}
    shop.go_live()
    shop.reindex("begin")
    shop.reindex("load", "--from", shop.export())
    changed = {**shop.rows["0"], "stock": 99}
    shop.broker.publish(shop.queue, [changed])
    wait_until(lambda: shop.documents()["0"].get("stock") == 99)
    shop.reindex("finish")
    assert shop.documents()["0"] == {**changed, "print": None}
    shop.broker.publish(shop.queue, [changed])
    wait_until(lambda: shop.documents()["0"]["print"])


def test_verify_and_diff_disregard_fingerprints_and_a_repair_never_skips(open_shop, opensearch):
    shop = open_shop(opensearch, size=3)
    other = opensearch.create_index()
    opensearch.store(other, list(shop.rows.values()))
    shop.settings |= FIELD | {"mapping.fingerprint_ignore": "rev"}
    shop.go_live()
    shop.broker.publish("product.changed", shop.rows.values(), shop.exchange)
    wait_until(lambda: all("print" in document for document in shop.documents().values()))
    shop.bulkhop.run("diff", shop.index, other, settings=shop.settings)

    shop.rows["1"]["rev"] = 2
    opensearch.call("POST", f"/{shop.index}/_update/0", {"doc": {"stock": 99}})
    assert found(Audit(shop).run("--repair")) == {"changed": {"0"}}
    assert shop.documents()["0"] == {**shop.rows["0"], "print": None}


def test_the_journal_and_explain_say_unchanged(route, opensearch):
    journal = route.settings["sink.journal"] = own_journal(opensearch)
    send(route, products(1, 1))
    send(route, products(1, 1))
    assert [entry["outcome"] for entry in entries(opensearch, journal)] == ["stored", "unchanged"]
    said = route.command("explain", "0").stdout
    assert "index unchanged" in said and f"Found unchanged in {route.index} at " in said


def test_without_the_right_to_read_all_is_written(route, opensearch, http_proxy):
    send(route, products(1))
    proxy = http_proxy(opensearch, lambda request: FORBIDDEN if (
        "_mget" in request.path or "/_doc/" in request.path) and route.index.encode() in (
        request.body + request.path.encode()) else None)
    route.settings["sink.url"] = proxy.url
    route.publish(products(1))
    assert len(route.drain().logs("cannot read fingerprints")) == 1
    assert current(route)["_version"] == 2
    assert "fingerprint_field skips nothing; grant read" in route.command("check").stdout


def test_check_wants_the_field_in_a_strict_mapping(route, opensearch):
    opensearch.call("PUT", f"/{route.index}/_mapping", {"dynamic": "strict"})
    assert "lacks the field print" in route.command("check", expect=1).stdout
    opensearch.make_matchable(route.index, "print", "long")
    assert "fingerprint" not in route.command("check").stdout.replace(route.index, "")


@pytest.mark.parametrize("settings", [
    {"mapping__fingerprint_field": "a.b"},
    {"mapping__version": "{/rev}", "mapping__version_field": "print"},
    {"mapping__fingerprint_ignore": "/a~"},
], ids=["nested", "version", "pointer"])
def test_bad_settings_are_named(route, settings):
    assert "mapping.fingerprint_" in route.command("run", expect=2, **settings).stderr


def test_meilisearch_has_no_use_for_them(route_to, meilisearch):
    route = route_to(meilisearch)
    route.settings |= FIELD | {"mapping.fingerprint_ignore": "stock"}
    send(route, products(1, 2))
    assert send(route, products(2, 2) + updates([{"id": 1, "stock": 3}])) == 0
    assert route.documents() == by_id([{"id": 0, "stock": 2}, {"id": 1, "stock": 3}])
