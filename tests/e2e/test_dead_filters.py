"""Working through many parked messages: `dead summary`, the filters, and what a message names."""

import json
from datetime import datetime, timedelta, timezone

import pika
import pytest

from support.broker import Message
from support.dialects import Dialect
from support.route import Route, ids, numbered
from support.waiting import wait_until

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.fixture
def route(route):
    route.settings["failure.requeue"] = "never"
    return route


def summary(route, *flags):
    return json.loads(route.command("dead", "summary", "--json", *flags).stdout)


def listed(route, *flags, **settings):
    lines = route.command("dead", "list", "--json", *flags, **settings).stdout.splitlines()
    return [json.loads(line) for line in lines]


def listed_ids(route, *flags, **settings):
    return [json.loads(each["body"])["id"] for each in listed(route, *flags, **settings)]


def park(route, messages, kind="classic"):
    """With the headers of 0.1.0, which has none for the index and the id."""
    limit = {"x-delivery-limit": 10**9} if kind == "quorum" else None
    route.broker.declare_queue(kind, limit, route.dead)
    route.broker.publish(route.dead, messages, headers={
        "bulkhop-reason": "refused", "bulkhop-error": "no", "bulkhop-queue": route.queue,
        "bulkhop-time": "2026-01-05T10:00:00.000Z",
    })


def test_a_bad_deploy_is_worked_through_cause_by_cause(route):
    def spoil(id):
        return [{"stock": f"lots, 'n' [{id}]"}, {"stock": 10**20 + id}, {"price": f"{id} euro"},
                {"rev": f"v{id}"}][id % 4]

    route.settings["mapping.version"] = "{/rev}"
    route.publish([{"id": "good", "rev": 1, "stock": 1, "price": 1.5}])
    route.drain()
    route.publish({"id": id, "rev": 1, **spoil(id)} for id in range(2000))
    route.drain()

    found = summary(route)
    stock, *others = found["kinds"]
    price, version = sorted(others, key=lambda kind: kind["reason"], reverse=True)
    assert (found["total"], found["reasons"]) == (2000, {"refused": 1500, "invalid_version": 500})
    assert [kind["count"] for kind in found["kinds"]] == [1000, 500, 500]
    assert "[stock]" in stock["error"] and "[price]" in price["error"]
    assert (version["example"]["index"], version["example"]["id"]) == (route.index, "3")
    text = route.command("dead", "summary").stdout
    example = stock["example"]["error"].replace("\n", " ")
    assert text.startswith("2000 parked: 500 invalid_version, 1500 refused\n\n"
                           f"1000 refused  {stock['first']} to {stock['last']}\n"
                           f"  error:   {stock['error']}\n  such as: {example}\n")

    order = listed_ids(route)
    process = route.command("dead", "purge", "--yes", "--error", price["error"])
    assert process.stdout == "purged 500 messages\n"
    route.command("dead", "replay", "--error", version["error"])
    route.drain(mapping__version=None, mapping__drop="rev")
    assert set(route.documents()) == {"good", *map(str, range(3, 2000, 4))}
    assert listed_ids(route) == [id for id in order if id % 4 < 2]
    assert listed_ids(route, "--id", "1001", "--id", "2") == [1001]
    assert summary(route, "--error", "*[stock]*", "--limit", "7")["total"] == 7


def test_meilisearch_errors_are_of_a_kind_too(bulkhop, broker, meilisearch):
    route = Route(bulkhop, broker, meilisearch)
    task = meilisearch.request("PATCH", f"/indexes/{route.index}/settings",
                               json={"sortableAttributes": ["_geo"]})
    meilisearch.finished_task(task.json()["taskUid"])
    route.publish([{"id": "abc", "_geo": "here"}, {"id": 2, "_geo": [1, 2]}, {"id": "a b"},
                   {"id": "c.d"}, {"id": "é"}])
    route.drain(failure__requeue="never", batch__max_wait="10ms")
    kinds = summary(route)["kinds"]
    counts = [(kind["reason"], kind["count"]) for kind in kinds]
    assert counts == [("invalid_id", 3), ("refused", 2)]
    assert listed_ids(route, "--id", "a b") == ["a b"]


