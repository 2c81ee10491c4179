"""A message that cannot be parked holds up only the later writes to its own documents."""

import pytest

from support.broker import Message
from support.dialects import Dialect
from support.http_proxy import MAPPING_CONFLICT
from support.route import numbered
from support.trial import by_id
from support.waiting import wait_until

SMALL_WINDOW = {"batch__max_messages": 10}


def backlog(engine, first, op):
    """Ten windows of good messages, behind a bad one and around another."""
    good = [Message(document, {"op": op}) for document in numbered(300)]
    bad = b"not json" if first == "unreadable" else engine.bad_document("first")
    return [bad, *good[:150], engine.bad_document("second"), *good[150:]]


def run_until_it_holds(route, amqp_proxy, count, **settings):
    """Then it is killed, which shows what the broker had been told."""
    dialect = Dialect()
    process = route.start(broker__url=amqp_proxy(dialect=dialect).url, **SMALL_WINDOW, **settings)
    process.wait_for_log("cannot park")
    wait_until(lambda: route.broker.depth(route.queue) == 0 and dialect.unacked() <= count,
               what="the acks of all the others")
    assert dialect.unacked() == count
    process.kill()
    route.await_depth(count)


@pytest.mark.soak(but=["opensearch-refused-index-once"])
@pytest.mark.parametrize("engine, first, op, requeue", [
    ("opensearch", "unreadable", "index", "once"),
    ("opensearch", "refused", "index", "once"),
    ("opensearch", "refused", "create", "once"),
    ("opensearch", "refused", "create", "never"),
    ("meilisearch", "refused", "index", "once"),
], indirect=["engine"])
def test_a_backlog_drains_past_a_full_dead_queue(
    route_through, engine, amqp_proxy, first, op, requeue
):
    route = route_through(engine, "own-classic")
    route.refuse_parking()
    route.publish(backlog(engine, first, op))
    run_until_it_holds(route, amqp_proxy, 2, failure__requeue=requeue)
    assert route.documents() == by_id(numbered(300))

    route.allow_parking()
    assert len(route.run()) == 2


@pytest.mark.soak
@pytest.mark.exclusive
@pytest.mark.parametrize("first, op", [("unreadable", "index"), ("refused", "create")])
def test_a_backlog_drains_under_a_memory_alarm(route_through, opensearch, broker, first, op):
    route = route_through(opensearch, "own-quorum")
    route.publish(backlog(opensearch, first, op))
    with broker.memory_alarm():
        process = route.start_draining(**SMALL_WINDOW, batch__max_wait="50ms")
        route.await_documents(numbered(300))
        wait_until(lambda: broker.ready_and_unacked(route.queue) == (0, 2), what="the acks")
    assert {message.body for message in route.finish(process)} == {
        Message(bad).payload() for bad in backlog(opensearch, first, op)[::151]
    }


@pytest.mark.soak(but=["stored"])
@pytest.mark.parametrize("held_write", ["refused", "stored"])
def test_a_later_write_is_not_acked_past_a_held_one(
    route_through, opensearch, http_proxy, amqp_proxy, held_write
):
    """Or the held message, when it comes again after a crash, would have the last word."""
    def refuse(operation):
        return MAPPING_CONFLICT if b"-1" in (operation.source or b"") else None

    route = route_through(opensearch, "own-classic")
    proxy = http_proxy(opensearch, lambda r: r.is_write and proxy.forward_except(r, refuse) or None)
    held = {
        "refused": [{"id": "shared", "stock": -1}],
        "stored": [{"id": "shared"}, {"id": "other", "stock": -1}],
    }[held_write]
    later = {"id": "shared", "stock": 1}
    route.settings["mapping.format"] = "array"
    route.refuse_parking()
    route.publish([held, *numbered(100), later, *numbered(100, 100)])
    run_until_it_holds(route, amqp_proxy, 2, sink__url=proxy.url)

    route.allow_parking()
    assert route.run() == []  # Without the proxy, the engine takes everything.
    assert route.documents() == by_id([*held, *numbered(200), later])
