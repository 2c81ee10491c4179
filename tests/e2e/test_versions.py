"""Operations that look a document up by its id before they write it."""

import json
import random
import signal
import threading
import time
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest

from support.broker import Message
from support.http_proxy import DROP, Reply
from support.rebuilding import repeating
from support.trial import by_id, deletion
from support.waiting import wait_until

VERSIONED = {"mapping.version": "{/rev}", "mapping.version_field": "rev"}
ONE_BY_ONE = {"batch__max_messages": 1, "queue__prefetch": 1}


@pytest.fixture
def versioned(route_to):
    """versioned(engine): a route that keeps versions in `rev`, with tombstones of its own."""

    def make(engine):
        route = route_to(engine)
        route.tombstones = engine.index_name()
        route.settings.update({**VERSIONED, "sink.tombstones": route.tombstones})
        return route

    return make


def update(id, **fields):
    return Message({"id": id, **fields}, {"op": "update"})


def create(id, **fields):
    return Message({"id": id, **fields}, {"op": "create"})


def send(route, messages, **settings):
    """None may be parked. Returns how many were dropped."""
    route.publish(messages)
    process = route.start_draining(**settings)
    assert route.finish(process) == []
    return sum(int(line["dropped"]) for line in process.logs("batch stored"))


def is_lookup(request):
    return "/_mget" in request.path or ("/documents/" in request.path and not request.is_write)


def mentions(request, index):
    return index in request.path or index.encode() in request.body


# A document that two services share.

CATALOGUE = """
  op = "update"; id = "{/data/id}"; document = "{/data}"; merge = "top";
  version = "{/meta/at:epoch_us}"; version_field = "catalogue_version";"""
REMOVAL = '{ when = "{/type}"; is = ["product.deleted"]; op = "delete"; }'
STOCK = """
  op = "update"; id = "{/sku}"; document = "{/level}"; if_missing = "skip";
  version = "{/tick}"; version_field = "stock_version";"""
EPOCH = datetime(2026, 1, 5, tzinfo=timezone.utc)
PRODUCTS = 30


def microseconds(step):
    return int(EPOCH.timestamp()) * 1_000_000 + step


def product(id, step):
    seller = {"id": step, f"badge{step % 3}": True}
    return {"id": str(id), "name": f"name {step}", "seller": seller}


def catalogue_event(id, step, deleted=False):
    """The times differ by microseconds, and their zones make their text useless for ordering."""
    zone = timezone(timedelta(hours=step % 5 - 2))
    at = (EPOCH + timedelta(microseconds=step)).astimezone(zone).isoformat()
    if deleted:
        return {"type": "product.deleted", "meta": {"at": at}, "data": {"id": id}}
    return {"type": "product.changed", "meta": {"at": at}, "data": product(id, step)}


def stock_event(id, tick):
    return {"type": "stock.changed", "sku": id, "tick": tick, "level": {"stock": tick * 10}}


class Marketplace:
    """A third of the products are never deleted, a third come back, and a third stay deleted."""

    def __init__(self, route, folder):
        self.route, self.config = route, folder / "bulkhop.conf"
        route.settings.update({"sink.tombstones": route.engine.index_name(), "queue.name": None})
        if route.engine.name == "meilisearch":
            self.stock_queue = route.queue
            rules = f'{REMOVAL}, {{ when = "{{/type}}"; is = ["stock.*"]; {STOCK} }}'
            others = ""
        else:
            self.stock_queue = route.broker.declare_queue("classic")
            rules = REMOVAL
            others = f', {{ name = "{self.stock_queue}"; mapping = {{ {STOCK} }}; }}'
        own = f'{{ name = "{route.queue}"; mapping = {{ {CATALOGUE} rules = ({rules}); }}; }}'
        self.config.write_text(f"queues = ({own}{others});")
        self.highest = Counter()

    def publish(self, events):
        for queue in {self.route.queue, self.stock_queue}:
            self.route.broker.publish(queue, [
                event for event in events
                if queue == (self.stock_queue if "sku" in event else self.route.queue)
            ])

    def start(self, **settings):
        return self.route.start("--until-empty", "-c", self.config, **settings)

    def drain(self, **settings):
        assert self.start(**settings).wait() == 0
        assert self.route.broker.depth(self.stock_queue) == 0
        assert self.route.broker.depth(self.route.queue) == 0

    def history(self):
        events = []
        for id in range(PRODUCTS):
            deletes = [(), (3, 6), (4, 8)][id % 3]
            events += [catalogue_event(id, step, step in deletes) for step in range(2, 9)]
            events += [stock_event(id, tick) for tick in range(1, 8)]
        random.Random(12).shuffle(events)
        return events

    def watch(self):
        """Fails on half a document, or on a field that has gone back."""
        for id, document in self.route.documents().items():
            step = document.get("catalogue_version", 0) - microseconds(0)
            assert document.items() >= product(id, step).items()
            assert document.get("stock", 0) == document.get("stock_version", 0) * 10
            # A delete wipes the stock, and then any count is news.
            for field in ["catalogue_version"] + ["stock_version"] * (int(id) % 3 == 0):
                assert document.get(field, 0) >= self.highest[id, field], (field, document)
                self.highest[id, field] = document.get(field, 0)

    def assert_final(self):
        self.watch()
        found = self.route.documents()
        assert set(found) == {str(id) for id in range(PRODUCTS) if id % 3 != 2}
        assert {document["catalogue_version"] for document in found.values()} == {microseconds(8)}
        assert {found[str(id)]["stock_version"] for id in range(0, PRODUCTS, 3)} == {7}


