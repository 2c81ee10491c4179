"""Messages as they really come, into the real engines. tests/unit has the finer points."""

import gzip
import json

import pytest

from support.broker import Message
from support.draining import reasons
from support.waiting import wait_until


def test_spellings_give_the_same_document(drain, engine):
    def document(id):
        return {"id": id, "name": "caf\u00e9 \U0001f600\n\0", "price": 1.5}

    def packed(id, encoding):
        body = gzip.compress(json.dumps(document(id)).encode())
        return Message(body, properties={"content_encoding": encoding})

    index = engine.create_index()
    messages = [
        json.dumps(document(0), indent=2).replace("\n", "\r\n"),
        "\ufeff" + json.dumps(document(1), ensure_ascii=False) + "\n",
        json.dumps(document(2)).replace('"id"', r'"\u0069d"'),
        {"_id": "other", **document(3)},
        Message(document(4), properties={"content_type": "text/plain", "content_encoding": "utf8"}),
        packed(5, "gzip"),
        packed(6, "gzip:UTF-8"),
    ]
    assert drain(engine, messages, "--index", index) == []
    assert engine.documents(index) == {str(id): document(id) for id in range(7)}


def test_ids_keep_their_exact_text(drain, opensearch):
    ids = [123456789012345678901234567890, 'a"}}\n', "a\\b", "\U0001f600", "a/b?c#d", "x" * 512]
    index = opensearch.create_index()
    assert drain(opensearch, [{"id": id} for id in ids], "--index", index) == []
    assert set(opensearch.documents(index)) == {str(id) for id in ids}


def test_what_would_fail_a_whole_request_is_parked_before_it(drain, engine, http_proxy):
    index, proxy = engine.create_index(), http_proxy(engine)
    bad = {
        b'{"name":"no id"}': "invalid_id",
        b'{"name":"none either"}': "invalid_id",
        b'{"id":""}': "invalid_id",
        b'{"id":"%s"}' % (b"x" * 600): "invalid_id",
        b'{"id":"u","name":"caf\xe9"}': "invalid_json",
        b'{"id":"a\\ud800"}': "invalid_json",
        b'{"id":"d","a":1,"a":2}': "invalid_json",
        b'{"id":"n","a":%s}' % (b"[" * 200 + b"]" * 200): "too_deep",
        b"[1]": "invalid_document",
    }
    if engine.name == "meilisearch":
        bad[b'{"id":"a/2"}'] = "invalid_id"

    parked = drain(engine, [{"id": "a1"}, *bad, {"id": "a3"}], "--index", index,
                   sink__url=proxy.url, batch__max_wait="1m")

    assert [(message.body, message.headers["bulkhop-reason"]) for message in parked] == list(
        bad.items()
    )
    assert "line 1, column 22" in parked[4].headers["bulkhop-error"]
    assert set(engine.documents(index)) == {"a1", "a3"}
    assert len(proxy.writes) == 1


def test_a_missing_field_makes_no_stray_index(drain, opensearch):
    prefix = opensearch.index_name()
    parked = drain(opensearch, [{"id": 1, "tenant": "A"}, {"id": 2}],
                   "--index", prefix + "-{/tenant:lower}", sink__indexes=prefix + "-*")
    assert reasons(parked) == ["invalid_index"]
    assert list(opensearch.call("GET", f"/{prefix}*")) == [prefix + "-a"]


@pytest.mark.ingest
def test_routing_and_pipeline_reach_the_engine(drain, opensearch):
    index = opensearch.index_name()
    opensearch.call("PUT", f"/{index}", {"mappings": {"_routing": {"required": True}}})
    opensearch.put_pipeline(index, [{"set": {"field": "seen", "value": True}}])
    messages = [{"id": 1, "shop": 'a"'}, {"id": 2, "shop": "b"},
                Message({"id": 2, "shop": "b"}, {"op": "delete"})]

    assert drain(opensearch, messages, "--index", index, batch__max_messages=1,
                 mapping__routing="{/shop}", mapping__pipeline=index) == []

    assert opensearch.documents(index) == {"1": {"id": 1, "shop": 'a"', "seen": True}}
    assert opensearch.call("GET", f"/{index}/_doc/1?routing=a%22")["_routing"] == 'a"'


def test_headers_properties_and_the_routing_key_fill_holes(bulkhop, broker, opensearch):
    exchange, queue = broker.declare_exchange(), broker.declare_queue("classic")
    broker.bind(queue, exchange, "#")
    broker.publish("shop.k1", [{"a": 1, "b": 2}], exchange, {"n": 5, "tags": ["x", True]},
                   timestamp=1767657599, message_id="m1")
    index = opensearch.index_name()
    holes = {"n": "header.n", "tags": "header.tags", "at": "timestamp:iso8601", "m": "message_id"}
    fields = ", ".join(f'{{field = "{name}"; value = "{{{holes[name]}}}"}}' for name in holes)
    opensearch.call("PUT", f"/{index}", {"mappings": {"enabled": False}})

    bulkhop.run("run", "--until-empty", "--broker", broker.url, "--queue", queue,
                "--sink", opensearch.url, "--index", index,
                settings={"mapping.id": "{routing_key.2}", "mapping.drop": "b",
                          "mapping.set": f"({fields})"})

    assert opensearch.documents(index) == {
        "k1": {"a": 1, "n": 5, "tags": ["x", True], "at": "2026-01-05T23:59:59.000Z", "m": "m1"}
    }


