"""What each kind of reply from an engine does to the messages in the request."""

from dataclasses import replace

import pytest

from support.draining import reasons
from support.http_proxy import DROP, THROTTLED, Reply
from support.route import ids, numbered
from support.trial import by_id, deletion
from support.waiting import wait_until


def sent_ids(proxy):
    return [[operation.id for operation in write.operations()] for write in proxy.changes]


def test_only_the_throttled_item_is_sent_again(route_to, opensearch, http_proxy):
    def hook(request):
        if request.is_write and len(proxy.writes) <= 3:
            return proxy.forward_except(request, lambda item: item.id == "1" and THROTTLED)

    route, proxy = route_to(opensearch), http_proxy(opensearch, hook)
    route.publish(numbered(3))
    assert route.run(sink__url=proxy.url, failure__max_backoff="10s") == []
    assert route.documents() == by_id(numbered(3))
    assert sent_ids(proxy) == [["0", "1", "2"], ["1"], ["1"], ["1"]]
    assert proxy.writes[3].arrived - proxy.writes[1].arrived > 0.1, "it did not back off"


def test_a_retried_write_does_not_land_over_a_later_update(route_to, opensearch, http_proxy):
    def hook(request):
        if request.is_write and len(proxy.writes) == 1:
            return proxy.forward_except(request, lambda item: item.action == "index" and THROTTLED)

    route, proxy = route_to(opensearch), http_proxy(opensearch, hook)
    route.publish([{"id": 1, "op": "index", "a": 1}, {"id": 1, "op": "update", "b": 2}])
    assert route.run(sink__url=proxy.url, mapping__op="{/op}", mapping__drop="op") == []
    assert route.documents() == {"1": {"id": 1, "a": 1, "b": 2}}


@pytest.mark.soak(but=["opensearch-400", "opensearch-413", "meilisearch-500"])
@pytest.mark.parametrize("status", [400, 413, 500])
def test_a_failed_request_is_split_down_to_the_culprit(route_to, engine, http_proxy, status):
    route = route_to(engine)
    proxy = http_proxy(engine, lambda request: Reply(status) if b"poison" in request.body else None)
    route.publish([*numbered(5), {"id": "poison"}, *numbered(3, start=5)])
    parked = route.run(sink__url=proxy.url, failure__requeue="never")
    assert (ids(parked), reasons(parked)) == (["poison"], ["refused"])
    assert str(status) in parked[0].headers["bulkhop-error"]
    assert route.documents() == by_id(numbered(8))


@pytest.mark.parametrize("id", [7, "seven"])
def test_a_failed_task_is_traced_to_its_document(route_to, meilisearch, id):
    """The error names it, and quotes a string differently from a number."""
    route = route_to(meilisearch)
    route.publish([{"id": 0}, meilisearch.bad_document(id), {"id": 1}])
    assert ids(route.run(failure__requeue="never")) == [id]
    assert route.documents() == by_id(numbered(2))


# For each field, some values that the engine takes, and some that it refuses.
FORMS = {
    "_geo": ([{"lat": 1.5, "lng": 2}, {"lng": "2", "lat": "-1.5"}, None],
             [{"lat": "1,5", "lng": "2"}, {"lat": None, "lng": None}]),
    "_vectors": ([None], ["[1, 2]", [1, None]]),
}


@pytest.mark.soak(but=["once-_geo"])
@pytest.mark.parametrize("field", FORMS)
@pytest.mark.parametrize("requeue", ["never", "once"])
def test_a_bad_document_takes_about_one_task(route_to, meilisearch, http_proxy, requeue, field):
    route, proxy, bad = route_to(meilisearch), http_proxy(meilisearch), range(5, 1000, 25)
    taken, refused = FORMS[field]
    documents = [{"id": id, field: refused[id % 2] if id in bad else taken[id % len(taken)]}
                 for id in range(1000)]
    route.publish(documents)
    parked = route.run(sink__url=proxy.url, failure__requeue=requeue)
    assert sorted(ids(parked)) == list(bad)
    assert all(f"`{each.json()['id']}`" in each.headers["bulkhop-error"] for each in parked)
    assert route.documents() == by_id(each for each in documents if each["id"] not in bad)
    assert len(proxy.writes) <= len(bad) + 5
    if field == "_vectors":  # Those fail a task late, so no large task should have them.
        assert sum(write.body.count(b"\n") > 500 for write in proxy.writes) == 1


