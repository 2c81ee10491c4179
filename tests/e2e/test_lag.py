"""How far the index is behind, as a number."""

import time
from datetime import datetime, timezone

import pytest

from support.admin import QUICK, Admin
from support.broker import Message
from support.http_proxy import Reply, fail_writes
from support.waiting import wait_until


def stamped(body, at):
    return Message(body, {"timestamp_in_ms": int(at * 1000)})


def assert_lag_since(admin, at):
    before = time.time()
    lag = admin.metric("lag_seconds")
    assert before - at - 1 <= lag <= time.time() - at + 1


def await_metric(admin, name, value, **labels):
    wait_until(lambda: admin.metric(name, **labels) == value, 60, f"{name} = {value}")


def await_requeues(admin, count):
    wait_until(lambda: admin.metric("requeues_total", cause="outage") >= count, 60, "a requeue")


@pytest.mark.soak(but=["opensearch"])
def test_an_outage_shows_the_age_of_the_change_until_it_is_stored(route_to, engine, http_proxy):
    route, proxy = route_to(engine), http_proxy(engine)
    admin = Admin(route.start(**QUICK, sink__url=proxy.url, failure__retry_for="1s"))
    await_metric(admin, "lag_seconds", 0)
    proxy.hook = lambda request: Reply(503, {"error": "down"})
    at = int(time.time()) - 600
    route.publish([Message({"id": 1}, properties={"timestamp": at}), {"id": 2}])
    wait_until(lambda: admin.metric("lag_seconds") > 0)
    assert_lag_since(admin, at)

    await_requeues(admin, 1)
    await_metric(admin, "unacked_messages", 0)
    assert_lag_since(admin, at)
    (queue,) = admin.get("/status").json()["queues"]
    assert not queue["subscribed"] and queue["lag_ms"] >= 600_000

    proxy.hook = None
    await_metric(admin, "messages_total", 2, outcome="stored")
    assert admin.metric("lag_seconds") == 0
    assert [admin.metric("change_to_stored_seconds_bucket", le=le)
            for le in (500, 1000, 10000, "+Inf")] == [0, 1, 1, 1]
    assert 600 <= admin.metric("change_to_stored_seconds_sum") <= time.time() - at + 1
    assert route.count() == 2


@pytest.mark.soak(but=["meilisearch"])
def test_a_change_in_the_backlog_counts_also_once_it_is_requeued(route_to, engine, http_proxy):
    route, proxy = route_to(engine), http_proxy(engine)
    at = time.time() - 600
    old = {"id": "old", "at": datetime.fromtimestamp(at, timezone.utc).isoformat()}
    route.publish([*({"id": id, "name": "x " * 300_000} for id in range(3)), old])
    proxy.hook = lambda request: request.is_write and (proxy.stall() or fail_writes(request))
    admin = Admin(route.start(**QUICK, sink__url=proxy.url, failure__retry_for="100ms",
                              mapping__time="{/at}", batch__max_memory="1MB",
                              batch__max_bytes="1MB"))
    await_metric(admin, "unacked_messages", 4)
    assert_lag_since(admin, at)

    proxy.hook = lambda request: Reply(503, {"error": "down"})
    proxy.release()
    await_requeues(admin, 1)
    assert_lag_since(admin, at)
    proxy.hook = None
    await_metric(admin, "messages_total", 4, outcome="stored")
    assert admin.metric("lag_seconds") == 0


def test_a_sick_index_keeps_its_lag_while_others_pass(route_to, opensearch):
    route, sick = route_to(opensearch), opensearch.create_index()
    at = time.time() - 600
    with opensearch.blocked(sick, "write"):
        route.publish([stamped({"id": 1, "to": route.index}, at - 3000),
                       stamped({"id": 2, "to": sick}, at),
                       stamped({"id": 3, "to": route.index}, at + 300)])
        admin = Admin(route.start(**QUICK, mapping__index="{/to}", failure__retry_for="1s",
                                  sink__indexes=f"{route.index},{sick}"))
        await_metric(admin, "messages_total", 2, outcome="stored")
        assert admin.metric("change_to_stored_seconds_count") == 2
        for count in (1, 2):
            await_requeues(admin, count)
            assert_lag_since(admin, at)
    await_metric(admin, "lag_seconds", 0)
    assert admin.metric("change_to_stored_seconds_count") == 3


@pytest.mark.soak(but=["headers1"])
@pytest.mark.parametrize("headers", [{}, {"timestamp_in_ms": "9999-01-01"}])
def test_without_a_usable_time_it_counts_from_its_first_arrival(route_to, opensearch, headers):
    route = route_to(opensearch)
    with opensearch.blocked(route.index, "write"):
        admin = Admin(route.start(**QUICK, failure__retry_for="500ms",
                                  mapping__index="{/to}", sink__indexes=route.index))
        published = time.time()
        route.publish([Message({"id": 1, "to": route.index}, headers)])
        await_requeues(admin, 3)
        assert 1.5 <= admin.metric("lag_seconds") <= time.time() - published + 1
    await_metric(admin, "messages_total", 1, outcome="stored")
    assert admin.metric("lag_seconds") == admin.metric("change_to_stored_seconds_count") == 0


def test_a_replica_that_lost_its_messages_to_another_shows_none(route_through, opensearch,
                                                                http_proxy):
    route, proxy = route_through(opensearch, "own-classic"), http_proxy(opensearch)
    proxy.hook = fail_writes
    route.publish([stamped({"id": 1}, time.time() - 600)])
    first = Admin(route.start(**QUICK, sink__url=proxy.url, failure__retry_for="100ms"))
    await_requeues(first, 1)
    second = Admin(route.start(**QUICK))
    await_metric(second, "messages_total", 1, outcome="stored")
    proxy.hook = None
    await_metric(first, "lag_seconds", 0)
    assert second.metric("lag_seconds") == 0


def test_the_lag_is_unknown_until_it_can_subscribe(route_to, opensearch, http_proxy):
    route, proxy = route_to(opensearch), http_proxy(opensearch)
    proxy.hook = lambda request: Reply(503, {"error": "down"})
    admin = Admin(route.start(**QUICK, sink__url=proxy.url))
    assert admin.metric("lag_seconds") is None
    assert admin.get("/status").json()["queues"][0]["lag_ms"] is None
    proxy.hook = None
    await_metric(admin, "lag_seconds", 0)


@pytest.mark.soak(but=["meilisearch"])
def test_a_parked_change_is_settled_and_keeps_its_time_for_a_replay(route_to, engine):
    route = route_to(engine)
    route.publish([stamped({"sku": 1}, time.time() - 600)])
    admin = Admin(route.start(**QUICK))
    await_metric(admin, "dead_queue_depth", 1)
    await_metric(admin, "lag_seconds", 0)
    assert admin.metric("change_to_stored_seconds_count") == 0
    assert admin.process.stop() == 0

    route.command("dead", "replay")
    admin = Admin(route.start(**QUICK, mapping__id="{/sku}"))
    await_metric(admin, "change_to_stored_seconds_count", 1)
    assert admin.metric("change_to_stored_seconds_sum") >= 600


def test_a_refused_change_is_not_timed_as_stored(route_to, meilisearch):
    route, at = route_to(meilisearch), time.time() - 600
    route.publish([stamped(meilisearch.bad_document("bad"), at), stamped({"id": 1}, at)])
    admin = Admin(route.start(**QUICK))
    await_metric(admin, "dead_queue_depth", 1)
    await_metric(admin, "messages_total", 1, outcome="stored")
    await_metric(admin, "unacked_messages", 0)
    assert admin.metric("change_to_stored_seconds_count") == 1
