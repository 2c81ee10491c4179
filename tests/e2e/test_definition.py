"""mapping.definition: `run` creates the index, `check` compares it, and `reindex` rebuilds it."""

import copy
import json
import re
import threading
import time

import pytest
from support.broker import Message
from support.http_proxy import DROP
from support.runner import dotted
from support.waiting import wait_until

# Both say things in ways that the engine does not repeat.
ELASTICSEARCH = {
    "settings": {
        "index": {"number_of_replicas": 0, "refresh_interval": "200ms"},
        "analysis": {"analyzer": {"names": {"tokenizer": "standard", "filter": ["lowercase"]}}},
    },
    "mappings": {
        "properties": {
            "id": {"type": "keyword", "index": True},
            "stock": {"type": "integer", "coerce": "true"},
            "name": {"type": "text", "analyzer": "names", "search_analyzer": "names"},
            "maker.name": {"type": "keyword", "copy_to": "name", "ignore_above": 64},
            "price": {"type": "double", "null_value": 0},
        }
    },
}
MEILISEARCH = {
    "primaryKey": "id",
    "filterableAttributes": ["stock", "id", "stock"],
    "sortableAttributes": ["stock"],
    "displayedAttributes": ["*"],
    "synonyms": {"TV": ["Télé"]},
    "typoTolerance": {"minWordSizeForTypos": {"oneTypo": 4}},
}


class Declared:
    """A shop whose index does not exist yet, and the file that declares it."""

    def __init__(self, shop):
        self.shop, self.engine = shop, shop.engine
        self.is_meilisearch = shop.engine.name == "meilisearch"
        self.definition = copy.deepcopy(MEILISEARCH if self.is_meilisearch else ELASTICSEARCH)
        self.path = shop.folder / "products.json"
        shop.index = shop.engine.index_name()
        shop.settings |= {"mapping.index": shop.index, "mapping.definition": self.path}
        self.save()

    def save(self):
        self.path.write_text(json.dumps(self.definition))

    def edit(self):
        """Returns the place that has changed."""
        if self.is_meilisearch:
            self.definition["sortableAttributes"] = ["rev"]
        else:
            self.definition["settings"]["analysis"]["analyzer"]["names"]["filter"] += ["stop"]
        self.save()
        return "sortableAttributes" if self.is_meilisearch else "analyzer.names.filter"

    def remove(self):
        """Likewise."""
        if self.is_meilisearch:
            del self.definition["typoTolerance"]
        else:
            del self.definition["mappings"]["properties"]["maker.name"]["ignore_above"]
        self.save()
        return "oneTypo" if self.is_meilisearch else "maker.properties.name.ignore_above"

    def is_edited(self, index=None):
        """Fails unless the index was made from the file, before or after `edit`."""
        index = index or self.shop.index
        if self.is_meilisearch:
            found = self.engine.call("GET", f"/indexes/{index}/settings")["sortableAttributes"]
            return {"stock": False, "rev": True}[found[0]]
        sample = {"analyzer": "names", "text": "The End"}
        reply = self.engine.call("POST", f"/{index}/_analyze", sample)
        return {"the": False, "end": True}[reply["tokens"][0]["token"]]

    def differences(self):
        report = self.shop.bulkhop.run("check", settings=self.shop.settings).stdout
        found = re.findall(r"differs from \S+: (.*)", report)
        assert bool(found) != (f"matches {self.path}" in report), report
        return found

    def start(self, *arguments, **settings):
        shop = self.shop
        return shop.bulkhop.start("run", *arguments, settings=shop.settings | dotted(settings))

    def publish_rows(self):
        rows = self.shop.rows.values()
        self.shop.broker.publish("product.made", rows, self.shop.exchange)

    def go_live(self):
        process = self.shop.go_live()
        self.publish_rows()
        self.shop.await_rows()
        return process

    def start_deploying(self, **settings):
        source = f"index:{self.shop.index}"
        return self.shop.start("run", "--if-changed", "--json", "--from", source, **settings)

    def deploy(self):
        """Returns whether it rebuilt."""
        process = self.start_deploying()
        assert process.wait(120) == 0
        return json.loads(process.stdout)["rebuilt"]

    def delete_index(self):
        if self.is_meilisearch:
            self.engine.task("DELETE", f"/indexes/{self.shop.index}")
        else:
            self.engine.call("DELETE", f"/{self.shop.index}-*")


