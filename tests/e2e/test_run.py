"""`bulkhop run` when nothing fails: operations, batches, acks and requests."""

import json
import time

import pytest

from support.broker import Message
from support.http_proxy import Reply
from support.route import Route, numbered
from support.waiting import wait_until


def op(name, **document):
    return Message(document, {"op": name})


def sizes(proxy):
    return [len(request.operations()) for request in proxy.writes]


def acks(link):
    return [(ack.fields["delivery_tag"], ack.fields["multiple"])
            for ack in link.methods("basic.ack")]


@pytest.mark.soak(but=["opensearch-100", "meilisearch-100"])
@pytest.mark.engines(only=["opensearch-100"])
@pytest.mark.parametrize("batch", [1, 100])
def test_operations_apply_in_queue_order_whatever_the_batch(bulkhop, broker, engine, batch):
    route = Route(bulkhop, broker, engine)
    route.publish([
        op("delete", id="unknown"),
        op("index", id="replaced", a=1), op("index", id="replaced", b=2),
        op("create", id="created", a=1), op("create", id="created", a=2),
        op("update", id="merged", a=1), op("update", id="merged", b=2),
        op("index", id="deleted"), op("delete", id="deleted"),
        op("index", id="reborn", a=1), op("delete", id="reborn"), op("create", id="reborn", b=2),
        op("skip", id="skipped"),
    ])
    process = route.drain(batch__max_messages=batch)
    assert route.documents() == {
        "replaced": {"id": "replaced", "b": 2},
        "created": {"id": "created", "a": 1},
        "merged": {"id": "merged", "a": 1, "b": 2},
        "reborn": {"id": "reborn", "b": 2},
    }
    assert process.logs(level="warn") == []


def test_writes_to_one_document_coalesce(route, http_proxy):
    proxy = http_proxy(route.engine)
    route.publish({"id": n % 2, "n": n} for n in range(10))
    process = route.drain(sink__url=proxy.url, batch__max_messages=10, batch__max_wait="1m")
    assert sizes(proxy) == [2]
    assert route.documents() == {"0": {"id": 0, "n": 8}, "1": {"id": 1, "n": 9}}
    assert process.logs("batch stored", messages=10, stored=2, replaced=8, refused=0)


def test_a_full_batch_gets_one_request_one_ack_and_one_log_line(route, http_proxy, amqp_proxy):
    proxy, link = http_proxy(route.engine), amqp_proxy()
    route.publish(numbered(35))
    process = route.start(broker__url=link.url, sink__url=proxy.url, batch__in_flight=1,
                          batch__max_messages=10, batch__max_wait="1m")
    wait_until(lambda: len(acks(link)) >= 3 and len(process.logs("batch stored")) >= 3)
    time.sleep(2)  # The leader says several times that no more is ready.

    assert sizes(proxy) == [10, 10, 10]
    assert acks(link) == [(10, True), (20, True), (30, True)]
    assert [line["messages"] for line in process.logs("batch stored", queue=route.queue)] == [
        "10", "10", "10"
    ]
    assert [qos.fields["prefetch_count"] for qos in link.methods("basic.qos")] == [20]


def test_a_batch_closes_by_bytes_and_a_larger_message_goes_alone(route, http_proxy):
    proxy = http_proxy(route.engine)
    lengths = [3000] * 6 + [20000] + [3000]
    route.publish({"id": id, "text": "x" * length} for id, length in enumerate(lengths))
    route.drain(sink__url=proxy.url, batch__max_bytes="10KB", batch__max_wait="1m",
                batch__in_flight=1)
    assert sizes(proxy) == [3, 3, 1, 1]


@pytest.mark.soak(but=["meilisearch"])
def test_a_batch_of_one_is_sent_by_its_timer(bulkhop, broker, engine):
    route = Route(bulkhop, broker, engine)
    process = route.start(batch__max_wait="400ms")
    process.wait_for_log("subscribed")
    route.publish([{"id": 1}])
    assert int(process.wait_for_log("batch stored", messages=1)["ms"]) >= 400
    assert route.documents() == {"1": {"id": 1}}


