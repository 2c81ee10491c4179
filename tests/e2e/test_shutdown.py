"""Signals, and the end of `run --until-empty`."""

import signal

import pytest

from support.broker import Message
from support.route import ids, numbered
from support.waiting import wait_until


def start_with_a_write_in_flight(route, proxy, **settings):
    route.publish(numbered(5))
    process = route.start(sink__url=proxy.url, batch__max_messages=5, batch__max_wait="1m",
                          **settings)
    wait_until(lambda: proxy.writes)
    return process


def assert_all_five_are_back(route):
    wait_until(lambda: route.broker.depth(route.queue) == 5)
    assert ids(route.broker.drain(route.queue)) == [0, 1, 2, 3, 4]
    assert route.broker.depth(route.dead) == 0


@pytest.mark.threads(only=["15"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_writes_the_open_batch(route, amqp_proxy, number):
    link = amqp_proxy()
    route.publish([*numbered(3), "not json"])
    process = route.start(broker__url=link.url, batch__max_wait="1m")
    process.wait_for_log("message parked")  # so the three before it are held
    assert route.count() == 0

    process.signal(number)

    assert process.wait(20) == 0
    assert (route.count(), route.broker.depth(route.queue)) == (3, 0)
    assert process.logs("stopping", signal=number.name)
    assert process.logs()[-1]["msg"] == "stopped"
    assert len(link.methods("connection.close")) == link.accepted


def test_a_request_in_flight_is_awaited_and_acked(route, stalled):
    process = start_with_a_write_in_flight(route, stalled)
    process.signal(signal.SIGTERM)
    process.wait_for_log("stopping")
    stalled.release()
    assert process.wait(20) == 0
    assert (route.count(), route.broker.depth(route.queue)) == (5, 0)


@pytest.mark.brokers
@pytest.mark.threads
def test_a_backlog_is_left_in_order(route, stalled):
    route.publish(numbered(200))
    process = route.start(sink__url=stalled.url, batch__max_messages=10)
    wait_until(lambda: stalled.writes)
    process.signal(signal.SIGTERM)
    process.wait_for_log("stopping")
    stalled.release()
    assert process.wait(20) == 0
    written = route.count()
    assert 0 < written <= 30
    assert ids(route.broker.drain(route.queue)) == list(range(written, 200))


@pytest.mark.threads
def test_what_cannot_be_written_in_time_goes_back(route, stalled):
    process = start_with_a_write_in_flight(route, stalled, shutdown__timeout="500ms")
    assert process.stop(10) == 0
    assert_all_five_are_back(route)


@pytest.mark.threads
def test_a_second_signal_exits_at_once(route, stalled):
    process = start_with_a_write_in_flight(route, stalled)
    process.signal(signal.SIGTERM)
    process.wait_for_log("stopping")
    assert process.stop(10) == 1
    assert_all_five_are_back(route)


@pytest.mark.parametrize("missing, complaint", [("broker", "cannot subscribe"),
                                                ("sink", "waiting for the engine")])
def test_a_signal_ends_the_wait_for_a_server(route, amqp_proxy, http_proxy, missing, complaint):
    closed = amqp_proxy() if missing == "broker" else http_proxy(route.engine)
    closed.refuse()
    process = route.start(**{f"{missing}__url": closed.url})
    process.wait_for_log(complaint)
    assert process.stop(10) == 0


def test_until_empty_takes_what_arrives_while_it_writes(route, stalled):
    route.publish(numbered(1))
    process = route.start("--until-empty", sink__url=stalled.url, batch__max_wait="1m")
    wait_until(lambda: stalled.writes)
    route.publish(numbered(1, 1))
    stalled.release()
    assert process.wait(20) == 0
    assert route.count() == 2
    assert len(process.logs("queue drained")) == 1


def test_until_empty_fails_if_a_signal_cuts_it_short(route, stalled):
    route.publish(numbered(200))
    process = route.start("--until-empty", sink__url=stalled.url, batch__max_messages=10)
    wait_until(lambda: stalled.writes)
    process.signal(signal.SIGTERM)
    process.wait_for_log("stopping")
    stalled.release()
    assert process.wait(20) == 1
    assert f"before the queue {route.queue} was drained" in process.stderr


def test_the_last_line_counts_what_was_parked(route):
    route.publish([*numbered(3), Message({"id": 3}, {"op": "skip"}), "not json", "nor this"])
    last = route.drain().logs()[-1]
    assert [last[key] for key in ("level", "stored", "skipped", "parked")] == [
        "warn", "3", "1", "2"]
    assert "dead summary" in last["advice"]
    assert "advice" not in route.drain().logs()[-1]