@pytest.fixture
def declare(open_shop):
    return lambda engine, size=20: Declared(open_shop(engine, size))


def is_creation(request):
    return request.method in ("PUT", "PATCH") and not request.is_write


def start_together(declared, proxy):
    """Each has found the index missing before either creates it."""
    both, seen = threading.Barrier(2), []

    def hook(request):
        if is_creation(request) and len(seen) < 2:
            seen.append(request)
            both.wait(30)

    proxy.hook = hook
    replicas = [declared.start(sink__url=proxy.url) for _ in range(2)]
    for replica in replicas:
        replica.wait_for_log("subscribed")
    wait_until(lambda: len(seen) == 2, what="both to create the index")
    return replicas


def test_from_nothing_to_a_rebuild_under_traffic(declare, engine, http_proxy):
    declared, proxy = declare(engine, 2000), http_proxy(engine)
    shop = declared.shop
    replicas = start_together(declared, proxy)
    declared.publish_rows()
    shop.await_rows()
    if declared.is_meilisearch:
        assert engine.call("GET", f"/indexes/{shop.index}")["primaryKey"] == "id"
        assert shop.indexes() == set()
    else:
        first = f"{shop.index}-initial-1"
        assert set(engine.call("GET", f"/_alias/{shop.index}")) == shop.indexes() == {first}
    assert not any(replica.logs("waiting for a declared index") for replica in replicas)
    assert declared.differences() == [] and not declared.is_edited()

    place = declared.edit()
    [difference] = declared.differences()
    assert place in difference and re.search('"rev".*"stock"|"stop".*"lowercase"', difference)
    declared.start().wait_for_log("subscribed")

    # These are in neither the index nor the catch-up queue, and nothing overwrites them later.
    proxy.hook = proxy.stall_writes
    backlog = {f"queued-{n}": {"id": f"queued-{n}", "rev": 1} for n in range(3000)}
    shop.rows |= backlog
    shop.broker.publish("product.made", backlog.values(), shop.exchange)
    with shop.busy():
        deployment = declared.start_deploying()
        deployment.wait_for_log("waiting for the live queues")
        time.sleep(1)  # A scan that did not wait would have read the index by now.
        assert not backlog.keys() & shop.documents().keys() and not declared.is_edited()
        proxy.hook = None
        proxy.release()
        assert deployment.wait(120) == 0
    assert json.loads(deployment.stdout)["rebuilt"] and declared.is_edited()
    shop.await_rows()
    shop.assert_tidy()

    before = shop.status(), shop.indexes()
    assert declared.differences() == [] and not declared.deploy()
    assert (shop.status(), shop.indexes()) == before


@pytest.mark.engines(only=["opensearch"])
def test_a_first_deployment_has_no_index_queue_or_consumer(declare, engine):
    declared = declare(engine)
    report = declared.shop.bulkhop.run("check", settings=declared.shop.settings).stdout
    assert f"'run' creates it from {declared.path}" in report
    assert not declared.deploy() and not declared.is_edited()
    declared.remove()
    assert declared.deploy() and not declared.deploy()
    declared.go_live()


@pytest.mark.soak(but=["meilisearch"])
def test_what_is_removed_from_the_file_counts_and_its_layout_does_not(declare, engine):
    declared = declare(engine)
    declared.go_live()
    declared.path.write_bytes(
        b"\xef\xbb\xbf"
        + json.dumps(declared.definition, indent=2, sort_keys=True).replace("\n", "\r\n").encode()
    )
    assert declared.differences() == [] and not declared.deploy()
    place = declared.remove()
    [difference] = declared.differences()
    assert f"{place} is not set in the file" in difference
    assert declared.deploy()
    assert declared.differences() == [] and not declared.deploy()