def test_a_trickle_does_not_put_the_timer_off(route):
    process = route.start(batch__max_wait="500ms")

    def trickle():
        route.publish([{"id": 1}])
        return process.logs("batch stored")

    wait_until(trickle, 15)


def test_several_queues_keep_their_own_settings(bulkhop, broker, opensearch, tmp_path):
    first, second = (Route(bulkhop, broker, opensearch) for _ in range(2))
    first.publish(numbered(4))
    second.publish({"sku": sku} for sku in "ab")
    config = tmp_path / "bulkhop.conf"
    config.write_text(f"""
        mapping = {{ index = "{first.index}"; }};
        batch = {{ max_messages = 4; max_wait = "1m"; }};
        queues = (
          {{ name = "{first.queue}"; }},
          {{ name = "{second.queue}"; batch = {{ max_messages = 1; }};
             mapping = {{ index = "{second.index}"; id = "{{/sku}}"; }}; }}
        );""")
    process = first.drain("-c", config, queue__name=None, mapping__index=None)
    assert set(first.documents()) == set("0123")
    assert set(second.documents()) == set("ab")
    assert len(process.logs("batch stored", queue=first.queue)) == 1
    assert len(process.logs("batch stored", queue=second.queue)) == 2


def test_requests_overlap_but_acks_wait_for_the_oldest(route, http_proxy, amqp_proxy):
    def stall_the_first(request):
        if request.is_write and request.operations()[0].id == "0":
            proxy.stall()

    proxy, link = http_proxy(route.engine, stall_the_first), amqp_proxy()
    route.publish(numbered(30))
    process = route.start("--until-empty", broker__url=link.url, sink__url=proxy.url,
                          batch__max_messages=10, batch__max_wait="1m")
    wait_until(lambda: route.count() == 20)
    assert acks(link) == []
    proxy.release()
    assert process.wait() == 0
    assert acks(link) == [(10, True), (20, True), (30, True)]


def test_in_flight_bounds_the_requests_and_their_connections(route, stalled):
    route.publish(numbered(100))
    process = route.start("--until-empty", sink__url=stalled.url, batch__in_flight=3,
                          batch__max_messages=5, batch__max_wait="1m")
    wait_until(lambda: len(stalled.writes) >= 3)
    stalled.release()
    assert process.wait() == 0
    assert len(stalled.writes) == 20
    assert max(request.concurrency for request in stalled.writes) == 3
    # One each for the journal and its sweep, and one that an older engine's first lookup ends.
    assert stalled.accepted <= 3 + 3
    assert [request.headers["Content-Encoding"] for request in stalled.writes] == [None] * 20


def test_a_slow_write_is_not_overtaken(route, http_proxy):
    def stall_the_old(request):
        if b'"old"' in request.body:
            proxy.stall()

    proxy = http_proxy(route.engine, stall_the_old)
    route.publish([{"id": 1, "age": "old"}, {"id": 2}, {"id": 1, "age": "new"}, {"id": 3}])
    process = route.start("--until-empty", sink__url=proxy.url, batch__max_messages=2,
                          batch__max_wait="1m")
    wait_until(lambda: "3" in route.documents())
    proxy.release()
    assert process.wait() == 0
    assert route.documents()["1"]["age"] == "new"


@pytest.mark.engines(only=["1"])
@pytest.mark.parametrize("batch", [1, 100])
def test_the_highest_version_wins(route, batch):
    route.publish([
        op("index", id="late", v=2), op("index", id="late", v=1),
        op("index", id="equal", v=1, n=1), op("index", id="equal", v=1, n=2),
        op("index", id="kept", v=6), op("delete", id="kept", v=5),
        op("delete", id="gone", v=6), op("index", id="gone", v=5),
    ])
    process = route.drain(mapping__version="{/v}", batch__max_messages=batch)
    assert route.documents() == {
        "late": {"id": "late", "v": 2},
        "equal": {"id": "equal", "v": 1, "n": 2},
        "kept": {"id": "kept", "v": 6},
    }
    assert process.logs(level="warn") == []


