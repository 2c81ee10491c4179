"""The broker takes back a delivery that stays unacked for too long."""

import time

import pytest
from pika.spec import Channel

from support.dialects import CancelOnTimeout, Dialect
from support.draining import reasons
from support.http_proxy import Reply
from support.route import ids, numbered
from support.trial import by_id, rewrites


def has_documents(request):
    """The harmless write, by which bulkhop tries the engine, has none."""
    return request.is_write and not request.is_harmless


class Returns(Dialect):
    """Notes how many writes were in flight each time that the client returned its window."""

    def __init__(self):
        super().__init__()
        self.writing, self.in_flight = [], []

    def from_client(self, method, place):
        if isinstance(method, Channel.Close) and self.held.get(place):
            self.in_flight.append(len(self.writing))
        return super().from_client(method, place)


def await_a_timely_return(process, dialect):
    process.wait_for_log("batch requeued", cause="timeout")
    time.sleep(2)  # By now the broker would have taken the first window back.
    assert not [reason for reason in dialect.closes if "timed out" in reason]
    assert not process.logs("subscription lost")


@pytest.mark.soak(but=["own-quorum"])
@pytest.mark.parametrize("queue", ["own-quorum", "own-classic"])
def test_the_window_is_returned_in_time_during_an_outage(
    route_through, opensearch, http_proxy, amqp_proxy, queue
):
    def slow_refusal(request):
        if has_documents(request):
            dialect.writing.append(request)
            time.sleep(0.2)
            dialect.writing.pop()
            return Reply(503)

    route = route_through(opensearch, queue, {"x-consumer-timeout": 3000})
    proxy, dialect = http_proxy(opensearch, slow_refusal), Returns()
    route.publish(rewrites(100, 7))
    process = route.start_draining(sink__url=proxy.url, broker__url=amqp_proxy(dialect=dialect).url,
                                   queue__consumer_timeout="3s", batch__max_messages=10)
    await_a_timely_return(process, dialect)
    assert set(dialect.in_flight) == {0}

    proxy.hook = None
    assert route.finish(process) == []
    assert route.documents() == by_id(rewrites(100, 7))


@pytest.mark.soak
def test_the_window_is_returned_in_time_while_parking_is_blocked(
    route_through, opensearch, amqp_proxy
):
    route = route_through(opensearch, "own-quorum", {"x-consumer-timeout": 3000})
    dialect = Dialect()
    route.refuse_parking()
    route.publish([b"not json", *rewrites(100, 7)])
    process = route.start_draining(broker__url=amqp_proxy(dialect=dialect).url,
                                   queue__consumer_timeout="3s", batch__max_messages=10)
    await_a_timely_return(process, dialect)

    route.allow_parking()
    assert {message.body for message in route.finish(process)} == {b"not json"}
    assert route.documents() == by_id(rewrites(100, 7))


@pytest.fixture
def impatient(route_through, opensearch, amqp_proxy):
    """A route whose broker, of that version, allows one second."""

    def make(version, queue, more=None):
        if version == "4.2":
            return route_through(opensearch, queue, {"x-consumer-timeout": 1000, **(more or {})})
        route = route_through(opensearch, queue, more)
        route.settings["broker.url"] = amqp_proxy(dialect=CancelOnTimeout(1)).url
        return route

    return make


def names_the_timeout(process):
    return any("consumer timeout" in str(line) for line in process.logs(level="error"))


@pytest.mark.soak(but=["4.2-None"])
@pytest.mark.parametrize("version, setting", [("4.2", None), ("4.2", "1m"), ("4.3", None)])
def test_batches_shrink_until_they_fit(impatient, opensearch, http_proxy, version, setting):
    def by_size(request):
        if has_documents(request):
            time.sleep(0.025 * len(request.operations()))

    route, proxy = impatient(version, "own-quorum"), http_proxy(opensearch, by_size)
    route.publish(rewrites(120, 100))
    process = route.start_draining(sink__url=proxy.url, batch__max_messages=80,
                                   queue__consumer_timeout=setting)
    assert route.finish(process) == []
    assert names_the_timeout(process)
    assert route.documents() == by_id(rewrites(120, 100))
    sizes = [len(write.operations()) for write in proxy.writes if has_documents(write)]
    assert max(sizes[:2]) == 80 and max(sizes[2:]) <= 40


@pytest.mark.soak(but=["4.3"])
@pytest.mark.parametrize("version", ["4.2", "4.3"])
def test_nothing_vanishes_if_no_write_can_fit(impatient, opensearch, http_proxy, version):
    route = impatient(version, "foreign-single-quorum", {"x-delivery-limit": 4})
    proxy = http_proxy(opensearch, lambda r: time.sleep(2) if has_documents(r) else None)
    route.publish(numbered(30))
    process = route.start_draining(sink__url=proxy.url, batch__max_messages=10,
                                   queue__delivery_limit=4, broker__heartbeat="1s")
    parked = route.finish(process)
    assert {*map(int, route.documents()), *ids(parked)} == set(range(30))
    assert set(reasons(parked)) == {"delivery_limit"}
    assert names_the_timeout(process)