def test_the_engine_judges_vectors_that_seem_bad(route_to, meilisearch, http_proxy):
    """The proxy stands for a version that takes them."""
    route, proxy = route_to(meilisearch), http_proxy(meilisearch)
    proxy.hook = lambda request: proxy.forward(
        replace(request, raw_body=request.body.replace(b'"_vectors"', b'"_vessels"')))
    route.publish({"id": id, "_vectors": "new" if id == 7 else None} for id in range(300))
    assert route.run(sink__url=proxy.url) == []
    assert len(route.documents()) == 300
    assert [write.body.count(b"\n") for write in proxy.changes] == [1, 300]


def test_an_error_about_another_clients_write_parks_nothing(route_to, meilisearch, http_proxy):
    """Tasks that ran together can all get one's error, and both can write the same id."""
    task = {"uid": 2**31, "taskUid": 2**31, "enqueuedAt": "2026-01-01T00:00:00Z"}
    error = {"code": "invalid_document_geo_field",
             "message": "Could not parse latitude in the document with the id: `1`."}

    def hook(request):
        if request.is_write and len(proxy.writes) == 1:
            return Reply(202, task)
        if request.path == f"/tasks/{task['uid']}":
            return Reply(200, {**task, "status": "failed", "error": error})

    route, proxy = route_to(meilisearch), http_proxy(meilisearch, hook)
    route.publish(numbered(5))
    assert route.run(sink__url=proxy.url, failure__requeue="never") == []
    assert [write.body.count(b"\n") for write in proxy.writes] == [5, 4, 1]
    assert route.documents() == by_id(numbered(5))


def test_requests_that_are_only_too_large_park_nothing(route_to, engine, http_proxy):
    route = route_to(engine)
    proxy = http_proxy(engine, lambda request: Reply(413) if len(request.body) > 3000 else None)
    documents = [{"id": id, "text": "x" * 500} for id in range(12)]
    route.publish(documents)
    assert route.run(sink__url=proxy.url) == []
    assert route.documents() == by_id(documents)
    assert len(proxy.writes[0].body) > 3000


def success(sent):
    items = [{"index": {"_id": id, "status": 201}} for id in sent]
    return Reply(200, {"errors": False, "items": items})


FALSE_REPLIES = {
    "cut": lambda sent: success(sent).cut(),
    "truncated": lambda sent: Reply(200, success(sent).payload()[:-1]),
    "dropped": lambda sent: DROP,
    "empty": lambda sent: Reply(200),
    "html": lambda sent: Reply(200, b"<html>Sign in</html>", {"Content-Type": "text/html"}),
    "no items": lambda sent: Reply(200, {"errors": False}),
    "too few": lambda sent: success(sent[1:]),
    "too many": lambda sent: success([*sent, "other"]),
    "500 for all": lambda sent: Reply(500),
}


@pytest.mark.soak(but=["cut", "html", "too few", "500 for all"])
@pytest.mark.parametrize("kind", FALSE_REPLIES)
def test_a_false_reply_acks_nothing(route_to, opensearch, http_proxy, amqp_proxy, kind):
    def hook(request):
        if request.is_write:
            return FALSE_REPLIES[kind]([operation.id for operation in request.operations()])

    route, proxy, link = route_to(opensearch), http_proxy(opensearch, hook), amqp_proxy()
    route.publish(numbered(4))
    process = route.start_draining(sink__url=proxy.url, broker__url=link.url,
                                   failure__max_backoff="10ms")
    wait_until(lambda: len(proxy.writes) >= 20)
    assert link.methods("basic.ack") == []
    proxy.hook = None
    assert route.finish(process) == []
    assert route.documents() == by_id(numbered(4))