def forget_deletes(engine, index):
    """Meilisearch never remembers them."""
    if engine.name != "meilisearch":
        engine.call("POST", f"/{index}/_flush")
        with engine.blocked(index, "closed"):
            pass
        engine.count(index)


def share_a_document(route, proxy, folder, forget):
    def kill_after_a_write(request):
        if request.is_write and len(proxy.writes) >= fatal:
            proxy.forward(request)
            process.kill()
            return DROP

    market = Marketplace(route, folder)
    late = [catalogue_event(id, 2) for id in range(PRODUCTS)]
    route.broker.publish(route.dead, late)
    market.publish([catalogue_event(id, 1) for id in range(PRODUCTS)])
    market.drain()
    market.publish(market.history())
    with repeating(market.watch):
        proxy.hook = kill_after_a_write
        for size, writes in [(40, 2), (25, 3), (60, 4)]:
            fatal = len(proxy.writes) + writes
            process = market.start(sink__url=proxy.url, batch__max_messages=size)
            assert process.wait() == -9
            wait_until(lambda: proxy.unanswered == 0 and not route.broker.consumers(route.queue))
        market.drain(batch__max_messages=70)
    market.assert_final()

    forget()
    replay = route.command("dead", "replay", "--allow-gaps", queue__name=route.queue)
    assert replay.stdout == f"replayed {PRODUCTS} messages\n"
    market.publish([stock_event(id, 99) for id in range(2, PRODUCTS, 3)])
    market.drain()
    market.assert_final()
    assert route.broker.depth(route.dead) == 0


def test_two_services_share_a_document(route_to, engine, http_proxy, tmp_path):
    route = route_to(engine)
    share_a_document(route, http_proxy(engine), tmp_path,
                     lambda: forget_deletes(engine, route.index))


@pytest.mark.soak
@pytest.mark.exclusive
def test_deletes_outlive_a_restart_of_the_engine(route_to, engine, http_proxy, tmp_path, servers):
    def restart():
        forget_deletes(engine, route.index)
        servers.restart(engine.name)

    route = route_to(engine)
    share_a_document(route, http_proxy(engine), tmp_path, restart)


# Versions and tombstones.

@pytest.mark.soak(but=["opensearch-together", "meilisearch-apart"])
@pytest.mark.parametrize("batching", [{}, ONE_BY_ONE], ids=["together", "apart"])
def test_what_is_stale_is_dropped_and_counted(versioned, engine, batching):
    route = versioned(engine)
    stale = [{"id": 1, "rev": 4, "b": 1}, update(1, rev=3, b=2), deletion(1, rev=4)]
    messages = [{"id": 1, "rev": 5, "a": 1}, *stale, update(1, rev=5, c=1), update(1, rev=6, a=2)]
    assert send(route, messages, **batching) == len(stale)
    assert route.documents() == {"1": {"id": 1, "rev": 6, "a": 2, "c": 1}}


def test_a_delete_that_comes_before_its_document(versioned, engine):
    route = versioned(engine)
    send(route, [deletion(id, rev=5) for id in (1, 2, 3, 4)])
    late = [{"id": 1, "rev": 4}, update(2, rev=4), create(3, rev=4), deletion(4, rev=2),
            {"id": 4, "rev": 3}]
    assert send(route, late) == len(late)
    assert route.documents() == {}
    send(route, [{"id": 1, "rev": 6}])
    assert route.documents() == {"1": {"id": 1, "rev": 6}}


