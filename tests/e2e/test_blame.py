"""An error of unknown kind parks a message only if like ones get through meanwhile."""

import json
import time

import pytest

from support.draining import reasons
from support.http_proxy import Reply
from support.route import ids, numbered
from support.trial import by_id, deletion
from support.waiting import wait_until

FAIL_ALL = [{"fail": {"message": "the model is not deployed"}}]
FAIL_BAD = [{"fail": {"if": "ctx.bad == true", "message": "not wanted here"}}]


@pytest.fixture
def piped(route_to, opensearch):
    """A route through an ingest pipeline, whose processors `route.process` sets."""
    route = route_to(opensearch)
    route.process = lambda processors: opensearch.put_pipeline(route.index, processors)
    route.settings["mapping.pipeline"] = route.index
    return route


def fails_additions(request):
    if request.is_write and b'"id":' in request.body:
        return Reply(500, {"code": "internal", "message": "broken"})


@pytest.mark.soak(but=["3"])
@pytest.mark.ingest
@pytest.mark.parametrize("seconds", [3, 20])
def test_a_pipeline_that_fails_for_all_parks_none_of_a_backlog(piped, seconds):
    piped.process(FAIL_ALL)
    piped.publish([*numbered(200), deletion("other")])
    process = piped.start_draining(failure__retry_for="1s")
    process.wait_for_log("write failed alone")
    time.sleep(seconds)
    piped.process([])
    assert piped.finish(process) == []
    assert piped.documents() == by_id(numbered(200))


@pytest.mark.soak
@pytest.mark.ingest
@pytest.mark.parametrize("seconds", [4, 20])
def test_a_pipeline_that_fails_for_all_parks_none_of_a_trickle(piped, seconds):
    piped.process([])
    process = piped.start()
    for id in range(seconds + 2):
        if id in (1, seconds + 1):
            piped.process(FAIL_ALL if id == 1 else [])
        piped.publish([{"id": id}, deletion("other")])
        time.sleep(1)
    piped.await_documents(numbered(seconds + 2))
    assert piped.stop(process) == [] and process.logs("write failed alone")


@pytest.mark.soak(but=["100-index-"])
@pytest.mark.ingest
@pytest.mark.parametrize("op, id", [("index", "{/id}"), ("create", "{/id}"), ("index", "")])
@pytest.mark.parametrize("place", [0, 100, 200])
def test_a_pipeline_that_fails_for_one_parks_it_at_once(piped, op, id, place):
    """Where the engine assigns ids, the write that it is compared with must not be stored twice."""
    piped.process(FAIL_BAD)
    documents = numbered(200)
    piped.publish([*documents[:place], {"id": "bad", "bad": True}, *documents[place:]])
    parked = piped.run(mapping__op=op, mapping__id=id)
    assert (ids(parked), reasons(parked)) == (["bad"], ["refused"])
    assert sorted(document["id"] for document in piped.documents().values()) == list(range(200))


@pytest.mark.soak
@pytest.mark.ingest
def test_a_bad_message_in_a_trickle_is_parked_once_another_comes(piped):
    piped.process(FAIL_BAD)
    process = piped.start()
    piped.publish([{"id": "bad", "bad": True}])
    process.wait_for_log("write failed alone")
    piped.publish(numbered(1))
    process.wait_for_log("message parked")
    assert ids(piped.stop(process)) == ["bad"]
    assert piped.documents() == by_id(numbered(1))


@pytest.mark.engines
@pytest.mark.ingest
def test_bad_ones_after_the_last_good_one_are_compared_with_a_dry_run(piped):
    piped.process(FAIL_BAD)
    piped.publish([*numbered(20), *({"id": f"bad-{n}", "bad": True} for n in range(15))])
    assert len(piped.run(batch__max_messages=20, batch__in_flight=1)) == 15
    assert piped.documents() == by_id(numbered(20))


@pytest.mark.ingest
def test_a_few_bad_lines_do_not_hold_a_load_up(open_shop, opensearch):
    shop = open_shop(opensearch, size=3)
    opensearch.put_pipeline(shop.index, FAIL_BAD)
    shop.reindex("begin", "--no-live")
    lines = "".join(json.dumps({"id": id, "bad": True}) + "\n" for id in range(3))
    process = shop.reindex("load", "--from", "-", stdin=lines, mapping__pipeline=shop.index,
                           failure__retry_for="1s")
    assert process.logs("loaded", parked=3)


@pytest.mark.soak(but=["meilisearch"])
def test_additions_that_all_fail_are_an_outage_though_deletes_pass(route_to, engine, http_proxy):
    route, proxy = route_to(engine), http_proxy(engine, fails_additions)
    route.publish(numbered(20))
    process = route.start_draining(sink__url=proxy.url, failure__retry_for="500ms",
                                   failure__max_backoff="10ms")
    wait_until(lambda: len(proxy.writes) > 100 and process.logs("batch requeued", cause="outage"))
    proxy.hook = None
    assert route.finish(process) == []
    assert route.documents() == by_id(numbered(20))


@pytest.mark.soak(but=["opensearch"])
def test_a_few_bad_ones_at_the_end_are_parked_after_retry_for(route_to, engine, http_proxy):
    route, proxy = route_to(engine), http_proxy(engine, fails_additions)
    route.publish(numbered(3))
    parked = route.run(sink__url=proxy.url, failure__retry_for="1s")
    assert sorted(ids(parked)) == [0, 1, 2] and set(reasons(parked)) == {"refused"}


def test_a_document_without_vectors_is_parked_alone(route_to, meilisearch, http_proxy):
    """This release of the engine has no embedders, so the proxy plays their error."""
    task = {"uid": 2**31, "taskUid": 2**31, "enqueuedAt": "2026-01-01T00:00:00Z"}
    words = "While embedding documents for embedder `e`: no vectors provided for document `bare`"

    def hook(request):
        if request.is_write and b"bare" in request.body:
            return Reply(202, task)
        if request.path == f"/tasks/{task['uid']}":
            error = {"code": "vector_embedding_error", "message": words}
            return Reply(200, {**task, "status": "failed", "error": error})

    route, proxy = route_to(meilisearch), http_proxy(meilisearch, hook)
    route.publish([{"id": 0}, {"id": "bare"}, {"id": 1}])
    assert ids(route.run(sink__url=proxy.url)) == ["bare"]
    assert route.documents() == by_id(numbered(2))


@pytest.mark.soak(but=["opensearch-429", "meilisearch-503"])
@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured(route_to, engine, http_proxy, status):
    def hook(request):
        if request.is_write and len(proxy.writes) == 1:
            return Reply(status, headers={"Retry-After": "3"})

    route, proxy = route_to(engine), http_proxy(engine, hook)
    route.publish(numbered(3))
    assert route.run(sink__url=proxy.url) == []
    assert proxy.writes[1].arrived - proxy.writes[0].arrived >= 3
