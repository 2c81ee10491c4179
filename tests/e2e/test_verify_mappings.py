"""`verify` under the mappings that people have, and from each kind of source."""

import random
from dataclasses import replace

import pytest

from support.broker import Message
from support.http_proxy import Reply
from support.verifying import Audit, found
from support.waiting import wait_until

ANY_DELETES = ("--max-deletes", "100")


@pytest.fixture
def audit(open_shop, engine):
    """Its index has the one row 0."""
    return Audit(open_shop(engine, 1))


@pytest.fixture
def search_audit(open_shop, opensearch):
    return Audit(open_shop(opensearch, 1))


def mend(audit, source, *arguments):
    """What the repair found. Nothing is left afterwards."""
    drift = found(audit.run_on(source, "--no-live", "--repair", *ANY_DELETES, *arguments))
    assert found(audit.run_on(source, "--no-live", *arguments)) == {}
    return drift


def configure(audit, text):
    path = audit.shop.folder / "bulkhop.conf"
    path.write_text(text)
    return "-c", path


def index_through_bulkhop(audit, messages, *arguments):
    shop = audit.shop
    consumer = shop.bulkhop.start("run", *arguments, settings=shop.settings)
    consumer.wait_for_log("subscribed")
    shop.broker.publish("product.saved", messages, shop.exchange)
    shop.bulkhop.run("wait", *arguments, settings=shop.settings)


def test_what_the_engine_rewrites_is_no_drift(audit):
    rng = random.Random(1)
    source = [{"key": f"k{n}", "x": rng.random() * 10 ** rng.randint(-9, 9), "y": 1e2,
               "text": "é\n\u2028\U0001f600/", "deep": {"b": [1, None, 2], "a": True}}
              for n in range(300)]
    audit.shop.settings["mapping.id"] = "{/key}"
    audit.remove(["0"])
    index_through_bulkhop(audit, source)
    assert audit.run_on(source)["same"] == 300
    source[5]["x"] *= 1 + 1e-12
    source[6]["deep"]["b"].reverse()
    assert found(audit.run_on(source, expect=1)) == {"changed": {"k5", "k6"}}


@pytest.mark.soak(but=["meilisearch"])
def test_a_source_may_repeat_an_id(audit):
    audit.shop.settings["mapping.op"] = "{/op|'index'}"
    audit.shop.settings["mapping.drop"] = "op"
    audit.shop.store([{"id": "right", "n": 2}, {"id": "old", "n": 1}, {"id": "gone", "n": 1}])
    source = [{"id": id, "n": 1} for id in ("right", "old", "gone", "merged", "never")] + [
        {"id": "right", "n": 2}, {"id": "old", "n": 2}, {"id": "gone", "op": "delete"},
        {"id": "never", "op": "delete"}, {"id": "merged", "m": 1, "op": "update"},
        {"id": "right", "n": 3, "op": "create"},
    ]
    assert mend(audit, source) == {
        "missing": {"merged"}, "extra": {"0", "gone"}, "changed": {"old"}}
    assert audit.shop.documents() == {
        "right": {"id": "right", "n": 2}, "old": {"id": "old", "n": 2},
        "merged": {"id": "merged", "n": 1, "m": 1}}


def test_a_higher_version_is_reported_and_kept(audit):
    shop = audit.shop
    shop.settings.update({"mapping.version": "{/rev}", "mapping.version_field": "seen"})
    audit.remove(["0"])
    index_through_bulkhop(audit, [{"id": id, "rev": 5, "n": 1} for id in ("newer", "equal", "low")])
    source = [{"id": "newer", "rev": 4, "n": 2}, {"id": "equal", "rev": 5, "n": 2},
              {"id": "low", "rev": 7, "n": 2}, {"id": "low", "rev": 6, "n": 3},
              {"id": "absent", "rev": 1, "n": 2}]
    report = audit.run_on(source, "--repair", "--no-live", expect=1)
    assert found(report) == {"missing": {"absent"}, "changed": {"equal", "low"}, "newer": {"newer"}}
    assert report["repaired"] == 3 and "higher version" in report["error"]
    stored = {id: (row["seen"], row["n"]) for id, row in shop.documents().items()}
    assert stored == {"newer": (5, 1), "equal": (5, 2), "low": (7, 2), "absent": (1, 2)}
    assert found(audit.run_on(source, "--no-live", expect=1)) == {"newer": {"newer"}}