def test_what_the_engine_rewrites_costs_one_rebuild(declare, engine):
    """The index is older than its declaration."""
    declared = declare(engine)
    shop = declared.shop
    if declared.is_meilisearch:
        declared.definition |= {"stopWords": ["Été"], "searchableAttributes": ["id", "id"]}
        engine.task("POST", "/indexes", {"uid": shop.index, "primaryKey": "id"})
        settings = {k: v for k, v in declared.definition.items() if k != "primaryKey"}
        engine.task("PATCH", f"/indexes/{shop.index}/settings", settings)
    else:
        alias = {"aliases": {shop.index: {}}}
        engine.call("PUT", f"/{shop.index}-old", declared.definition | alias)
    declared.save()
    declared.go_live()
    assert declared.differences() and declared.deploy()
    assert declared.differences() == [] and not declared.deploy()

    if declared.is_meilisearch:
        engine.task("PUT", f"/indexes/{shop.index}/settings/distinct-attribute", "stock")
    else:
        engine.call("PUT", f"/{shop.index}/_settings", {"refresh_interval": None})
    assert re.search("distinctAttribute|refresh_interval", str(declared.differences()))


def test_a_long_definition_equals_itself(declare, opensearch):
    declared = declare(opensearch)
    fields = {f"field_{n}": {"type": "text", "analyzer": "names"} for n in range(100)}
    declared.definition["mappings"]["properties"] |= fields
    declared.save()
    assert not declared.deploy() and declared.differences() == []
    fields["field_99"]["analyzer"] = "simple"
    declared.save()
    [difference] = declared.differences()
    assert "field_99.analyzer" in difference


def test_an_older_index_that_matches_is_left_alone(declare, opensearch):
    declared = declare(opensearch)
    fields = declared.definition["mappings"]["properties"]
    del fields["name"]["search_analyzer"]
    declared.save()
    opensearch.call("PUT", f"/{declared.shop.index}", declared.definition)
    declared.go_live()  # It adds the field "rev".
    assert declared.differences() == [] and not declared.deploy()
    del fields["price"]
    declared.save()
    assert all("properties.price." in line for line in declared.differences())
    assert len(declared.differences()) == 2


@pytest.mark.engines(only=["opensearch"])
def test_a_deleted_index_comes_back_as_declared(declare, engine):
    declared = declare(engine)
    declared.go_live()
    declared.delete_index()
    declared.publish_rows()
    declared.shop.await_rows()
    assert not declared.is_edited()


def test_an_alias_is_looked_for_only_before_writes_that_cannot_require_it(declare, opensearch,
                                                                          http_proxy):
    declared, proxy = declare(opensearch), http_proxy(opensearch)
    shop = declared.shop
    shop.settings |= {"sink.url": proxy.url, "mapping.version": "{/rev}"}
    declared.go_live()
    before = len(proxy.requests)
    shop.await_rows()
    assert all(request.is_write or b"bulkhop-deleted" in request.path.encode() + request.body
               or request.path.startswith("/_search/scroll") for request in proxy.requests[before:])

    declared.delete_index()
    shop.broker.publish("product.gone", [Message({"id": 1, "rev": 9}, {"op": "delete"})],
                        shop.exchange)
    shop.rows.clear()
    wait_until(lambda: shop.indexes() == {f"{shop.index}-initial-1"}, what="the index")
    shop.await_rows()
    assert not declared.is_edited()


@pytest.mark.ingest
def test_a_default_pipeline_may_reroute(declare, opensearch):
    declared = declare(opensearch)
    pipeline, other = opensearch.index_name(), opensearch.index_name()
    shop = declared.shop
    opensearch.put_pipeline(pipeline, [{"set": {"field": "_index", "value": other}}])
    declared.definition["settings"]["default_pipeline"] = pipeline
    declared.save()
    shop.go_live()
    declared.publish_rows()
    wait_until(lambda: opensearch.documents(other) == shop.rows, 15, "the rerouted documents")