def test_the_log_and_the_headers_name_the_document(route):
    route.publish([{"id": "good", "stock": 1}])
    route.drain()
    route.publish([Message({"id": 'a "b"\n', "stock": "x"}, {"traceparent": TRACE}),
                   Message({"stock": 1}, {"bulkhop-id": "stale"}), {"id": "x" * 600}])
    process = route.drain()

    (line,) = process.logs("message parked", reason="refused")
    assert (line["index"], line["id"], line["traceparent"]) == (route.index, 'a "b"\n', TRACE)
    for line in process.logs("message parked", reason="invalid_id"):
        assert line["index"] == route.index and not {"id", "traceparent"} & set(line)
    assert sorted(each.get("id", "") for each in listed(route)) == ["", "", 'a "b"\n']
    assert f'  index: {route.index}\n  id:    a "b" \n' in route.command("dead", "list").stdout
    route.command("dead", "replay")
    for message in route.broker.drain(route.queue):
        assert not {"bulkhop-index", "bulkhop-id"} & set(message.headers)


def test_a_message_of_several_documents_names_the_one_that_failed(route):
    route.settings["mapping.format"] = "array"
    route.publish([[{"id": 1, "stock": 1}, {"id": 2, "stock": "x"}, {"id": 3}]])
    route.drain()
    assert [each["id"] for each in listed(route)] == ["2"]
    assert [len(listed(route, "--id", id)) for id in "1234"] == [1, 1, 1, 0]


def test_an_element_that_cannot_be_mapped_is_named(route):
    route.settings.update({"mapping.each": "/parts", "mapping.id": "{/id}-{item/n}",
                           "mapping.version": "{item/rev}"})
    route.publish([{"id": 1, "parts": [{"n": 1, "rev": 1}, {"n": 2}]}, {"id": 2, "parts": 5}])
    route.drain()
    assert [each.get("id") for each in listed(route)] == ["1-2", None]


def test_the_header_decides_after_the_mapping_has_changed(route):
    park(route, [Message({"id": 1}, {"bulkhop-id": "2"})])
    assert [listed_ids(route, "--id", id) for id in "12"] == [[], [1]]


def test_messages_of_the_last_release_are_found_by_the_mapping(route):
    park(route, [{"id": 1, "rev": 1}, {"id": 2}, b"{", {"id": 1, "rev": 2}])
    assert listed_ids(route, "--id", "1") == [1, 1]
    assert listed_ids(route, "--id", "2", mapping__version="{/rev}") == [2]
    process = route.command("dead", "list", "--id", "1", mapping__index=None)
    assert process.stdout == "" and process.logs("name no id", messages=4)
    assert summary(route)["kinds"] == [{
        "count": 4, "reason": "refused", "error": "no", "example": {"error": "no"},
        "first": "2026-01-05T10:00:00.000Z", "last": "2026-01-05T10:00:00.000Z",
    }]


def test_since_and_until(route):
    recent = (datetime.now(timezone.utc) - timedelta(hours=1)).isoformat()
    times = ["2026-01-04T23:59:59.999Z", "2026-01-05T00:00:00.000Z", recent, ""]
    park(route, [Message({"id": id}, {"bulkhop-time": time}) for id, time in enumerate(times)])
    assert listed_ids(route, "--since", "2026-01-05") == [1, 2]
    assert listed_ids(route, "--until", "2026-01-05 01:00:00+01:00") == [0, 1]
    assert listed_ids(route, "--since", "90m") == [2]
    assert listed_ids(route, "--since", "2026-01-05", "--until", "90m") == [1]
    process = route.command("dead", "list", "--since", "1m")
    assert process.stderr == "no parked messages fit; 4 do not\n"
    question = route.command("dead", "purge", "--since", "2026-01-05", "--id", "7", "--error", "n*",
                             expect=1).stderr
    assert 'since 2026-01-05T00:00:00.000Z for the id "7" with the error "n*" in' in question


