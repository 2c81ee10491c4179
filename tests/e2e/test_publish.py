"""`bulkhop publish`, read back with another client."""

import base64
import json
import os

import pytest

from support.route import ids
from support.waiting import wait_until


@pytest.fixture
def queue(broker):
    return broker.declare_queue("classic")


@pytest.fixture
def publish(bulkhop, broker):
    def run(*arguments, **options):
        return bulkhop.run("publish", "--broker", broker.url, *arguments, **options)

    return run


@pytest.mark.parametrize("text", [
    '{"id":1}\n\n{"id":2}',
    '[{"id":1},{"id":2}]',
    '\ufeff{"id":1}\r\n{"id":2}\r\n',
    '\ufeff[\r\n  {\r\n    "id": 1\r\n  },\r\n  {"id": 2}\r\n]\r\n',
    '{\n  "id": 1\n}\n{\n  "id": 2\n}\n',
], ids=["lines", "array", "bom-crlf", "indented-array", "indented-values"])
def test_spellings_of_a_file(publish, broker, queue, tmp_path, text):
    file = tmp_path / "input.json"
    file.write_bytes(text.encode())
    assert publish(file, "--queue", queue).stdout == "published 2 messages\n"
    assert [message.json() for message in broker.drain(queue)] == [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize("operand", [[], ["-"]])
def test_standard_input_goes_out_byte_for_byte(publish, broker, queue, operand):
    body = rb'{"id":123456789012345678901234567890, "p":1.10,"s":"\u00e9 ]}\""}'
    assert publish(*operand, "--queue", queue, stdin=body + b"\n").stdout == "published 1 message\n"
    (message,) = broker.drain(queue)
    assert message.body == body
    assert message.properties == {"content_type": "application/json", "delivery_mode": 2}


@pytest.mark.parametrize("text", ["", "[]\n"])
def test_nothing_to_publish_is_no_error(publish, queue, text):
    assert publish("--queue", queue, stdin=text).stdout == "published 0 messages\n"


def test_a_pipe_is_published_as_it_flows(bulkhop, broker, queue, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(pipe, "r+b", buffering=0) as writer:
        process = bulkhop.start("publish", pipe, "--broker", broker.url, "--queue", queue)
        writer.write(b'{"id":1}\n')
        wait_until(lambda: broker.depth(queue) == 1)
        writer.write(b'{"id":2}\n')
    assert process.wait() == 0
    assert ids(broker.drain(queue)) == [1, 2]


def test_an_exchange_with_keys_headers_and_properties(publish, broker, queue):
    exchange = broker.declare_exchange()
    broker.bind(queue, exchange, "product.*")
    publish("--exchange", exchange, "--routing-key", "product.{/kind:lower}",
            "--header", "op=update", "--header", "sum=1+1=2", "--property", "type=change",
            stdin='{"kind":"Book"}\n{"kind":"pen"}\n')
    messages = broker.drain(queue)
    assert [message.routing_key for message in messages] == ["product.book", "product.pen"]
    assert [message.headers for message in messages] == [{"op": "update", "sum": "1+1=2"}] * 2
    assert messages[0].properties["type"] == "change"


def test_a_key_from_the_body_is_the_id_that_a_consumer_reads(publish, broker, queue):
    publish("--queue", queue, "--routing-key", "{body}", "--lines", stdin='"k8"\n7.0\nk9\n')
    keys = [message.headers["bulkhop-routing-key"] for message in broker.drain(queue)]
    assert keys == ["k8", "7", "k9"]


def test_a_key_sent_straight_to_a_queue_travels_in_a_header(publish, broker, queue):
    publish("--queue", queue, "--routing-key", "a.b", stdin="{}")
    assert broker.drain(queue)[0].headers == {"bulkhop-routing-key": "a.b"}


def test_lines_are_sent_unchecked(publish, broker, queue):
    publish("--queue", queue, "--lines", stdin="[1,2]\r\nnot json\n")
    assert [message.body for message in broker.drain(queue)] == [b"[1,2]", b"not json"]


def test_envelopes(publish, broker, queue):
    exchange = broker.declare_exchange()
    broker.bind(queue, exchange, "#")
    headers = {"op": "delete", "tries": 3, "urgent": True}
    properties = {"message_id": "m1", "timestamp": 1700000000}
    envelopes = [
        {"routing_key": "a", "headers": headers, "properties": properties, "body": "not json"},
        {"routing_key": "b", "body_base64": base64.b64encode(b"\xff\0").decode()},
        {"routing_key": "c", "body": {"id": 1}},
    ]
    publish("--exchange", exchange, "--envelope", stdin="\n".join(map(json.dumps, envelopes)))
    messages = broker.drain(queue)
    assert [(message.routing_key, message.body) for message in messages] == [
        ("a", b"not json"), ("b", b"\xff\0"), ("c", b'{"id": 1}')
    ]
    assert messages[0].headers == headers
    assert messages[0].properties == {**properties, "delivery_mode": 2}


@pytest.mark.parametrize("text, flags, complaint", [
    ('{"id":1}\n\n{"id":}\n{"id":3}\n', [], "line 3"),
    ('[\n{"id":1},\n{"id":\n2', [], "line 3"),
    ('[\n{"id":1}\n{"id":2}]', [], "line 3: expected ','"),
    ('{"id":1}\n{}\n', ["--routing-key", "{/id}"], "line 2: no routing key"),
    ('{"body":{"id":1}}\n{"id":2}\n', ["--envelope"], "line 2: an envelope needs"),
], ids=["not-json", "cut", "no-comma", "no-key", "no-body"])
def test_an_error_names_its_line(publish, broker, queue, tmp_path, text, flags, complaint):
    file = tmp_path / "input.json"
    file.write_text(text)
    process = publish(file, "--queue", queue, *flags, expect=1)
    assert f"{file}: {complaint}" in process.stderr
    assert process.stdout == "published 1 message\n"
    assert ids(broker.drain(queue)) == [1]


def test_a_missing_file_declares_nothing(publish, broker, tmp_path):
    queue, file = broker.queue_name(), tmp_path / "missing.json"
    assert str(file) in publish(file, "--queue", queue, expect=1).stderr
    assert not broker.exists(queue)


@pytest.mark.parametrize("exists, complaint", [(True, "no queue is bound"), (False, "no exchange")])
def test_an_unroutable_message_fails(publish, broker, exists, complaint):
    exchange = broker.declare_exchange() if exists else broker.exchange_name()
    process = publish("--exchange", exchange, stdin="{}", expect=1)
    assert complaint in process.stderr
    assert process.stdout == "published 0 messages\n"


def test_a_full_queue_fails(publish, broker):
    queue = broker.declare_queue("classic", {"x-max-length": 2, "x-overflow": "reject-publish"})
    process = publish("--queue", queue, stdin="{}\n" * 5, expect=1)
    assert process.stdout == "published 2 messages\n"
    assert "the queue may be full" in process.stderr


def test_it_may_go_before_the_first_run(publish, broker):
    queue, exchange = broker.queue_name(), broker.exchange_name()
    publish("--queue", queue, "--exchange", exchange, stdin='{"id":1}',
            settings={"queue.exchange": exchange, "queue.type": "classic"})
    assert ids(broker.drain(queue)) == [1]


def test_a_priority_is_given_only_if_asked_for(bulkhop, broker):
    queue = broker.declare_queue("classic")
    command = ("publish", "--broker", broker.url, "--queue", queue)
    for flags in ([], ["--priority", "0"], ["--priority", "255"]):
        bulkhop.run(*command, *flags, stdin="{}")
    assert [each.properties.get("priority") for each in broker.drain(queue)] == [None, 0, 255]
    assert "0 to 255" in bulkhop.run(*command, "--priority", "256", expect=2).stderr
