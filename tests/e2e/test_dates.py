"""How the consumer judges republished and replayed messages."""

import re
import time

import pytest

from support.broker import Message
from support.http_proxy import Reply
from support.journal import SKEW, as_of, entries, own_journal
from support.route import numbered
from support.trial import deletion
from support.waiting import wait_until

BAN = """{ when = "{header.op}"; is = ["ban"]; op = "delete";
           where = ({ field = "seller"; value = "{/seller}"; }); }"""
PARK = '{ when = "{header.bad}"; op = "park"; }'


def update(id, **fields):
    return Message({"id": id, **fields}, {"op": "update"})


def reasons(parked):
    return {message.json()["id"]: message.headers["bulkhop-reason"] for message in parked}


def replay(route, parked):
    """As a shovel would, once whatever was wrong with them is mended."""
    route.publish(Message(message.body, {k: v for k, v in message.headers.items() if k != "bad"})
                  for message in parked)


def park(route, messages):
    route.publish(messages, headers={"bad": "yes"})
    wait_until(lambda: route.broker.depth(route.dead) == len(messages))
    return route.broker.drain(route.dead)


@pytest.fixture
def route(route_to, engine):
    route = route_to(engine)
    engine.make_matchable(route.index, "seller")
    route.settings["mapping.rules"] = f"({PARK}, {BAN})"
    return route


@pytest.mark.engines
def test_a_republished_copy_gives_way_to_any_later_change(route):
    route.publish(numbered(5))
    route.run()
    time.sleep(SKEW)
    header = as_of()
    route.publish([{"id": 1, "stock": 1}, deletion(2), update(3, stock=3), deletion(9),
                   Message({"seller": "b"}, {"op": "ban"})])
    route.publish([*({"id": id, "new": True} for id in (0, 1, 2, 3, 8, 9)),
                   {"id": 7, "seller": "b"}, {"id": 0, "new": "twice"}], headers=header)
    assert route.run() == []
    assert route.documents() == {
        "0": {"id": 0, "new": "twice"}, "1": {"id": 1, "stock": 1}, "3": {"id": 3, "stock": 3},
        "4": {"id": 4}, "8": {"id": 8, "new": True},
    }


@pytest.mark.soak(but=["opensearch"])
def test_of_two_republishes_the_later_date_wins(route):
    route.publish([Message({"id": 1, "stock": 2}, as_of(10)), Message({"id": 1}, as_of(20)),
                   Message({"id": 2}, as_of(20)), Message({"id": 2, "stock": 2}, as_of(10))])
    assert route.run() == []
    assert route.documents() == {"1": {"id": 1, "stock": 2}, "2": {"id": 2, "stock": 2}}


@pytest.mark.engines
def test_a_replayed_message_is_dropped_only_on_proof(route):
    process = route.start()
    route.publish(numbered(4))
    parked = park(route, [{"id": id, "stock": 1} for id in range(4)] + [{"id": 4, "seller": "b"}])
    route.publish([{"id": 1, "stock": 2}, deletion(2), update(3, name="x"),
                   Message({"seller": "b"}, {"op": "ban"})])
    replay(route, parked)
    wanted = [{"id": 0, "stock": 1}, {"id": 1, "stock": 2}, {"id": 3, "name": "x"}]
    route.await_documents(wanted)
    wait_until(lambda: route.broker.depth(route.dead) == 1)
    (again,) = route.stop(process)
    assert reasons([again]) == {3: "conflict"}
    assert again.headers["bulkhop-received"] == parked[3].headers["bulkhop-received"]
    route.await_documents(wanted)


@pytest.mark.soak(but=["opensearch"])
def test_an_earlier_write_that_comes_again_does_not_supersede(route, engine, http_proxy):
    proxy = http_proxy(engine)
    proxy.hook = proxy.stall_writes
    process = route.start(sink__url=proxy.url)
    route.publish([{"id": 1, "stock": 1}])
    parked = park(route, [{"id": 1, "stock": 2}])
    time.sleep(SKEW)
    process.kill()
    proxy.close()
    replay(route, parked)
    assert reasons(route.run()) == {1: "conflict"}


@pytest.mark.soak(but=["opensearch"])
def test_a_replayed_where_spares_what_has_changed_since(route):
    process = route.start()
    route.publish([{"id": 1, "seller": "b"}, {"id": 2, "seller": "b"}])
    parked = park(route, [Message({"seller": "b"}, {"op": "ban"})])
    later = [{"id": 2, "seller": "b", "stock": 1}, {"id": 3, "seller": "b"}]
    route.publish(later)
    replay(route, parked)
    route.await_documents(later)
    assert route.stop(process) == []


@pytest.mark.parametrize("engine", ["opensearch"], indirect=True)
def test_a_date_that_cannot_be_is_parked(route):
    route.publish([Message({"id": 1}, {"bulkhop-as-of": "yesterday"}),
                   Message({"id": 2}, as_of(-90)),
                   Message({"id": 3}, {"bulkhop-received": 17}), Message({"id": 4}, as_of(-30)),
                   Message({"id": 5}, {"bulkhop-as-of": int(time.time() * 1000)})])
    assert reasons(route.run()) == dict.fromkeys((1, 2, 3), "invalid_date")
    assert set(route.documents()) == {"4", "5"}