@pytest.mark.parametrize("flags, words", [
    (["--since", "24"], "--since: expected a time"),
    (["--until", "yesterday"], "--until: expected a time"),
    (["--since", "1h", "--until", "2h"], "later than"),
    (["--id", ""], "empty"),
    (["--id", "1", "--set", "mapping.id={nothing}"], "mapping.id"),
])
def test_a_doubtful_filter_purges_nothing(route, flags, words):
    park(route, numbered(2))
    assert words in route.command("dead", "purge", "--yes", *flags, expect=2).stderr
    assert route.broker.depth(route.dead) == 2


def test_a_summary_of_none_of_strangers_and_of_endless_kinds(route):
    assert summary(route) == {"total": 0, "reasons": {}, "kinds": []}
    words = ("".join("abcdefghij"[int(digit)] for digit in str(n)) for n in range(1200))
    park(route, [Message({}, {"bulkhop-error": word}) for word in words])
    route.broker.publish(route.dead, [{}])
    found = summary(route)
    assert found["reasons"] == {"unknown": 1, "refused": 1200}
    assert (len(found["kinds"]), found["kinds"][0]["error"]) == (1002, "*")
    assert found["kinds"][-1]["first"] is None


@pytest.mark.soak(but=["purge-quorum"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
@pytest.mark.parametrize("verb", ["replay", "purge"])
def test_a_kill_leaves_the_rest_in_order(bulkhop, route, amqp_proxy, kind, verb):
    class SilentInSecondRound(Dialect):
        def from_client(self, method, place):
            if isinstance(method, pika.spec.Basic.Ack) and method.delivery_tag > 5500:
                link.silence(to_broker=False)
            return super().from_client(method, place)

    count, link = 10_500, amqp_proxy(dialect=SilentInSecondRound())
    park(route, (Message({"id": id}, {"bulkhop-error": "odd" if id % 10 == 1 else "no"})
                 for id in range(count)), kind)
    undated = ["--allow-gaps"] if verb == "replay" else []
    command = ["dead", verb, "--yes", "--error", "odd", *undated]
    process = bulkhop.start(*command, "--broker", link.url, "--queue", route.queue)
    wait_until(lambda: len(link.methods("basic.ack")) > 550)
    process.kill()
    link.cut()
    assert process.stdout == ""
    rest = [id for id in range(count) if id % 10 != 1]
    wait_until(lambda: route.broker.depth(route.dead) > len(rest))

    left = listed_ids(route)
    assert left == sorted(left) and len(rest) < len(left) < count
    route.command(*command)
    assert listed_ids(route) == rest
    replayed = set(range(1, count, 10)) if verb == "replay" else set()
    assert set(ids(route.broker.drain(route.queue))) == replayed


def test_filters_may_be_repeated_and_an_index_spares_the_others(route):
    park(route, [Message({"id": 0}, {"bulkhop-error": "a", "bulkhop-index": "one"}),
                 Message({"id": 1}, {"bulkhop-error": "b", "bulkhop-reason": "invalid_id"}),
                 Message({"id": 2}, {"bulkhop-error": "c", "bulkhop-index": "two"})])
    route.broker.publish(route.dead, [{"id": 3}])
    assert listed_ids(route, "--error", "a", "--error", "c") == [0, 2]
    assert listed_ids(route, "--reason", "invalid_id", "--reason", "unknown") == [1, 3]
    assert listed_ids(route, "--index", "{/to}") == [0, 1, 2, 3]
    assert listed_ids(route, "--index", "one") == [0, 1, 3]
    process = route.command("dead", "purge", "--yes", "--index", "one")
    assert listed_ids(route) == [1, 2, 3]
    assert process.logs("other indexes", messages=1) and process.logs("name no index", messages=2)
