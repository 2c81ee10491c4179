"""Health, readiness, metrics and logs."""

import json
import resource
import socket
import time
from contextlib import ExitStack

import pytest

from support.admin import QUICK, Admin
from support.broker import Message
from support.http_proxy import Reply
from support.route import Route, numbered
from support.waiting import wait_until


@pytest.mark.threads(only=["meilisearch"])
def test_metrics_and_status_count_each_outcome(bulkhop, broker, engine):
    route = Route(bulkhop, broker, engine)
    route.publish([*numbered(7), engine.bad_document(7), "not json", Message("", {"op": "skip"})])
    admin = Admin(route.start(**{**QUICK, "batch__max_wait": "1m"}, batch__max_messages=8))
    wait_until(lambda: admin.metric("dead_queue_depth") == 2, 60, "both parked")
    wait_until(lambda: admin.metric("unacked_messages") == 0, 30, "the acks")

    assert {outcome: admin.metric("messages_total", outcome=outcome, queue=route.queue)
            for outcome in ("stored", "skipped", "parked", "requeued")} == {
        "stored": 7, "skipped": 1, "parked": 2, "requeued": 8
    }
    assert admin.metric("parked_total", reason="refused") == 1
    assert admin.metric("requeues_total", cause="refusal") == 1
    assert [admin.metric("batch_messages_bucket", le=le) for le in (5, 10, "+Inf")] == [0, 1, 1]
    assert admin.metric("request_seconds_count") >= 2
    assert admin.metric("time_to_stored_seconds_sum") > 0
    assert (admin.metric("engine_task_backlog") is None) == (engine.name == "opensearch")
    (queue,) = admin.get("/status").json()["queues"]
    assert (queue["name"], queue["stored"], queue["dead_depth"]) == (route.queue, 7, 2)
    assert admin.process.stop() == 0


def test_a_failing_index_makes_it_unready_and_ages_the_oldest_message(route, opensearch):
    admin = Admin(route.start(**QUICK, queue__prefetch=2))
    admin.await_ready()
    opensearch.call("PUT", f"/{route.index}/_settings", {"index.blocks.write": True})
    route.publish(numbered(5))

    admin.await_unready("cluster_block_exception")
    wait_until(lambda: admin.metric("oldest_unacked_seconds") > 0.3, 30, "the age")
    wait_until(lambda: admin.metric("queue_depth") == 3, 30, "the depth")
    assert (admin.metric("engine_up"), admin.metric("broker_up")) == (0, 1)
    assert admin.metric("retries_total") > 0

    opensearch.call("PUT", f"/{route.index}/_settings", {"index.blocks.write": False})
    admin.await_ready()
    wait_until(lambda: admin.metric("oldest_unacked_seconds") == 0, 30, "the acks")


@pytest.mark.threads
def test_readiness_follows_both_servers_while_idle(route, amqp_proxy, http_proxy):
    link, proxy = amqp_proxy(), http_proxy(route.engine)
    admin = Admin(route.start(**QUICK, broker__url=link.url, sink__url=proxy.url))
    admin.await_ready()
    link.refuse()
    link.cut()
    admin.await_unready("broker: ")
    assert "guest" not in admin.get("/readyz").text + admin.get("/status").text
    link.accept()
    admin.await_ready()
    assert admin.metric("reconnects_total") > 0

    proxy.hook = lambda _: Reply(503)
    admin.await_unready("engine: ")
    proxy.hook = None
    admin.await_ready()


def test_it_is_unready_while_its_queue_is_gone(route, broker):
    admin = Admin(route.start(**QUICK, broker__declare=False))
    admin.await_ready()
    broker.delete_queue(route.queue)
    admin.await_unready("does not exist")
    broker.declare_queue("classic", name=route.queue)
    admin.await_ready()


def test_a_standby_is_ready(bulkhop, broker, opensearch):
    route = Route(bulkhop, broker, opensearch, kind=None)
    route.start().wait_for_log("subscribed")
    standby = Admin(route.start(**QUICK))
    standby.await_ready()
    route.publish(numbered(3))
    wait_until(lambda: route.count() == 3, 30, "the documents")
    assert standby.metric("messages_total", outcome="stored") == 0


@pytest.mark.threads
def test_slow_and_junk_clients_stall_nothing(route):
    admin = Admin(route.start(**QUICK))
    admin.await_ready()
    resource.prlimit(admin.process.pid, resource.RLIMIT_NOFILE, (150, 150))
    with ExitStack() as stack:
        for junk in [b"", b"GET /metr", b"\0\xff\r\n\r\n", b"x" * 50_000] * 75:
            client = stack.enter_context(socket.create_connection(("127.0.0.1", admin.port)))
            client.send(junk)
        route.publish([*numbered(5), "parking needs a new connection"])
        admin.process.wait_for_log("message parked")
        wait_until(lambda: route.count() == 5, 30, "the documents")
        assert admin.get("/healthz?probe=1").text == "ok\n"
    assert admin.get("/other").status_code == 404
    assert admin.process.logs(level="error") == []


def test_clients_take_only_their_share_of_few_descriptors(bulkhop, route):
    bulkhop.open_files = (64, 64)
    admin = Admin(route.start(**QUICK))
    with ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(socket.create_connection(("127.0.0.1", admin.port)))
        route.publish(["parking needs a new connection"])
        admin.process.wait_for_log("message parked")
        assert admin.get("/healthz").text == "ok\n"
    assert admin.process.stderr.count("Too many open files") == 0


def test_accepting_pauses_while_there_is_no_descriptor(route):
    admin = Admin(route.start(**QUICK))
    admin.await_ready()
    usual = resource.prlimit(admin.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(admin.process.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    with socket.create_connection(("127.0.0.1", admin.port), timeout=30) as client:
        client.send(b"GET /healthz HTTP/1.1\r\n\r\n")
        before = admin.process.cpu_seconds()
        time.sleep(0.5)
        assert admin.process.cpu_seconds() - before < 0.2
        resource.prlimit(admin.process.pid, resource.RLIMIT_NOFILE, usual)
        assert client.recv(100).startswith(b"HTTP/1.1 200")
    assert admin.process.stderr.count("accept()") == 0


def test_a_queue_name_stays_text_in_a_label(route, broker):
    name = broker.declare_queue("classic", name=route.queue + '"\\x')
    admin = Admin(route.start(**QUICK, queue__name=name))
    assert f'bulkhop_broker_up{{queue="{route.queue}\\"\\\\x"}} 1\n' in admin.get("/metrics").text


def test_an_address_that_is_taken_or_wrong_is_refused(route):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert "in use" in route.command("run", expect=2, admin__listen=address).stderr
    assert "HOST:PORT" in route.command("run", expect=2, admin__listen="9464").stderr


def test_json_logs_summarise_what_repeats(route):
    route.publish(["not json"] * 50)
    lines = [json.loads(line) for line in route.drain(log__format="json").stderr.splitlines()]
    shown = [line for line in lines if line["msg"] == "message parked"]
    left_out = sum(line["count"] for line in lines if line.get("like") == "message parked")
    assert left_out > 0 and len(shown) + left_out == 50
    assert shown[0]["queue"] == route.queue