@pytest.mark.soak(but=["opensearch-500-2s", "meilisearch-403-1h"])
@pytest.mark.parametrize("status, retry_for", [(403, "1h"), (500, "2s")])
def test_without_the_journal_a_dated_message_is_not_written(route, engine, http_proxy, status,
                                                            retry_for):
    def fail_reads(request):
        is_read = "_search" in request.path or b'"filter"' in request.body
        return Reply(status, {"error": "no"}) if is_read else None

    proxy = http_proxy(engine)
    proxy.journal_hook = fail_reads
    process = route.start(sink__url=proxy.url, failure__retry_for=retry_for)
    route.publish([Message({"id": 1}, as_of()), {"id": 2}])
    route.await_documents([{"id": 2}])
    wait_until(lambda: route.broker.depth(route.dead) == 1)
    assert reasons(route.stop(process)) == {1: "conflict"}
    assert set(route.documents()) == {"2"}


@pytest.mark.parametrize("engine", ["opensearch"], indirect=True)
def test_changes_are_forgotten_once_the_dates_have_moved_on(route, engine, http_proxy):
    def note_date(request):
        dates.update(re.findall(rb'"newest":{"gt":(\d+)', request.body))

    def has_moved_on():
        route.publish([{"id": 1}], headers=as_of())
        time.sleep(0.2)
        return len(dates) > 1

    proxy, dates = http_proxy(engine), set()
    proxy.journal_hook = note_date
    route.start(sink__url=proxy.url, sink__journal=own_journal(engine), sink__journal_for="1s")
    wait_until(has_moved_on)


@pytest.mark.parametrize("engine", ["opensearch"], indirect=True)
def test_an_id_of_odd_bytes_is_known_again(route):
    ids = ["a\0b", "=1 x", '"\\/', "\n\t\x7f", "\U0001f600\uffff", " ", "*", "é" * 256]
    route.publish({"id": id, "stock": 1} for id in ids)
    route.publish([{"id": id} for id in [*ids, "a"]], headers=as_of(60))
    assert route.run() == []
    assert route.documents() == {"a": {"id": "a"}, **{id: {"id": id, "stock": 1} for id in ids}}


@pytest.fixture
def lanes(route, broker, tmp_path):
    """Starts a consumer of the route's queue and of `route.lane`."""
    route.lane = broker.declare_queue("classic")
    (tmp_path / "conf").write_text(
        f'queues = ({{ name = "{route.queue}"; }}, '
        f'{{ name = "{route.lane}"; lane = "background"; }});'
    )

    def start(**settings):
        process = route.start("-c", str(tmp_path / "conf"), queue__name=None, **settings)
        process.wait_for_log("subscribed", queue=route.lane)
        return process

    return start


def test_a_lane_dates_its_republish_and_keeps_the_date_over_a_crash(route, broker, lanes):
    process = lanes()
    route.publish(numbered(4))
    route.await_documents(numbered(4))
    time.sleep(SKEW)
    broker.publish(route.lane, [{"id": 0, "new": True}])
    route.await_documents([*numbered(4), {"id": 0, "new": True}])
    route.publish([{"id": 1, "stock": 1}, deletion(2)])
    wait_until(lambda: route.count() == 3)
    time.sleep(SKEW)
    process.kill()

    broker.publish(route.lane, [{"id": id, "new": True} for id in (1, 2, 3)])
    broker.publish(route.lane, [Message({"id": 4}, {"bad": "yes"})])
    lanes()
    route.await_documents([{"id": 0, "new": True}, {"id": 1, "stock": 1}, {"id": 3, "new": True}])
    wait_until(lambda: broker.depth(f"{route.lane}.dead") == 1)
    assert "bulkhop-as-of" in broker.drain(f"{route.lane}.dead")[0].headers


@pytest.mark.parametrize("engine", ["opensearch"], indirect=True)
def test_a_lane_heeds_the_changes_that_a_blocked_journal_has(route, broker, engine, lanes):
    journal = own_journal(engine)
    process = lanes(sink__journal=journal)
    broker.publish(route.lane, [{"id": 0}])
    route.await_documents([{"id": 0}])
    route.publish([{"id": 1, "stock": 1}])
    wait_until(lambda: len(entries(engine, journal)) == 2)
    with engine.blocked(journal, "read_only_allow_delete"):
        route.publish([{"id": 2}])
        process.wait_for_log("the journal is down")
        broker.publish(route.lane, [{"id": 1}, {"id": 3}])
        wait_until(lambda: route.count() == 4)
    assert route.documents()["1"] == {"id": 1, "stock": 1}


@pytest.mark.soak(but=["opensearch"])
def test_a_live_change_waits_for_a_copy_on_its_way(route, broker, engine, lanes, http_proxy):
    def stall_copy(request):
        if request.is_write and b"old" in request.body:
            proxy.stall()

    proxy = http_proxy(engine, stall_copy)
    lanes(sink__url=proxy.url)
    broker.publish(route.lane, [{"id": 1, "name": "old"}])
    wait_until(lambda: proxy.writes)
    route.publish([{"id": 2}])
    route.await_documents([{"id": 2}])
    route.publish([{"id": 1, "name": "new"}])
    time.sleep(1.5)
    proxy.release()
    wait_until(lambda: len(proxy.writes) == 3 and proxy.unanswered == 0)
    time.sleep(0.5)
    route.await_documents([{"id": 1, "name": "new"}, {"id": 2}])
