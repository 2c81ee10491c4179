"""A value that is refused is in the parked message's error, and in no log, metric or status."""

import pytest

from support.admin import QUICK, Admin
from support.broker import Message

VALUE = "Jane Doe"


def assert_is_only_parked(route, admin, count):
    pages = [admin.get(path).text for path in ("/metrics", "/status", "/readyz")]
    errors = [message.headers["bulkhop-error"] for message in route.stop(admin.process)]
    assert len(errors) == count and all(VALUE in error for error in errors)
    assert not any("Jane" in text for text in [admin.process.stderr, *pages])


def test_what_the_engine_or_the_mapping_refuses(route_to, engine):
    route = route_to(engine)
    field = {"stock": VALUE} if engine.name != "meilisearch" else {"_geo": {"lat": VALUE, "lng": 1}}
    route.publish([{"id": 1, **field}, Message({"id": 2}, {"op": VALUE}), {"id": 3}])
    admin = Admin(route.start(**QUICK, log__level="debug"))
    error = admin.process.wait_for_log("message parked", 60, reason="refused", id=1)["error"]
    assert "field [stock] of type" in error or "Could not parse latitude" in error
    admin.process.wait_for_log("message parked", reason="invalid_op")
    assert_is_only_parked(route, admin, 2)


@pytest.mark.ingest
@pytest.mark.soak(but=["fail"])
@pytest.mark.parametrize("processor", ["fail", "dissect"])
def test_what_a_pipeline_fails_on(route_to, opensearch, processor):
    route = route_to(opensearch)
    options = {"fail": {"message": "{{name}} has not agreed"},
               "dissect": {"field": "name", "pattern": "%{last}, %{first}"}}[processor]
    opensearch.put_pipeline(route.index, [{processor: options}])
    route.publish([{"id": 1, "name": VALUE}])
    admin = Admin(route.start(**QUICK, mapping__pipeline=route.index))
    assert admin.process.wait_for_log("write failed alone")["error"].endswith(": *")
    assert "Jane" not in admin.get("/readyz").text + admin.get("/status").text
    assert "Jane" not in admin.process.stderr
