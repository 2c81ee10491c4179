"""One index fails, and the others go on."""

import time
from contextlib import contextmanager

import pytest

from support.draining import reasons
from support.http_proxy import Reply
from support.trial import by_id, deletion
from support.waiting import wait_until


def spread(route, count):
    """Each message chooses one of that many indexes, which this returns."""
    prefix = route.engine.index_name()
    route.settings.update({"mapping.index": prefix + "-{/t}", "sink.indexes": prefix + "-*"})
    return [f"{prefix}-{number}" for number in range(count)]


def create(engine, *indexes, **settings):
    for index in indexes:
        engine.call("PUT", f"/{index}", {"settings": {"number_of_replicas": 0, **settings}})


def acked(process):
    return sum(int(line["messages"]) for line in process.logs("batch stored"))


@contextmanager
def failing(engine, index, how):
    if how == "unassigned":
        nowhere = {"index.routing.allocation.require._name": "nowhere"}
        engine.call("PUT", f"/{index}?wait_for_active_shards=0", {"settings": nowhere})
        yield
        engine.call("PUT", f"/{index}/_settings", dict.fromkeys(nowhere))
    elif how == "uncreatable":
        setting = "action.auto_create_index"
        engine.call("PUT", "/_cluster/settings", {"persistent": {setting: f"-{index},+*"}})
        try:
            yield
        finally:
            engine.call("PUT", "/_cluster/settings", {"persistent": {setting: None}})
    else:
        create(engine, index)
        with engine.blocked(index, how):
            yield


@pytest.mark.soak(but=["uncreatable", "unassigned"])
@pytest.mark.engines(only=["uncreatable", "unassigned"])
@pytest.mark.parametrize(
    "how", ["write", "read_only_allow_delete", "closed", "uncreatable", "unassigned"])
def test_one_late_message_does_not_stop_the_queue(route_to, opensearch, how):
    route = route_to(opensearch)
    sick, healthy = spread(route, 2)
    create(opensearch, healthy)
    documents = [{"id": id, "t": 1} for id in range(5000)]
    with failing(opensearch, sick, how):
        route.publish([{"id": "late", "t": 0}, *documents])
        process = route.start_draining(sink__timeout="6s" if how == "unassigned" else None)
        wait_until(lambda: acked(process) == 5000, 60, "the acks of the others")
        assert opensearch.documents(healthy) == by_id(documents) and process.status is None
    assert route.finish(process) == []
    assert list(opensearch.documents(sick)) == ["late"]


@pytest.mark.soak
def test_every_index_is_right_after_a_kill_and_the_mend(route_through, opensearch):
    route = route_through(opensearch, "own-quorum")
    indexes = spread(route, 5)
    create(opensearch, *indexes)
    messages, expected = [], [{} for _ in indexes]
    for number in range(20_000):
        t, id = (0, number // 500 % 7) if number % 500 == 3 else (1 + number % 4, number % 1999)
        document = {"id": id, "t": t, "n": number}
        if number % 11 == 0:
            messages.append(deletion(id, t=t))
            expected[t].pop(str(id), None)
        else:
            messages.append(document)
            expected[t][str(id)] = document
    with opensearch.blocked(indexes[0], "write"):
        route.publish(messages)
        process = route.start()
        wait_until(lambda: acked(process) == 20_000 - 40, 90, "the acks of the others")
        assert [opensearch.documents(index) for index in indexes[1:]] == expected[1:]
        time.sleep(1)  # for the last acks to be applied
        process.kill()
        route.await_depth(40)
    assert route.run() == []
    assert [opensearch.documents(index) for index in indexes] == expected


def test_waiting_requeues_and_says_when_the_window_is_full(route_through, opensearch):
    route = route_through(opensearch, "own-quorum")
    sick, healthy = spread(route, 2)
    with failing(opensearch, sick, "write"):
        route.publish([{"id": "late", "t": 0}])
        process = route.start(failure__retry_for="1s", queue__prefetch=20)
        process.wait_for_log("batch requeued", cause="outage")
        route.publish([{"id": id, "t": 1} for id in range(100)])
        wait_until(lambda: opensearch.count(healthy) == 100)
        route.publish([{"id": id, "t": 0} for id in range(30)])
        assert "index_down = park" in process.wait_for_log("the queue waits")["advice"]
    wait_until(lambda: opensearch.count(sick) == 31)
    assert route.stop(process) == []


@pytest.mark.soak(but=["1-1s"])
@pytest.mark.parametrize("late, retry_for", [(1, "1s"), (200, "10m")])
def test_parking_lets_the_queue_drain(route_to, opensearch, late, retry_for):
    route = route_to(opensearch)
    sick, healthy = spread(route, 2)
    with failing(opensearch, sick, "write"):
        route.publish([{"id": id, "t": int(id >= late)} for id in range(late + 300)])
        process = route.start(failure__index_down="park", failure__retry_for=retry_for,
                              queue__prefetch=100)
        wait_until(lambda: opensearch.count(healthy) == 300)
        wait_until(lambda: route.broker.depth(route.dead) >= max(late - 49, 1))
    wait_until(lambda: opensearch.count(sick) + route.broker.depth(route.dead) == late)
    parked = route.stop(process)
    assert set(reasons(parked)) == {"index_down"}
    assert "cluster_block_exception" in parked[0].headers["bulkhop-error"]


def test_an_index_that_a_key_may_not_write_holds_only_its_own(route_to, meilisearch, http_proxy):
    route = route_to(meilisearch)
    sick, healthy = spread(route, 2)
    denied = Reply(403, {"code": "invalid_api_key", "message": "The provided API key is invalid."})
    proxy = http_proxy(meilisearch, lambda request: denied if sick in request.path else None)
    route.publish([{"id": id, "t": int(id > 0)} for id in range(101)])
    process = route.start_draining(sink__url=proxy.url, batch__max_messages=10)
    wait_until(lambda: acked(process) == 100, 60)
    proxy.hook = None
    assert route.finish(process) == []
    assert (meilisearch.count(sick), meilisearch.count(healthy)) == (1, 100)
