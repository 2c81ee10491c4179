"""Deletes that are remembered: whatever deleted a document, an older write leaves it deleted."""

import hashlib
import json
import time

import pytest

from support.broker import Message
from support.http_proxy import Reply
from support.trial import by_id, deletion
from support.waiting import wait_until

FORBIDDEN = {"type": "security_exception", "reason": "no permissions"}
BAN = """({ when = "{header.ban}"; op = "delete"; version = ""; version_field = "";
            where = ({ field = "seller"; value = "{/seller}"; }); })"""
KINDS = pytest.mark.parametrize("kind", [
    "opensearch", pytest.param("opensearch-field", marks=pytest.mark.soak), "meilisearch-field"])


@pytest.fixture
def versioned(route_to, request):
    """versioned(kind): a route with versions, whose engine forgets a delete's version at once."""

    def make(kind="opensearch"):
        name, _, field = kind.partition("-")
        route = route_to(request.getfixturevalue(name))
        route.tombstones = route.engine.index_name()
        route.settings |= {"mapping.version": "{/rev}", "sink.tombstones": route.tombstones}
        if field:
            route.settings["mapping.version_field"] = "rev"
        if name == "opensearch":
            route.engine.call("PUT", f"/{route.index}/_settings", {"index.gc_deletes": "0s"})
        return route

    return make


def row(id, rev, **fields):
    return {"id": id, "rev": rev, **fields}


def send(route, messages, **settings):
    """None may be parked. Returns how many were dropped."""
    route.publish(messages)
    process = route.start_draining(**settings)
    assert route.finish(process) == []
    return sum(int(line["dropped"]) for line in process.logs("batch stored"))


def rival_of(route, versioned):
    rival = versioned()
    rival.index, rival.settings = route.index, dict(route.settings)
    return rival


def assert_remembered(route, **fields):
    """Documents 1 and 2 have been deleted at version 5."""
    assert route.documents() == {}
    assert send(route, [row(1, 4, **fields), row(2, 5, **fields)]) == 1
    assert route.documents() == by_id([row(2, 5, **fields)])


def test_a_delete_outlasts_the_engines_memory(versioned):
    route = versioned()
    send(route, [row(1, 3)])
    send(route, [deletion(1, rev=5), deletion(2, rev=5)])
    assert_remembered(route)


@KINDS
def test_a_where_leaves_the_stored_version(versioned, kind):
    route = versioned(kind)
    route.engine.make_matchable(route.index, "seller")
    route.settings["mapping.rules"] = BAN
    send(route, [row(1, 5, seller="a"), row(2, 5, seller="a"),
                 Message({"seller": "a"}, {"ban": "yes"})])
    assert_remembered(route, seller="a")


@KINDS
def test_a_repair_leaves_the_stored_version(versioned, kind, tmp_path):
    route, kept = versioned(kind), [row(id, 1) for id in range(10, 40)]
    send(route, [row(1, 5), row(2, 5), *kept])
    export = tmp_path / "export.jsonl"
    export.write_text("\n".join(map(json.dumps, kept)))
    route.command("verify", "--repair", "--no-live", "--from", export)
    assert route.documents() == by_id(kept)
    assert send(route, [row(1, 4), row(2, 5)]) == 1
    assert route.documents() == by_id([row(2, 5), *kept])


@KINDS
def test_a_delete_in_a_pattern_is_remembered_where_nothing_is_stored(versioned, kind):
    route = versioned(kind)
    route.settings |= {"mapping.index": f"{route.index}{{header.to|''}}",
                       "sink.indexes": f"{route.index}*"}
    send(route, [row(1, 3), row(4, 9)])
    send(route, [Message(row(id, 5), {"op": "delete", "to": "*"}) for id in (1, 2, 3, 4)])
    assert send(route, [row(1, 4), row(2, 5), Message(row(3, 4), {"to": "-new"})]) == 2
    assert route.documents() == by_id([row(2, 5), row(4, 9)])
    assert route.engine.count(f"{route.index}-new") == 0


@KINDS
def test_without_tombstones_versions_may_begin_again(versioned, kind):
    route = versioned(kind)
    route.settings["sink.tombstones"] = ""
    send(route, [row(1, 3)])
    send(route, [deletion(1, rev=5), deletion(2, rev=5)])
    assert route.documents() == {}
    time.sleep(1)  # The clock by which the engine forgets a delete ticks five times a second.
    assert send(route, [row(1, 1), row(2, 1)]) == 0
    assert route.documents() == by_id([row(1, 1), row(2, 1)])
    assert "sink.tombstones is off" in route.command("check").stdout


def test_a_tombstone_has_the_key_that_it_always_had(versioned):
    route = versioned("opensearch-field")
    for id in (1, 2):
        key = hashlib.sha256(f"{route.index}\0rev\0{id}".encode()).hexdigest()
        route.engine.call("PUT", f"/{route.tombstones}/_doc/{key}?version=5&version_type=external",
                          {"version": 5, "expires_at": 4_000_000_000_000})
    assert_remembered(route)


