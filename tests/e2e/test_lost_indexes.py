"""An index or alias that goes during `run`, and documents that a pipeline puts elsewhere."""

import pytest

from support.broker import Message
from support.route import ids, numbered
from support.trial import by_id, deletion
from support.waiting import wait_until

VERSION = {"mapping.version": "{/rev}"}
BY_ID = """({ when = "{header.ban}"; is = ["yes"]; op = "delete";
             where = ({ field = "id"; value = "{/id}"; }); })"""
# What comes while the alias is gone, the settings for that, and the ids that are stored in the end.
CHANGES = {
    "index": ({"id": 2}, {}, {"0", "1", "2"}),
    "delete": (deletion(1), {}, {"0"}),
    "versioned delete": (deletion(1, rev=9), VERSION, {"0"}),
    "version field": (deletion(1, rev=9), {**VERSION, "mapping.version_field": "rev"}, {"0"}),
    "where": (Message({"id": 1}, {"ban": "yes"}), {"mapping.rules": BY_ID}, {"0"}),
    "pipeline": ({"id": 2}, {"mapping.pipeline": "_none"}, {"0", "1", "2"}),
}


def put_behind_alias(route):
    index, route.index = route.index, route.engine.index_name()
    route.engine.call("PUT", f"/{index}/_alias/{route.index}")
    return index


@pytest.mark.engines(only=["index"])
@pytest.mark.soak(but=["index", "delete"])
@pytest.mark.parametrize("change", CHANGES)
def test_an_alias_that_is_gone_is_an_outage(route_to, opensearch, change):
    route, (message, settings, left) = route_to(opensearch), CHANGES[change]
    index = put_behind_alias(route)
    route.settings |= {**settings, "sink.tombstones": opensearch.index_name()}
    process, documents = route.start(), [{"id": id, "rev": 1} for id in range(2)]
    route.publish(documents)
    route.await_documents(documents)
    opensearch.call("DELETE", f"/{index}/_alias/{route.index}")
    route.publish([message])
    assert route.index in process.wait_for_log("retrying", 10)["error"]
    assert opensearch.request("HEAD", f"/{route.index}").status_code == 404

    opensearch.call("PUT", f"/{index}/_alias/{route.index}")
    wait_until(lambda: route.documents().keys() == left, what="the change")
    assert route.stop(process) == []


@pytest.mark.soak(but=["version field"])
@pytest.mark.parametrize("change", ["delete", "version field", "where"])
def test_an_alias_that_returns_just_after_a_miss(route_to, opensearch, http_proxy, change):
    def return_before_the_look(request):
        if missed:
            if request.method in ("GET", "HEAD"):
                opensearch.call("PUT", f"/{index}/_alias/{route.index}")
            return None
        reply = proxy.forward(request)
        if f"no such index [{route.index}]".encode() in reply.payload():
            missed.append(request)
        return reply

    route, (message, settings, left) = route_to(opensearch), CHANGES[change]
    index, proxy, missed = put_behind_alias(route), http_proxy(opensearch), []
    route.settings |= {**settings, "sink.tombstones": opensearch.index_name()}
    process, documents = route.start(sink__url=proxy.url), [{"id": id, "rev": 1} for id in range(2)]
    route.publish(documents)
    route.await_documents(documents)
    process.wait_for_log("batch stored")
    opensearch.call("DELETE", f"/{index}/_alias/{route.index}")
    proxy.hook = return_before_the_look
    route.publish([message])
    wait_until(lambda: opensearch.documents(index).keys() == left, 10, "the change")
    assert missed and route.stop(process) == []


def test_an_alias_may_go_before_the_first_message(route_to, opensearch, http_proxy):
    route, proxy = route_to(opensearch), http_proxy(opensearch)
    index = put_behind_alias(route)
    process = route.start(sink__url=proxy.url)
    process.wait_for_log("subscribed")
    wait_until(lambda: not proxy.unanswered)
    opensearch.call("DELETE", f"/{index}")
    route.publish(numbered(2))
    wait_until(lambda: f"the alias {route.index} is gone" in process.stderr, 10)

    opensearch.call("PUT", f"/{index}", {"aliases": {route.index: {}}})
    route.await_documents(numbered(2))
    assert route.stop(process) == []