@pytest.mark.soak(but=["meilisearch"])
def test_an_ignored_version_field_is_still_repaired(audit):
    shop = audit.shop
    shop.settings.update({"mapping.version": "{/rev}", "mapping.version_field": "rev"})
    source = {"id": 0, "rev": 3, "stock": 3}
    assert mend(audit, [source], "--ignore", "rev") == {"changed": {"0"}}
    index_through_bulkhop(audit, [{"id": 0, "rev": 2, "stock": 2}])
    assert shop.documents() == {"0": source}


def test_a_later_delete_is_not_undone(audit):
    shop = audit.shop
    shop.settings.update({"mapping.version": "{/rev}", "mapping.version_field": "seen",
                          "mapping.op": "{/op|'index'}"})
    index_through_bulkhop(audit, [{"id": 0, "rev": 5, "op": "delete"}])
    report = audit.run_on([{"id": 0, "rev": 4}], "--repair", "--no-live", expect=1)
    assert (report["repaired"], shop.documents()) == (0, {})


@pytest.mark.engines
def test_the_engines_own_versions(search_audit):
    shop = search_audit.shop
    shop.settings["mapping.version"] = "{/rev}"
    stored = [{"id": id, "rev": 5} for id in ("newer", "equal", "extra")]
    index_through_bulkhop(search_audit, stored)
    source = [{"id": "newer", "rev": 4}, {"id": "equal", "rev": 5, "n": 1}]
    report = search_audit.run_on(source, "--repair", "--no-live", *ANY_DELETES, expect=1)
    assert found(report) == {"extra": {"0", "extra"}, "changed": {"equal"}, "newer": {"newer"}}
    assert shop.documents() == {"newer": {"id": "newer", "rev": 5}, "equal": source[1]}
    index_through_bulkhop(search_audit, [{"id": "extra", "rev": 5}])
    assert "extra" in shop.documents()


@pytest.mark.soak(but=["5"])
@pytest.mark.parametrize("shards", [1, 5])
def test_routing(search_audit, opensearch, shards):
    shop, index = search_audit.shop, opensearch.index_name()
    opensearch.call("PUT", f"/{index}", {"settings": {"number_of_shards": shards},
                                         "mappings": {"_routing": {"required": True}}})
    shop.settings.update({"mapping.index": index, "mapping.routing": "{/shop}"})
    source = [{"id": n, "shop": f"s{n}"} for n in range(8)]
    for row in [*source[:4], {"id": 4, "shop": "s4", "n": 1}, {"id": 5, "shop": "before"},
                {"id": 6, "shop": "before"}, {"id": 9, "shop": "s9"}]:
        opensearch.call("PUT", f"/{index}/_doc/{row['id']}?routing={row['shop']}", row)
    assert mend(search_audit, source) == {
        "missing": {"5", "6", "7"}, "extra": {"5", "6", "9"}, "changed": {"4"}}
    assert opensearch.count(index) == 8
    for row in source:
        path = f"/{index}/_source/{row['id']}?routing={row['shop']}"
        assert opensearch.call("GET", path) == row


@pytest.mark.soak(but=["meilisearch"])
def test_an_update_answers_only_for_its_own_fields(audit):
    shop = audit.shop
    shop.settings["mapping.op"] = "update"
    shop.store([{"id": id, "name": id, "stock": 1} for id in ("right", "wrong")])
    source = [{"id": "right", "stock": 1}, {"id": "wrong", "stock": 2}, {"id": "new", "stock": 3}]
    shop.settings["mapping.if_missing"] = "skip"
    assert mend(audit, source) == {"changed": {"wrong"}}
    assert shop.documents()["wrong"] == {"id": "wrong", "name": "wrong", "stock": 2}
    del shop.settings["mapping.if_missing"]
    assert mend(audit, source) == {"missing": {"new"}, "extra": {"0"}}


@pytest.mark.soak(but=["meilisearch"])
def test_a_repair_leaves_ignored_fields(audit):
    shop = audit.shop
    shop.store([{"id": id, "n": 1, "views": 9, "meta": {"at": 9, "by": "a"}} for id in "ab"])
    source = [shop.rows["0"], {"id": "a", "n": 1, "views": 0, "meta": {"by": "a"}},
              {"id": "b", "n": 2, "views": 0, "meta": {"by": "b", "at": 0}}]
    assert mend(audit, source, "--ignore", "view*", "--ignore", "/meta/at") == {"changed": {"b"}}
    assert shop.documents()["b"] == {"id": "b", "n": 2, "views": 9, "meta": {"at": 9, "by": "b"}}