def test_a_reply_about_other_ids_is_not_believed(route_to, opensearch, http_proxy):
    def hook(request):
        if request.is_write and len(request.operations()) > 1:
            return success([operation.id for operation in reversed(request.operations())])

    route, proxy = route_to(opensearch), http_proxy(opensearch, hook)
    route.publish(numbered(4))
    assert route.run(sink__url=proxy.url) == []
    assert route.documents() == by_id(numbered(4))


def test_a_half_stored_create_batch_is_all_acked(route_to, opensearch, http_proxy):
    def hook(request):
        if request.is_write and len(proxy.writes) == 1:
            proxy.forward_except(request, lambda item: int(item.id) >= 3 and THROTTLED)
            return DROP

    route, proxy = route_to(opensearch), http_proxy(opensearch, hook)
    route.publish(numbered(6))
    assert route.run(sink__url=proxy.url, mapping__op="create") == []
    assert route.documents() == by_id(numbered(6))
    assert sent_ids(proxy) == [list("012345")] * 2


@pytest.mark.engines
@pytest.mark.ingest
def test_an_ingest_pipeline_parks_only_what_it_fails(route_to, opensearch):
    """OpenSearch answers for a failed and a dropped item in each other's place."""
    route = route_to(opensearch)
    opensearch.put_pipeline(route.index, [
        {"drop": {"if": "ctx.id == 'drop'"}},
        {"fail": {"if": "ctx.id == 'fail'", "message": "not wanted here"}},
    ])
    route.publish([{"id": id} for id in ("a", "fail", "drop", "b")])
    parked = route.run(mapping__pipeline=route.index)
    assert ids(parked) == ["fail"]
    assert "not wanted here" in parked[0].headers["bulkhop-error"]
    assert set(route.documents()) == {"a", "b"}


@pytest.mark.soak(but=["1"])
@pytest.mark.parametrize("max_messages", [1, 10])
def test_a_delete_with_an_older_version_loses(route_to, opensearch, max_messages):
    route, document = route_to(opensearch), {"id": 1, "revision": 6}
    route.publish([document, deletion(1, revision=5)])
    assert route.run(mapping__version="{/revision}", batch__max_messages=max_messages) == []
    assert route.documents() == {"1": document}


def test_a_delete_of_a_missing_document_is_no_failure(route_to, engine):
    route = route_to(engine)
    route.publish([deletion("unknown"), {"id": 1}])
    process = route.start_draining(batch__max_messages=1)
    assert route.finish(process) == []
    assert route.documents() == {"1": {"id": 1}}
    assert process.logs(level="warn") == []


@pytest.mark.soak(but=["refused", "one"])
@pytest.mark.parametrize("added", ["refused", "nothing", "one"])
def test_a_delete_that_ran_with_another_task_is_applied(route_to, meilisearch, http_proxy, added):
    """If that task adds nothing, the engine skips the delete, and says that it succeeded."""
    documents = {"refused": [meilisearch.bad_document(3)], "nothing": [], "one": [{"id": 2}]}[added]
    slow = meilisearch.create_index()

    def count_writes_if_together() -> int | None:
        def hook(request):
            if request.is_write and not uids:
                # Keeps the engine busy, so that the next two tasks wait and then run together.
                meilisearch.call("POST", f"/indexes/{slow}/documents", [
                    {"id": id, "text": f"a{id} b{id} {route.index}"} for id in range(10_000)])
                other = meilisearch.call("POST", f"/indexes/{route.index}/documents", documents)
                reply = proxy.forward(request)
                uids.extend((other["taskUid"], reply.json()["taskUid"]))
                return reply

        route, proxy, uids = route_to(meilisearch), http_proxy(meilisearch, hook), []
        meilisearch.task("POST", f"/indexes/{route.index}/documents", [{"id": 1}, {"id": 2}])
        route.publish([deletion(1)])
        assert route.run(sink__url=proxy.url) == []
        starts = {meilisearch.finished_task(uid)["startedAt"] for uid in uids}
        assert route.documents() == {"2": {"id": 2}}
        return len(proxy.writes) if len(starts) == 1 else None

    # Nothing can hold the engine back, so on a busy machine it may take the first task alone.
    writes = wait_until(count_writes_if_together, 300, "the two tasks to run together")
    assert writes == (1 if added == "one" else 2)