@pytest.mark.engines(only=["opensearch"])
def test_tombstones_expire(versioned, engine):
    route = versioned(engine)
    send(route, [deletion(1, rev=5)])
    route.publish([deletion(2, rev=5)])
    process = route.start(sink__tombstones_for="1s")
    wait_until(lambda: engine.count(route.tombstones) == 2, what="the second tombstone")
    wait_until(lambda: engine.count(route.tombstones) == 1, 10, "a sweep")
    assert route.stop(process) == []
    assert not process.logs("cannot delete old tombstones")
    send(route, [{"id": 1, "rev": 1}, {"id": 2, "rev": 1}])
    assert set(route.documents()) == {"2"}


@pytest.mark.soak(but=["meilisearch"])
def test_tombstones_are_swept_at_the_start(versioned, engine):
    route = versioned(engine)
    send(route, [deletion(1, rev=5)], sink__tombstones_for="1s")
    time.sleep(1)
    route.start()
    wait_until(lambda: engine.count(route.tombstones) == 0, 10, "a sweep")


@pytest.mark.soak(but=["meilisearch"])
def test_a_sweep_spares_a_tombstone_that_was_just_raised(versioned, engine, http_proxy):
    def stall_deletes(request):
        if "/delete" in request.path or b'{"delete"' in request.body:
            stalled.append(request)
            proxy.stall()

    route, proxy, stalled = versioned(engine), http_proxy(engine, stall_deletes), []
    send(route, [deletion(1, rev=5), deletion(2, rev=5)], sink__tombstones_for="1s")
    time.sleep(1)
    route.start(sink__url=proxy.url, queue__name=route.broker.declare_queue("classic"))
    wait_until(lambda: stalled, what="a sweep")
    send(route, [deletion(1, rev=9)], sink__url=http_proxy(engine, refuse_sweeps).url)
    proxy.release()
    wait_until(lambda: engine.count(route.tombstones) < 2, 10, "the end of the sweep")
    send(route, [{"id": 1, "rev": 7}])
    assert route.documents() == {}


def refuse_sweeps(request):
    if request.path.endswith(("/delete", "/fetch", "/_refresh")) and b'"ids"' not in request.body:
        return Reply(503)


@pytest.mark.engines
def test_a_write_without_a_version_leaves_the_stored_one(route_to, opensearch):
    """The second round is what a crash would replay."""
    route = route_to(opensearch)
    route.settings |= {
        "mapping.version": "{/rev}",
        "mapping.rules": '({ when = "{header.op}"; version = ""; })',
    }
    send(route, [{"id": id, "rev": 1} for id in (1, 2, 3)])
    unversioned = [update(1, a=1), deletion(2), Message({"id": 3}, {"op": "index"}), update(4)]
    newest = [{"id": id, "rev": 2} for id in (1, 2, 3, 4)]
    for _ in range(2):
        send(route, [*unversioned, *newest])
        assert route.documents() == by_id(newest)


@pytest.mark.soak(but=["meilisearch"])
def test_tombstones_outlive_a_rebuild(open_shop, engine):
    shop = open_shop(engine, 20)
    shop.settings.update({**VERSIONED, "sink.tombstones": engine.index_name()})
    export = shop.export()
    shop.go_live()
    shop.broker.publish("product.3", [deletion(3, rev=2)], shop.exchange)
    wait_until(lambda: "3" not in shop.documents(), what="the delete")
    del shop.rows["3"]
    shop.reindex("run", "--from", export)
    assert shop.documents() == shop.rows
    shop.broker.publish("product.3", [{"id": 3, "rev": 1}], shop.exchange)
    shop.await_rows()


# Updates.

@pytest.mark.soak
def test_many_small_updates_of_a_large_document(versioned, opensearch):
    route, stored = versioned(opensearch), {"id": 1, "rev": 0, "parts": [[0]] * 100_000}
    send(route, [stored])
    send(route, [update(1, rev=rev) for rev in range(1, 1001)])
    assert route.documents() == {"1": {**stored, "rev": 1000}}