@pytest.mark.engines(only=["opensearch"])
def test_messages_wait_while_the_engine_refuses_the_definition(declare, engine):
    declared = declare(engine)
    shop = declared.shop
    bad = {"mappings": {"properties": {"a": {"type": "unheard"}}}}
    if declared.is_meilisearch:  # Only the task fails, and it leaves an index behind.
        bad = {"typoTolerance": {"minWordSizeForTypos": {"oneTypo": 20}}}
    declared.path.write_text(json.dumps(bad))
    process = shop.go_live()
    declared.publish_rows()
    wait_until(lambda: process.stderr.count(f"cannot create {shop.index} from") >= 3)
    process.kill()
    assert re.search("unheard|oneTypo", process.stderr) and shop.documents() == {}

    declared.save()
    shop.go_live()
    shop.await_rows()
    assert not declared.is_edited() and shop.broker.depth(f"{shop.queue}.dead") == 0


@pytest.mark.soak(but=["meilisearch"])
def test_a_replica_completes_what_a_killed_one_began(declare, engine, http_proxy):
    declared, proxy, applied = declare(engine), http_proxy(engine), threading.Event()

    def hook(request):
        if is_creation(request) and not applied.is_set():
            proxy.forward(request)
            applied.set()
        return DROP if applied.is_set() else None

    proxy.hook = hook
    first = declared.start(sink__url=proxy.url)
    assert applied.wait(30)
    first.kill()
    declared.go_live()
    assert not declared.is_edited() and declared.differences() == []


@pytest.mark.soak(but=["meilisearch"])
def test_each_index_of_a_pattern_is_created_from_a_file_beside_the_settings(declare, engine):
    declared = declare(engine)
    shop = declared.shop
    config = shop.folder / "bulkhop.conf"
    config.write_text('mapping = { definition = "products.json"; };')
    process = declared.start(
        "-c", config, mapping__definition=None, mapping__index=f"{shop.index}-{{/day}}",
        sink__indexes=f"{shop.index}-*",
    )
    process.wait_for_log("subscribed")
    messages = [Message({"id": 1, "day": "never"}, {"op": "delete"})]
    messages += [{"id": id, "day": id % 2} for id in range(10)]
    shop.broker.publish("product.made", messages, shop.exchange)
    names = {f"{shop.index}-0", f"{shop.index}-1"}
    wait_until(lambda: sum(map(engine.count, names)) == 10, what="the documents")
    assert shop.indexes() == names
    assert not any(map(declared.is_edited, names))


def test_a_resumed_run_does_not_pass_for_the_edited_file(declare, opensearch, http_proxy):
    declared, proxy = declare(opensearch), http_proxy(opensearch)
    declared.go_live()
    declared.remove()
    proxy.hook = lambda request: proxy.stall() if b'"state":"swapping"' in request.body else None
    first = declared.start_deploying(sink__url=proxy.url)
    wait_until(lambda: any(b'"state":"swapping"' in seen.body for seen in proxy.requests))
    first.kill()
    declared.edit()
    second = declared.start_deploying()
    assert second.wait() == 1 and "began with another definition" in second.stderr
    assert declared.deploy() and declared.is_edited()


@pytest.mark.parametrize("content, complaint", [
    (None, "No such file"),
    ("", "must hold one JSON object"),
    ("[]", "must hold one JSON object"),
    ('{"settings": {},}', "products.json"),
    ('{"mapping": {"properties": {}}}', 'but not "mapping"'),
    ('{"settings": 3}', "must be objects"),
])
def test_a_bad_file_is_refused_at_the_start(bulkhop, tmp_path, content, complaint):
    path = tmp_path / "products.json"
    if content is not None:
        path.write_text(content)
    settings = {"mapping.index": "products", "mapping.definition": path}
    refusal = bulkhop.run("preview", settings=settings, expect=2).stderr
    assert complaint in refusal and str(path) in refusal


def test_if_changed_needs_a_definition(open_shop, opensearch):
    shop = open_shop(opensearch, 1)
    refusal = shop.reindex("run", "--if-changed", "--from", shop.export(), expect=2).stderr
    assert "set mapping.definition" in refusal


def test_a_first_deployment_records_what_the_engine_rewrites(declare, meilisearch):
    declared = declare(meilisearch)
    declared.definition["stopWords"] = ["Été"]
    declared.save()
    assert declared.deploy() and not declared.deploy()
    assert declared.differences() == []