CHUNKS = """mapping = {
  each = "/chunks"; id = "{/id}-{position}";
  set = ( { field = "id"; value = "{/id}-{position}"; }, { field = "article"; value = "{/id}"; },
          { field = "text"; value = "{item}"; } );
  where = ( { field = "article"; value = "{/id}"; } );
};"""


@pytest.mark.soak(but=["meilisearch"])
@pytest.mark.rabbitmq4
def test_each_and_a_live_where(audit):
    """The export has three chunks of `b`, of which a live message then deletes two by a query."""
    shop, conf = audit.shop, configure(audit, CHUNKS)
    shop.engine.make_matchable(shop.index, "article")
    audit.remove(["0"])
    index_through_bulkhop(audit, [{"id": id, "chunks": ["x", "y", "z"]} for id in "abc"], *conf)
    audit.remove(["c-1"])
    shop.rows = {"1": {"id": "a", "chunks": ["1", "2", "3", "4"]},
                 "2": {"id": "a", "chunks": ["x", "Y"]},
                 **{id: {"id": id, "chunks": ["x", "y", "z"]} for id in "bc"}}

    def shorten():
        shop.broker.publish("product.saved", [{"id": "b", "chunks": ["new"]}], shop.exchange)

    report = audit.run(*conf, "--repair", *ANY_DELETES, then=shorten)
    assert found(report) == {"missing": {"c-1"}, "extra": {"a-2"}, "changed": {"a-1"}}
    assert report["skipped"] == 3
    assert {id: row["text"] for id, row in shop.documents().items()} == {
        "a-0": "x", "a-1": "Y", "b-0": "new", "c-0": "x", "c-1": "y", "c-2": "z"}


@pytest.mark.rabbitmq4
def test_one_queues_mapping_is_chosen_and_all_are_followed(search_audit):
    shop = search_audit.shop
    stock = shop.broker.queue_name()
    shop.broker.exchange_name(f"{stock}.rebuilding")
    conf = configure(search_audit, f"""queues = (
      {{ name = "{shop.queue}"; bindings = ["product.*"]; }},
      {{ name = "{stock}"; bindings = ["stock"];
         mapping = {{ id = "{{/sku}}"; op = "update"; keep = ["stock"];
                      if_missing = "skip"; }}; }});""")
    shop.settings.update({"queue.name": None, "queue.bindings": None})
    index_through_bulkhop(search_audit, [{"id": id, "stock": 1} for id in "ab"], *conf)
    shop.rows = {id: {"sku": id, "stock": 2} for id in "ab"}

    def save():
        shop.broker.publish("product.saved", [{"id": "b", "stock": 3}], shop.exchange)

    report = search_audit.run(*conf, "--queue", stock, "--repair", then=save)
    assert found(report) == {"changed": {"a"}}
    assert {id: row["stock"] for id, row in shop.documents().items()} == {"0": 0, "a": 2, "b": 3}


def test_from_a_queue(open_shop, opensearch):
    shop = open_shop(opensearch)
    audit, queue = Audit(shop), shop.broker.queue_name()
    drift = audit.plant(0, 2)
    republish = ["--", shop.bulkhop.binary, "publish", shop.export(), "--broker", shop.broker.url,
                 "--queue", queue]

    def run(*arguments, expect):
        source = ("--from", f"queue:{queue}", "--idle", "500ms")
        return audit.finish(audit.start("--no-live", *source, *arguments), expect)

    assert "short of --total 205" in run("--total", "205", *republish, expect=1)["error"]
    error = run("--repair", *republish, expect=1)["error"]
    assert "none may go without --total" in error and "give --max-deletes 1" in error
    assert found(run("--total", "204", "--repair", *republish, expect=0)) == drift
    shop.broker.publish(queue, [{"id": "left by a run that was killed"}])
    wait_until(lambda: shop.broker.depth(queue))
    assert "purge" in run("--repair", *republish, expect=1)["error"]
    assert shop.documents() == shop.rows


def test_from_an_index_of_another_engine(open_shop, opensearch, meilisearch):
    original, copy = Audit(open_shop(opensearch)), Audit(open_shop(meilisearch))
    drift = copy.plant(0, 2)
    original.shop.store([row for id, row in copy.shop.rows.items() if "-" in id])
    sink = f'sink = {{ engine = "{opensearch.name}"; url = "{opensearch.url}"; }};'
    _, conf = configure(copy, sink)
    source = ("--no-live", "--from", f"index:{original.shop.index}", "--from-config", conf)
    assert found(copy.finish(copy.start(*source, "--repair"), 0)) == drift
    assert copy.shop.documents() == original.shop.documents()
    assert copy.finish(copy.start(*source), 0)["same"] == 204


