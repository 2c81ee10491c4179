"""`bulkhop explain`. tests/unit/sentence_test.c has the rest of its sentences."""

import json
import re
from typing import Any

import pytest

from support.broker import Message
from support.http_proxy import Reply
from support.journal import own_journal
from support.trial import Trial, deletion

RULES = '({ when = "{/draft}"; is = ["true"]; op = "skip"; })'


@pytest.fixture
def route(route_to, engine):
    route = route_to(engine)
    route.settings |= {"sink.journal": own_journal(engine), "failure.requeue": "never"}
    return route


only_opensearch = pytest.mark.parametrize("engine", ["opensearch"], indirect=True)


def explain(route: Trial, id: str, *arguments: str, **settings: Any) -> dict[str, Any]:
    """The times in its sentence become T."""
    report = json.loads(route.command("explain", id, "--json", *arguments, **settings).stdout)
    return {**report, "summary": re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z", "T", report["summary"])}


def story(report: dict[str, Any]) -> list[tuple[Any, ...]]:
    return [(entry["op"], entry["outcome"], entry["version"]) for entry in report["history"]]


@pytest.mark.engines
def test_it_tells_the_fates_apart(route, engine):
    route.settings |= {"mapping.rules": RULES, "mapping.version": "{/rev}",
                       "mapping.version_field": "rev", "sink.tombstones": engine.index_name()}
    route.publish([{"id": id, "rev": 5} for id in ("stored", "deleted", "stale")])
    route.publish([{"id": "skipped", "draft": True}, engine.bad_document("parked", rev=1)])
    route.drain()
    route.publish([deletion("deleted", rev=6), deletion("stale", rev=6)])
    route.drain()
    route.publish([{"id": "stale", "rev": 1}])
    route.drain()

    reports = {id: explain(route, id)
               for id in ("never", "stored", "skipped", "parked", "deleted", "stale")}
    index, by = route.index, f"at T by the queue {route.queue}"
    assert {id: report["summary"] for id, report in reports.items()} == {
        "never": "Not stored; no message for it has come since T.",
        "stored": f"Stored in {index} {by}.",
        "skipped": f"Not stored in {index}; a rule skipped a message for it at T.",
        "parked": f"Not stored in {index}; a message for it was parked at T as refused.",
        "deleted": f"Deleted from {index} {by}.",
        "stale": f"Deleted from {index} {by}; a write at T was dropped, since its version 1 is "
                 "below 6.",
    }
    assert [id for id, report in reports.items() if report["stored"]] == ["stored"]
    assert [report["not_seen"] for report in reports.values()] == [[]] * 6
    assert story(reports["stale"]) == [
        ("index", "stored", 5), ("delete", "stored", 6), ("index", "stale", 1)]
    assert reports["stale"]["tombstones"] == [
        {"index": index, "version_field": "rev", "version": 6}]
    assert "not a number" in reports["parked"]["parked"][0]["error"]
    assert route.broker.depth(route.dead) == 1
    assert explain(route, "stale", "--since", "now")["history"] == []

    lines = route.command("explain", "stale").stdout.splitlines()
    assert [line.partition(":")[0] for line in lines[:-2] if "tasks" not in line] == [
        "Stored", "Entry", "Entry", "Entry", "Tombstone", "Queue", "Covered"]
    assert lines[-1].endswith("its version 1 is below 6.")

    route.publish([{"id": "waiting", "rev": 1}])
    assert explain(route, "waiting")["summary"] == (
        f"Not stored; a message for it may still wait, since the queue {route.queue} holds "
        "1 message and has no consumer.")


@only_opensearch
def test_a_tombstone_tells_of_a_delete_that_has_no_entry(route, engine):
    route.settings |= {"mapping.version": "{/rev}", "sink.tombstones": engine.index_name()}
    route.publish([deletion(1, rev=6)])
    route.drain(sink__journal="")
    assert explain(route, "1")["summary"] == (
        f"Deleted from {route.index} with version 6; the journal cannot tell whether a message "
        "for it came.")


@only_opensearch
def test_a_message_that_waits_behind_a_blocked_index(route, engine):
    route.publish([{"id": 0}])
    route.drain()
    route.publish([{"id": 1}])
    with engine.blocked(route.index, "write"):
        route.start().wait_for_log(level="warn")
        assert explain(route, "1")["summary"] == (
            f"Not stored; a message for it may still wait, since the index {route.index} takes "
            "no writes.")
    route.await_documents([{"id": 0}, {"id": 1}])
    assert explain(route, "1")["stored"]


@only_opensearch
@pytest.mark.parametrize("journal", [True, False], ids=["by-entry", "by-search"])
def test_a_routed_document_is_found(route, engine, journal):
    route.index = engine.index_name()
    engine.call("PUT", f"/{route.index}", {
        "settings": {"number_of_shards": 2, "number_of_replicas": 0},
        "mappings": {"_routing": {"required": True}}})
    route.settings |= {"mapping.routing": "{/shop}", **({} if journal else {"sink.journal": ""})}
    route.publish([{"id": 1, "shop": "north"}])
    route.drain()
    assert explain(route, "1")["stored_in"] == [{"index": route.index, "routing": "north"}]
    assert explain(route, "2")["stored"] is False


@pytest.mark.soak(but=["meilisearch"])
def test_indexes_that_messages_choose(route, engine):
    prefix = engine.index_name()
    route.settings |= {"mapping.index": prefix + "-{/to}", "sink.indexes": prefix + "-*"}
    route.publish([{"id": 1, "to": "a"}])
    route.drain()  # Writes to two indexes may end in either order.
    route.publish([{"id": 1, "to": "b"}, deletion(1, to="b")])
    route.drain()
    assert explain(route, "1")["summary"].endswith(f"; the id is stored in {prefix}-a.")
    assert story(explain(route, "1", "--index", f"{prefix}-a")) == [("index", "stored", None)]
    assert explain(route, "1", sink__journal="")["summary"].startswith(f"Stored in {prefix}-a;")
    # Another team's document of that id, in the same journal.
    other = explain(route, "1", mapping__index=route.index, queue__name=route.broker.queue_name())
    assert (other["stored"], other["history"]) == (False, [])


@only_opensearch
def test_a_fetch_that_finds_nothing_is_a_delete(route, engine, http_proxy):
    service = http_proxy(engine, lambda request: Reply(410))
    engine.store(route.index, [{"id": 1}])
    route.publish([{"id": 1}, {"id": 2}])
    route.drain(mapping__fetch=service.url + "/things/{/id}")
    assert story(explain(route, "1")) == [("delete", "stored", None)]
    assert story(explain(route, "2")) == [("delete", "missing", None)]


@only_opensearch
def test_a_long_dead_letter_queue_is_read_only_for_a_document_that_was_parked(route, engine):
    route.publish([engine.bad_document("bad")] * 25)
    route.drain()
    route.broker.publish(route.dead, [Message(b"?", {"bulkhop-id": "other"})] * 10_000)
    (unseen,) = explain(route, "good")["not_seen"]
    assert f"{route.dead}: it holds 10025 messages" in unseen
    report = explain(route, "bad")
    assert (len(report["parked"]), report["parked_left_out"]) == (20, 5)


@only_opensearch
def test_other_peoples_text_cannot_steer_a_terminal(route):
    id = "a\x1b[2J\x9b\nb"
    route.publish([{"id": id, "shop": id, "stock": id}])
    route.drain(mapping__routing="{/shop}")
    text = route.command("explain", id).stdout
    assert "Parked:" in text and not re.search("[\x1b\x9b]|^b", text, re.MULTILINE)
    raw = route.command("explain", id, "--json").stdout
    assert not re.search("[\x1b\x9b]", raw) and json.loads(raw)["id"] == id


@only_opensearch
def test_it_says_what_it_could_not_see(route, engine, http_proxy, amqp_proxy):
    route.publish([engine.bad_document(1)])
    route.drain()
    for closed in (search := http_proxy(engine), broker := amqp_proxy()):
        closed.refuse()
    report = explain(route, "1", expect=1, sink__url=search.url)
    assert report["summary"] == (
        "Whether it is stored is unknown; a message for it is parked as refused.")
    assert report["stored"] is None and report["not_seen"][0].startswith("the engine: ")
    report = explain(route, "2", expect=1, broker__url=broker.url)
    assert report["summary"] == "Not stored; no message for it has been settled since T."
    assert "expected the id" in route.command("explain", expect=2).stderr