def test_a_merge_that_outlasts_the_lease_is_kept(versioned, opensearch, http_proxy):
    def freeze_at_the_lookup(request):
        if is_lookup(request) and (reply := proxy.forward(request)).status == 200:
            lookups.append(request)
            process.signal(signal.SIGSTOP)
            threading.Timer(1.2, process.signal, [signal.SIGCONT]).start()
            return reply

    route, proxy = versioned(opensearch), http_proxy(opensearch, freeze_at_the_lookup)
    lookups = []
    opensearch.store(route.index, [{"id": 1, "rev": 1}])
    process = route.start(sink__url=proxy.url)
    route.publish([update(1, rev=2)])
    route.await_documents([{"id": 1, "rev": 2}])
    assert len(lookups) == 1


def test_an_update_may_skip_what_is_missing(route_to, engine):
    route = route_to(engine)
    send(route, [{"id": 1}, {"id": 2}])
    messages = [update(1, a=1), deletion(2), update(2, a=1), update(3, a=1), {"id": 4},
                update(4, b=1)]
    assert send(route, messages, mapping__if_missing="skip") == 2
    assert route.documents() == {"1": {"id": 1, "a": 1}, "4": {"id": 4, "b": 1}}


@pytest.mark.parametrize("merge, versions", [("top", False), ("engine", True)])
def test_how_objects_are_merged(versioned, route_to, engine, merge, versions):
    route = versioned(engine) if versions else route_to(engine)
    messages = [{"id": 1, "rev": 1, "a": 1, "o": {"x": 1, "y": 1}}, update(1, rev=2, o={"y": 2}),
                update(1, rev=3, o={"z": 3})]
    send(route, messages, mapping__merge=merge, batch__max_messages=2)
    deep = merge == "engine" and engine.name != "meilisearch"
    merged = {"x": 1, "y": 2, "z": 3} if deep else {"z": 3}
    assert route.documents() == {"1": {"id": 1, "rev": 3, "a": 1, "o": merged}}


@pytest.mark.soak(but=["opensearch-once", "meilisearch-never"])
@pytest.mark.parametrize("requeue", ["once", "never"])
def test_a_refused_update_parks_only_itself(versioned, engine, requeue):
    route = versioned(engine)
    bad = engine.bad_document(1, rev=9)
    route.publish([{"id": 1, "rev": 1}, update(1, rev=2, a=1), Message(bad, {"op": "update"}),
                   update(1, rev=3, b=1), update(2, rev=1)])
    assert [message.json() for message in route.run(failure__requeue=requeue)] == [bad]
    assert route.documents() == {"1": {"id": 1, "rev": 3, "a": 1, "b": 1}, "2": {"id": 2, "rev": 1}}


@pytest.mark.engines
def test_an_update_keeps_vectors_and_every_digit(versioned, opensearch):
    route = versioned(opensearch)
    route.index = opensearch.index_name()
    kinds = [{"type": "knn_vector", "dimension": 2}, {"type": "dense_vector", "dims": 2},
             {"type": "float"}]  # For an engine built without vectors.
    assert any(
        opensearch.request("PUT", f"/{route.index}", json={"mappings": {"properties": {"v": kind}}})
        for kind in kinds
    )
    numbers = '"price":0.10000000000000000000001,"big":9007199254740993,"round":1.50'
    send(route, [{"id": 1, "rev": 1, "v": [0.5, 0.25]}])
    send(route, [update(1, rev=2**63 - 1, a=1), update(1, rev=2**63 - 2, a=2)])
    source = opensearch.call("GET", f"/{route.index}/_source/1?_source_includes=v,a,rev")
    assert source == {"v": [0.5, 0.25], "a": 1, "rev": 2**63 - 1}

    route.index = opensearch.create_index()  # Beside vectors, the engine itself may round.
    send(route, [f'{{"id":1,"rev":1,{numbers}}}'])
    send(route, [update(1, rev=2, a=1)])
    assert numbers in opensearch.request("GET", f"/{route.index}/_doc/1").text


# Other writers, and failures.

@pytest.mark.engines(only=["changed", "deleted"])
@pytest.mark.parametrize("existed, other, outcome", [
    (True, {"id": 1, "rev": 2, "b": 1}, {"id": 1, "rev": 5, "a": 1, "b": 1}),
    (False, {"id": 1, "rev": 9}, {"id": 1, "rev": 9}),
    (True, None, None),
], ids=["changed", "created", "deleted"])
def test_a_conflict_means_look_again(versioned, opensearch, http_proxy, existed, other, outcome):
    def get_in_first(request):
        if request.is_write and len(proxy.writes) == 1:
            opensearch.call("PUT" if other else "DELETE", f"/{route.index}/_doc/1", other)

    route, proxy = versioned(opensearch), http_proxy(opensearch, get_in_first)
    if existed:
        opensearch.call("PUT", f"/{route.index}/_doc/1", {"id": 1, "rev": 1})
    send(route, [update(1, rev=5, a=1)], sink__url=proxy.url,
         mapping__if_missing="skip" if existed else "create")
    assert route.documents().get("1") == outcome