def test_meilisearch_is_acked_only_once_its_task_has_succeeded(
    bulkhop, broker, meilisearch, http_proxy, amqp_proxy
):
    polls = []

    def keep_processing(request):
        if proxy.writes and request.path.startswith("/tasks"):
            polls.append(request)
            body = proxy.forward(request).payload()
            return Reply(200, body.replace(b'"succeeded"', b'"processing"'))

    route = Route(bulkhop, broker, meilisearch)
    proxy, link = http_proxy(meilisearch, keep_processing), amqp_proxy()
    route.publish(numbered(3))
    process = route.start("--until-empty", broker__url=link.url, sink__url=proxy.url,
                          batch__max_wait="1m")
    wait_until(lambda: route.count() == 3)
    seen = len(polls)
    wait_until(lambda: len(polls) >= seen + 2)
    assert acks(link) == []
    proxy.hook = None
    assert process.wait() == 0
    assert acks(link) == [(3, True)]
    assert len(proxy.writes) == 1


def test_meilisearch_is_not_left_to_guess_the_primary_key(bulkhop, broker, meilisearch):
    route, index = Route(bulkhop, broker, meilisearch), meilisearch.index_name()
    route.publish([{"shop_id": 7, "id": 1}])
    route.drain(mapping__index=index)
    assert meilisearch.documents(index) == {"1": {"shop_id": 7, "id": 1}}


def test_a_nested_primary_key_is_not_given_twice(bulkhop, broker, meilisearch):
    route, index = Route(bulkhop, broker, meilisearch), meilisearch.index_name()
    route.publish([{"meta": {"id": 1}}, {"sku": 2}, {"meta": {"id": None, "a": 1}, "sku": 3}])
    route.drain(mapping__index=index, mapping__id="{/meta/id|/sku}", sink__primary_key="meta.id")
    stored = meilisearch.call("GET", f"/indexes/{index}/documents")["results"]
    assert stored == [{"meta": {"id": 1}}, {"meta.id": "2", "sku": 2},
                      {"meta": {"id": "3", "a": 1}, "sku": 3}]


@pytest.mark.soak(but=["meilisearch"])
def test_a_kill_in_mid_batch_loses_nothing(bulkhop, broker, engine, http_proxy):
    def stall_the_third(request):
        if request.is_write and len(proxy.writes) >= 3:
            proxy.stall()

    route, proxy = Route(bulkhop, broker, engine, "quorum"), http_proxy(engine, stall_the_third)
    route.publish(numbered(2000))
    process = route.start(sink__url=proxy.url, batch__max_messages=300, batch__in_flight=1)
    wait_until(lambda: len(proxy.writes) == 3)
    process.kill()
    wait_until(lambda: broker.consumers(route.queue) == 0)
    assert 0 < route.count() < 2000
    route.drain()
    assert route.count() == 2000


@pytest.mark.soak(but=["meilisearch"])
def test_a_published_file_arrives_whole_in_few_writes(
    bulkhop, broker, engine, http_proxy, tmp_path
):
    cities = [{"name": f"S\u00e3o {n}", "geonameid": 3_000_000 + n, "lat": n / 64}
              for n in range(4449)]
    file = tmp_path / "cities.json"
    file.write_text(json.dumps(cities, indent=1, ensure_ascii=False), encoding="utf-8")
    route, proxy = Route(bulkhop, broker, engine), http_proxy(engine)

    assert route.command("publish", file).stdout == "published 4449 messages\n"
    route.drain(sink__url=proxy.url, mapping__id="{/geonameid}")

    stored = route.documents()
    if engine.name == "meilisearch":
        assert [str(city.pop("id")) for city in stored.values()] == list(stored)
    assert stored == {str(city["geonameid"]): city for city in cities}
    assert len(proxy.writes) <= 20