def test_a_batch_has_one_look_and_reads_no_document(versioned, opensearch, http_proxy):
    def looks():
        return [json.loads(request.body)["docs"] for request in proxy.requests
                if "/_mget" in request.path]

    def write(rev):
        proxy.requests.clear()
        route.publish([row(id, rev) for id in range(10) for _ in range(2)])
        wait_until(lambda: route.documents().get("9") == row(9, rev), what="the batch")
        assert {key["_index"] for keys in looks() for key in keys} == {route.tombstones}
        return [len(keys) for keys in looks()]

    route, proxy = versioned(), http_proxy(opensearch)
    route.start(sink__url=proxy.url, batch__max_messages=20, batch__max_wait="10s")
    write(1)
    assert write(2) == [1], "their index is missing"
    send(rival_of(route, versioned), [deletion(5, rev=9)])
    assert write(3) == [1, 10]
    assert write(4) == [10]
    assert "5" not in route.documents()


@pytest.mark.parametrize("right", ["read", "write"])
def test_versions_work_without_the_right_to_tombstones(versioned, opensearch, http_proxy, right):
    def forbid(request):
        if route.tombstones not in request.path + request.body.decode():
            return None
        if right == "read" or request.is_write:
            return Reply(403, {"status": 403, "error": FORBIDDEN})

    route, proxy = versioned(), http_proxy(opensearch, forbid)
    route.settings["sink.url"] = proxy.url
    route.publish([row(1, 3), row(2, 3), row(2, 2), deletion(1, rev=5), deletion(3, rev=5)])
    process = route.drain(batch__max_messages=1, queue__prefetch=1)
    assert route.documents() == by_id([row(2, 3)])
    assert len(process.logs(level="warn")) == 1 and "cannot keep tombstones" in process.stderr
    assert "brings the document back" in route.command("check").stdout


def test_a_copy_of_an_index_takes_no_notice_of_tombstones(open_shop, opensearch):
    shop = open_shop(opensearch, 5)
    key = hashlib.sha256(f"{shop.index}\0\0{next(iter(shop.rows))}".encode()).hexdigest()
    tombstones = shop.settings["sink.tombstones"] = opensearch.index_name()
    opensearch.call("PUT", f"/{tombstones}/_doc/{key}",
                    {"version": 99, "expires_at": 4_000_000_000_000})
    before = shop.documents()
    shop.go_live()
    shop.reindex("run", "--from", f"index:{shop.index}")
    assert shop.documents() == before


# Races with another consumer.

def stall_first_write(proxy, index):
    def hook(request):
        if request.is_write and f'"{index}"'.encode() in request.body:
            proxy.hook = None
            stalled.append(request)
            proxy.stall()

    stalled, proxy.hook = [], hook
    return stalled


@pytest.mark.parametrize("slow", ["write", "tombstone"])
@pytest.mark.soak(but=["write"])
def test_a_slow_request_does_not_undo_a_delete(versioned, opensearch, http_proxy, slow):
    route, proxy = versioned(), http_proxy(opensearch)
    messages = [row(1, 3), deletion(1, rev=5)][::1 if slow == "write" else -1]
    stalled = stall_first_write(proxy, route.index if slow == "write" else route.tombstones)
    route.publish(messages[:1])
    process = route.start_draining(sink__url=proxy.url)
    wait_until(lambda: stalled, what="the request")
    send(rival_of(route, versioned), messages[1:])
    time.sleep(5)  # The engine is trusted to remember a delete for that long.
    proxy.release()
    assert route.finish(process) == []
    assert route.documents() == {}


def test_a_write_races_a_delete_in_a_pattern(versioned, opensearch, http_proxy):
    route, proxy = versioned(), http_proxy(opensearch)
    route.settings["sink.indexes"] = f"{route.index}*"
    stalled = stall_first_write(proxy, route.index)
    route.publish([row(1, 3)])
    process = route.start_draining(sink__url=proxy.url)
    wait_until(lambda: stalled, what="the write")
    send(rival_of(route, versioned), [deletion(1, rev=5)], mapping__op="delete",
         mapping__index=f"{route.index}*")
    proxy.release()
    assert route.finish(process) == []
    assert route.documents() == {}


def test_a_late_write_of_a_killed_process_is_undone(versioned, opensearch, http_proxy):
    route, proxy = versioned(), http_proxy(opensearch)
    stalled = stall_first_write(proxy, route.index)
    route.publish([row(1, 3)])
    process = route.start(sink__url=proxy.url)
    wait_until(lambda: stalled, what="the write")
    process.kill()
    send(rival_of(route, versioned), [deletion(1, rev=5)])
    proxy.release()
    wait_until(route.documents, what="the late write")
    assert send(route, []) == 1
    assert route.documents() == {}