@pytest.mark.engines(only=["opensearch"])
def test_an_index_that_is_made_anew_is_an_error(route_to, engine):
    route = route_to(engine)
    route.index = engine.index_name()
    process = route.start()
    route.publish(numbered(2))
    process.wait_for_log("batch stored")
    assert not process.logs(level="error")
    if engine.name == "meilisearch":
        engine.task("DELETE", f"/indexes/{route.index}")
    else:
        engine.call("DELETE", f"/{route.index}")
    route.publish(numbered(2, 2))
    route.await_documents(numbered(2, 2))
    assert route.stop(process) == []
    assert [line["name"] for line in process.logs("made anew", level="error")] == [route.index]


@pytest.mark.ingest
@pytest.mark.soak(but=["_index-index", "_id-index"])
@pytest.mark.parametrize("name", ["index", "alias"])
@pytest.mark.parametrize("field", ["_index", "_id"])
def test_a_delete_that_misses_a_moved_document_is_parked(route_to, opensearch, field, name):
    route, pipeline = route_to(opensearch), opensearch.index_name()
    index = put_behind_alias(route) if name == "alias" else route.index
    value = f"{index}-moved" if field == "_index" else "moved-{{id}}"
    opensearch.put_pipeline(pipeline, [{"set": {"field": field, "value": value}}])
    opensearch.store(index, numbered(1))
    route.publish([deletion(9), {"id": 1}, deletion(0), deletion(1)])
    [parked] = route.run(mapping__pipeline=pipeline, batch__max_messages=1, queue__prefetch=1)
    assert ids([parked]) == [1]
    assert ("pattern" if field == "_index" else "where") in parked.headers["bulkhop-error"]
    assert by_id(opensearch.documents(f"{index}*").values()) == by_id([{"id": 1}])


@pytest.mark.ingest
def test_an_update_that_misses_a_moved_document_is_parked(route_to, opensearch):
    route, pipeline = route_to(opensearch), opensearch.index_name()
    opensearch.put_pipeline(pipeline, [{"set": {"field": "_id", "value": "moved-{{id}}"}}])
    route.publish([{"id": 1}, Message({"id": 1, "stock": 2}, {"op": "update"})])
    [parked] = route.run(mapping__pipeline=pipeline, mapping__if_missing="skip",
                         batch__max_messages=1, queue__prefetch=1)
    assert parked.json()["stock"] == 2 and "other ids" in parked.headers["bulkhop-error"]


@pytest.mark.engines
def test_a_delete_that_misses_behind_a_rollover_is_parked(route_to, opensearch):
    route = route_to(opensearch)
    old, new = put_behind_alias(route), opensearch.create_index()
    process = route.start()
    route.publish([deletion(9), *numbered(2)])
    route.await_documents(numbered(2))
    opensearch.call("PUT", f"/{new}/_alias/{route.index}", {"is_write_index": True})
    route.publish([{"id": 2}])
    route.await_documents(numbered(3))
    route.publish([deletion(1), deletion(2)])
    wait_until(lambda: route.broker.depth(route.dead), 10, "the parked delete")
    parked = route.stop(process)
    assert 1 in ids(parked) and 9 not in ids(parked)
    assert "pattern" in parked[0].headers["bulkhop-error"]
    assert (opensearch.count(old), opensearch.count(new)) == (2, 0)


@pytest.mark.ingest
@pytest.mark.soak(but=["_index"])
@pytest.mark.parametrize("field", ["_index", "_id"])
def test_a_write_that_cannot_look_up_its_moved_document_is_parked(route_to, opensearch, field):
    """Its lookup finds nothing, and its create finds the place taken, however often it is tried."""
    route, pipeline = route_to(opensearch), opensearch.index_name()
    value = f"{route.index}-moved" if field == "_index" else "moved-{{id}}"
    opensearch.put_pipeline(pipeline, [{"set": {"field": field, "value": value}}])
    route.settings |= {**VERSION, "mapping.version_field": "rev", "mapping.pipeline": pipeline,
                       "sink.tombstones": opensearch.index_name()}
    opensearch.call("PUT", f"/{route.index}/_doc/1?pipeline={pipeline}", {"id": 1, "rev": 1})
    route.publish([{"id": 1, "rev": 2}])
    [parked] = route.finish(route.start_draining(), 10)
    assert "ingest pipeline" in parked.headers["bulkhop-error"]