def test_a_delete_is_not_believed_until_its_neighbours_are_seen(route_to, meilisearch, http_proxy):
    def hook(request):
        return Reply(503) if "StartedAt" in request.path and len(proxy.writes) == 1 else None

    route, proxy = route_to(meilisearch), http_proxy(meilisearch, hook)
    meilisearch.task("POST", f"/indexes/{route.index}/documents", [{"id": 1}])
    route.publish([deletion(1)])
    assert route.run(sink__url=proxy.url) == []
    assert len(proxy.writes) == 2


@pytest.mark.soak(but=["meilisearch"])
def test_the_second_write_wins_though_the_first_is_slow(route_to, engine, http_proxy):
    route = route_to(engine)
    proxy = http_proxy(engine, lambda request: proxy.stall() if b"old" in request.body else None)
    documents = [{"id": 1, "age": "old"}, {"id": 1, "age": "new"}, {"id": 2}]
    route.publish(documents)
    process = route.start_draining(sink__url=proxy.url, batch__max_messages=1)
    route.await_documents([{"id": 2}])
    proxy.release()
    assert route.finish(process) == []
    assert route.documents() == by_id(documents)


def geo_error(id):
    message = f'Could not parse latitude in the document with the id: `"{id}"`.'
    return {"code": "invalid_document_geo_field", "type": "invalid_request", "message": message}


TASK_ENDS = {
    "cancelled": lambda task: Reply(200, {**task, "status": "canceled", "error": None}),
    "vanished": lambda task: Reply(404, {"code": "task_not_found", "message": "Not found."}),
    "uid reused": lambda task: Reply(200, {**task, "status": "succeeded", "enqueuedAt": "later"}),
    "neighbour": lambda task: Reply(200, {**task, "status": "failed", "error": geo_error("other")}),
}


@pytest.mark.parametrize("end", TASK_ENDS)
def test_a_task_that_stored_nothing_is_sent_again(route_to, meilisearch, http_proxy, end):
    """The real engine ends tasks too soon to disturb, so the proxy plays the first eight."""
    task = {"uid": 2**31, "taskUid": 2**31, "enqueuedAt": "2026-01-01T00:00:00Z"}

    def hook(request):
        if request.is_write and len(proxy.writes) <= 8:
            return Reply(202, task)
        if request.path == f"/tasks/{task['uid']}":
            return TASK_ENDS[end](task)

    route, proxy = route_to(meilisearch), http_proxy(meilisearch, hook)
    route.publish(numbered(1))
    assert route.run(sink__url=proxy.url, failure__max_backoff="10ms") == []
    assert route.documents() == by_id(numbered(1))
    assert len(proxy.writes) == 9


def test_a_task_that_cannot_be_seen_is_awaited(route_to, meilisearch, http_proxy, amqp_proxy):
    polls = []

    def hook(request):
        if request.path.startswith("/tasks/"):
            polls.append(request)
            running = Reply(200, {**proxy.forward(request).json(), "status": "processing"})
            return [DROP, Reply(503), running][len(polls) % 3]

    route, proxy, link = route_to(meilisearch), http_proxy(meilisearch, hook), amqp_proxy()
    route.publish(numbered(3))
    process = route.start_draining(sink__url=proxy.url, broker__url=link.url)
    wait_until(lambda: len(polls) >= 12)
    assert link.methods("basic.ack") == []
    proxy.hook = None
    assert route.finish(process) == []
    assert route.documents() == by_id(numbered(3))
    assert len(proxy.writes) == 1