@pytest.mark.parametrize("slow, quick", [
    ({"id": 1, "rev": 3}, deletion(1, rev=5)), (deletion(1, rev=5), {"id": 1, "rev": 3}),
], ids=["write", "delete"])
def test_a_first_write_races_a_newer_delete(versioned, opensearch, stalled, slow, quick):
    route, rival = versioned(opensearch), versioned(opensearch)
    rival.index, rival.settings = route.index, route.settings
    route.publish([slow])
    process = route.start_draining(sink__url=stalled.url)
    wait_until(lambda: stalled.writes, what="the write")
    send(rival, [quick])
    stalled.release()
    assert route.finish(process) == []
    assert route.documents() == {}


def test_a_failing_lookup_parks_nothing(versioned, engine, http_proxy):
    def fail(request):
        if is_lookup(request) and mentions(request, route.index) and faults:
            return faults.pop()

    faults = [Reply(503), DROP, Reply(429), Reply(200, b"<html>"), Reply(500), Reply(404)] * 2
    route, proxy = versioned(engine), http_proxy(engine, fail)
    send(route, [{"id": 1, "rev": 5}])
    send(route, [{"id": 1, "rev": 4}, {"id": 2, "rev": 1}], sink__url=proxy.url)
    assert not faults
    assert route.documents() == {"1": {"id": 1, "rev": 5}, "2": {"id": 2, "rev": 1}}


@pytest.mark.soak(but=["write"])
@pytest.mark.parametrize("block", ["write", "closed"])
def test_a_blocked_tombstone_index_parks_nothing(versioned, opensearch, http_proxy, block):
    def tries():
        return sum(mentions(request, route.tombstones) for request in proxy.requests)

    route, proxy = versioned(opensearch), http_proxy(opensearch)
    send(route, [{"id": 1, "rev": 1}, deletion(2, rev=1)])
    with opensearch.blocked(route.tombstones, block):
        route.publish([deletion(1, rev=5), {"id": 1, "rev": 4}])
        process = route.start_draining(sink__url=proxy.url)
        wait_until(lambda: tries() > 8, what="several tries")
        assert set(route.documents()) == {"1"}
    assert route.finish(process) == []
    assert "sink.tombstones" in process.stderr
    assert route.documents() == {}


# Meilisearch.

@pytest.mark.parametrize("fetches_ids", [False, True])
def test_creates_on_meilisearch(route_to, meilisearch, http_proxy, fetches_ids):
    """The proxy stands in for a version before 1.14, or for a later one."""
    def fetch(request):
        if not request.path.endswith("/documents/fetch"):
            return None
        if not fetches_ids:
            return Reply(400, {"message": "Unknown field `ids`", "code": "bad_request"})
        asked = json.loads(request.body)
        found = [{field: document[field] for field in asked["fields"]}
                 for id, document in reversed(route.documents().items()) if id in asked["ids"]]
        return Reply(200, {"results": found[:asked["limit"]], "total": len(found)})

    route, proxy = route_to(meilisearch), http_proxy(meilisearch, fetch)
    count = 600 if fetches_ids else 40
    old = [{"id": id, "a": 0} for id in (3, "7", count - 1)]
    send(route, old)
    creates = [create(id, a=a) for a in (1, 2) for id in range(count)]
    assert send(route, creates, sink__url=proxy.url, batch__max_messages=2000) == count + len(old)
    assert route.documents() == {str(document["id"]): document for document in [
        *({"id": id, "a": 1} for id in range(count)), *old]}
    assert len(proxy.writes) == 1
    assert sum(map(is_lookup, proxy.requests)) == (2 if fetches_ids else 1 + count)


def test_a_late_write_of_a_killed_process_is_undone(versioned, meilisearch, http_proxy):
    """It reaches the engine only after the successor's lookup."""
    def keep_waiting(request):
        if request.is_write and len(proxy.writes) == 1:
            proxy.stall()
            return DROP
        if request.is_write and route.tombstones in request.path:
            proxy.forward(proxy.writes[0])

    route, proxy = versioned(meilisearch), http_proxy(meilisearch, keep_waiting)
    route.publish([{"id": 1, "rev": 1}])
    process = route.start(sink__url=proxy.url)
    wait_until(lambda: proxy.writes, what="the write")
    process.kill()
    route.await_depth(1)
    send(route, [deletion(1, rev=2)], sink__url=proxy.url)
    assert route.documents() == {}