def test_an_update_on_meilisearch_has_its_id_as_the_key(open_shop, meilisearch):
    audit = Audit(open_shop(meilisearch, 1))
    audit.shop.settings.update({"mapping.op": "update", "mapping.id": "p-{/id}"})
    assert mend(audit, [{"id": 1}]) == {"missing": {"p-1"}, "extra": {"0"}}


def test_vectors_count_as_newer_meilisearch_shows_them(open_shop, meilisearch, http_proxy):
    """The proxy gives each document the `_vectors` that a release with embedders would."""
    def shown(*embeddings, regenerate=False):
        return {"e": {"embeddings": embeddings, "regenerate": regenerate}}

    cases = {
        "no-embedder": (None, {}),
        "generated": (None, shown([1, 2], regenerate=True)),
        "given": ({"e": [0.123456789012, 1]}, shown([0.12345679, 1.0])),
        "in-full": (shown([1, 2], [3, 4]), shown([1.0, 2.0], [3.0, 4.0])),
        "opted-out": ({"e": None}, shown()),
        "other": ({"e": [1, 2]}, shown([1.0, 3.0])),
        "lacking": ({"e": [1, 2]}, {}),
        "unwanted": (None, shown([1.0, 2.0])),
    }

    def hook(request):
        if "retrieveVectors" not in request.path:
            return proxy.forward(request)
        page = proxy.forward(replace(request, path=request.path.split("&retrieve")[0])).json()
        for document in page["results"]:
            document["_vectors"] = cases[document["id"]][1]
        return Reply(200, page)

    audit, proxy = Audit(open_shop(meilisearch, 1)), http_proxy(meilisearch, hook)
    audit.remove(["0"])
    audit.shop.store([{"id": id} for id in cases])
    source = [{"id": id, **({"_vectors": given} if given else {})}
              for id, (given, _) in cases.items()]
    report = audit.run_on(source, "--no-live", expect=1, sink__url=proxy.url)
    assert found(report) == {"changed": {"other", "lacking", "unwanted"}}


def test_version_fields_count_when_an_index_is_the_source(open_shop, meilisearch):
    backup, audit = open_shop(meilisearch, 1), Audit(open_shop(meilisearch, 1))
    audit.shop.settings.update({"mapping.version": "{/rev}", "mapping.version_field": "rev"})
    audit.shop.store([{"id": 0, "rev": 2}])
    process = audit.start("--no-live", "--repair", "--from", f"index:{backup.index}")
    assert found(audit.finish(process, 1)) == {"newer": {"0"}}
    assert audit.shop.documents() == {"0": {"id": 0, "rev": 2}}


@pytest.mark.ingest
def test_a_repair_gives_a_pipeline_the_sources_fields(search_audit, opensearch):
    shop, name = search_audit.shop, opensearch.index_name()
    processors = [{"set": {"field": "path", "value": "shop-{{path}}"}},
                  {"remove": {"field": "secret"}}]
    opensearch.put_pipeline(name, processors)
    shop.settings["mapping.pipeline"] = name
    shop.store([{"id": 0, "n": 1, "path": "shop-a", "views": 9}])
    mend(search_audit, [{"id": 0, "n": 2, "path": "a", "secret": 1}],
         "--ignore", "path", "--ignore", "secret", "--ignore", "views")
    assert shop.documents() == {"0": {"id": 0, "n": 2, "path": "shop-a", "views": 9}}


@pytest.mark.rabbitmq4
def test_a_live_change_that_it_cannot_map_stops_a_repair(search_audit):
    """The consumer has a preset, which the user has left out since the export has plain rows."""
    shop = search_audit.shop
    shop.settings["mapping.preset"] = "debezium"
    shop.go_live()

    def change():
        event = {"op": "u", "after": {"id": 0, "stock": 5}}
        shop.broker.publish("product.saved", [event, Message(b"not JSON")], shop.exchange)

    report = search_audit.run("--repair", then=change, mapping__preset=None)
    assert found(report) == {"newer": {"0"}}
    shop.settings["sink.journal"] = ""
    report = search_audit.run("--repair", expect=1, then=change, mapping__preset=None)
    assert "1 live changes cannot be mapped" in report["error"]
    assert shop.documents() == {"0": {"id": 0, "stock": 5}}
    allowed = search_audit.run("--repair", "--max-parked", "1", then=change, mapping__preset=None)
    assert allowed["repaired"] == 1