@pytest.mark.engines(only=["opensearch"])
def test_one_refused_element_parks_its_message_and_spares_the_others(drain, engine):
    index = engine.create_index()
    mixed = [{"id": 1}, engine.bad_document(2), {"id": 3}]
    parked = drain(engine, [mixed, [{"id": 4}]], "--index", index, mapping__format="array")
    assert [message.json() for message in parked] == [mixed]
    assert set(engine.documents(index)) == {"1", "3", "4"}


def test_a_message_is_acked_only_when_all_its_operations_are_stored(
    bulkhop, broker, opensearch, amqp_proxy
):
    open_index, blocked = opensearch.create_index(), opensearch.create_index()
    opensearch.call("PUT", f"/{blocked}/_settings", {"index.blocks.write": True})
    queue, link = broker.declare_queue("classic"), amqp_proxy()
    broker.publish(queue, [[{"id": 1, "to": open_index}, {"id": 2, "to": blocked}]])
    process = bulkhop.start(
        "run", "--until-empty", "--broker", link.url, "--queue", queue, "--sink", opensearch.url,
        settings={"mapping.format": "array", "mapping.index": "{/to}",
                  "sink.indexes": [open_index, blocked], "failure.max_backoff": "100ms"},
    )
    wait_until(lambda: len(process.logs("retrying")) >= 2, 30, "two retries")
    assert opensearch.count(open_index) == 1
    assert link.methods("basic.ack") == []

    opensearch.call("PUT", f"/{blocked}/_settings", {"index.blocks.write": False})
    assert process.wait() == 0
    assert opensearch.count(blocked) == 1
    assert len(link.methods("basic.ack")) == 1


@pytest.mark.plain
def test_a_body_that_unpacks_to_a_gibibyte_takes_little_memory(bulkhop, broker, opensearch):
    queue = broker.declare_queue("classic")
    broker.publish(queue, [gzip.compress(b" " * 2**24) * 64], content_encoding="gzip")
    process = bulkhop.start("run", "--broker", broker.url, "--queue", queue,
                            "--sink", opensearch.url, "--index", opensearch.index_name())
    process.wait_for_log("message parked", reason="too_large")
    assert process.peak_rss() < 64 * 2**20


def test_a_whole_number_with_a_point_names_the_same_document(drain, engine):
    index = engine.create_index()
    messages = ['{"id":1.0}', '{"id":2.0}', Message({"id": 1}, {"op": "delete"})]
    assert drain(engine, messages, "--index", index) == []
    assert set(engine.documents(index)) == {"2"}


def test_a_dotted_key_of_an_update_reaches_the_nested_field(drain, engine):
    index = engine.create_index()
    stored = [{"id": 1, "addr": {"city": "leeds", "zip": "ls1"}}, {"id": 2, "addr.city": "leeds"}]
    updates = [Message({"id": id, "addr.city": "york"}, {"op": "update"}) for id in (1, 2, 3)]
    assert drain(engine, stored + updates, "--index", index) == []
    assert engine.documents(index) == {
        "1": {"id": 1, "addr": {"city": "york", "zip": "ls1"}},
        "2": {"id": 2, "addr.city": "york"},
        "3": {"id": 3, "addr.city": "york"},
    }


@pytest.mark.soak
def test_a_dotted_key_reaches_the_nested_field_in_a_where_too(drain, engine):
    index = engine.create_index()
    engine.make_matchable(index, "seller.id", "keyword")
    rules = """({ when = "{/renamed}"; op = "update"; keep = ["seller.name"];
                  where = ({ field = "seller.id"; value = "{/renamed}"; }); })"""
    messages = [{"id": 1, "seller": {"id": "s", "name": "old"}},
                {"renamed": "s", "seller.name": "new"}]
    assert drain(engine, messages, "--index", index, mapping__rules=rules) == []
    assert engine.documents(index) == {"1": {"id": 1, "seller": {"id": "s", "name": "new"}}}


@pytest.mark.soak
def test_many_creates_of_one_id_take_one_request(drain, engine, http_proxy):
    index, proxy = engine.create_index(), http_proxy(engine)
    creates = Message([{"id": 1, "n": n} for n in range(90_000)], {"op": "create"})
    assert drain(engine, [creates], "--index", index, mapping__format="array",
                 sink__url=proxy.url) == []
    assert engine.documents(index) == {"1": {"id": 1, "n": 0}}
    assert len(proxy.changes) == 1