def test_a_successor_waits_for_the_tasks_that_were_left(versioned, meilisearch, http_proxy):
    """The proxy plays a busy engine, which does the first delete just before the next task."""
    def keep_waiting(request):
        if request.is_write and route.index in request.path:
            tasks.append(request)
            if len(tasks) == 1:
                proxy.stall()
                return DROP
            if len(tasks) == 2:
                proxy.forward(tasks[0])
            seen.update(route.documents())

    route, proxy = versioned(meilisearch), http_proxy(meilisearch, keep_waiting)
    tasks, seen = [], {}
    route.settings["mapping.if_missing"] = "skip"
    send(route, [{"id": 1, "rev": 1, "name": "kettle"}])
    route.publish([update(1, rev=2, stock=1), deletion(1, rev=3), {"id": 2, "rev": 1}])
    process = route.start_draining(sink__url=proxy.url, batch__max_messages=2, batch__in_flight=1)
    wait_until(lambda: tasks, what="the delete")
    process.kill()
    route.await_depth(3)
    send(route, [], sink__url=proxy.url, **ONE_BY_ONE)
    assert "name" in seen.get("1", {"name"})
    assert set(route.documents()) == {"2"}


# Routing, the river's updates, and fetched documents.

@pytest.mark.parametrize("versions", [False, True])
def test_a_document_that_moves_leaves_no_copy(versioned, route_to, opensearch, versions):
    def copies():
        opensearch.count(route.index)
        hits = opensearch.call("GET", f"/{route.index}/_search")["hits"]["hits"]
        return sorted((hit["_id"], hit["_routing"]) for hit in hits)

    route = versioned(opensearch) if versions else route_to(opensearch)
    route.index = opensearch.index_name()
    opensearch.call("PUT", f"/{route.index}", {"settings": {"number_of_shards": 2}})
    route.settings.update({"mapping.routing": "{/shop}", "mapping.previous_routing": "{/was}"})
    # Some of these share a shard with "a", and some do not.
    moves = [{"id": id, "rev": 2, "shop": shop, "was": "a"} for id, shop in enumerate("abcdef")]
    first = [{"id": move["id"], "rev": 1, "shop": "a"} for move in moves]
    moved = [(str(move["id"]), move["shop"]) for move in moves]
    send(route, first)
    send(route, moves)
    assert copies() == moved
    send(route, first + moves)
    assert copies() == moved
    if versions:
        send(route, first)
        assert copies() == moved


def test_a_bulk_update_that_is_no_upsert(route_to, engine):
    def lines(action, id, *source):
        return "".join(json.dumps(line) + "\n" for line in ({action: {"_id": id}}, *source))

    route = route_to(engine)
    send(route, [{"id": "1"}, {"id": "2"}])
    change = {"doc": {"a": 1}, "doc_as_upsert": False}
    send(route, [lines("delete", "1"), lines("update", "1", change), lines("update", "2", change)],
         mapping__preset="river")
    assert route.documents() == {"2": {"id": "2", "a": 1}}


@pytest.mark.soak(but=["opensearch-False", "meilisearch-True"])
@pytest.mark.parametrize("versions", [False, True])
def test_a_field_set_from_what_was_fetched(versioned, route_to, engine, http_proxy, versions):
    def serve(request):
        id = int(request.path.removeprefix("/things/"))
        return Reply(404) if id == 2 else Reply(200, {"id": id, "seller": {"name": "Ann"}})

    route, service = versioned(engine) if versions else route_to(engine), http_proxy(engine, serve)
    send(route, [{"id": id, "rev": 5} for id in (1, 2, 3)])
    send(route, [{"id": 1, "rev": 6}, {"id": 2, "rev": 7}, {"id": 3, "rev": 4}],
         mapping__fetch=service.url + "/things/{/id}", mapping__fetch_delete_on=404,
         mapping__set='({ field = "by"; value = "{fetched/seller/name}"; })')
    fetched = {"seller": {"name": "Ann"}, "by": "Ann"}
    if versions:
        send(route, [{"id": 2, "rev": 6}])
        assert route.documents() == {"1": {"id": 1, "rev": 6, **fetched}, "3": {"id": 3, "rev": 5}}
    else:
        assert route.documents() == {"1": {"id": 1, **fetched}, "3": {"id": 3, **fetched}}
