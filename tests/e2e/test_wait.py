"""`wait` exits 0 only once all that was published before it can be found."""

import signal
import time

import pytest

from support.admin import Admin
from support.broker import Message
from support.dialects import Dialect
from support.http_proxy import DROP
from support.rights import Rights
from support.route import Route, numbered
from support.waiting import wait_until

MARKER = "bulkhop-marker"
BRIEFLY = ("wait", "--timeout", "1s")
NO_REFRESH = {"index.refresh_interval": -1}


def found(engine, index):
    """What a search sees. The engines' own `count` would refresh."""
    if engine.name != "meilisearch":
        return engine.call("GET", f"/{index}/_count")["count"]
    return engine.call("POST", f"/indexes/{index}/search", {"hitsPerPage": 0})["totalHits"]


def stop_refreshing(engine, index):
    if engine.name != "meilisearch":
        engine.call("PUT", f"/{index}/_settings", NO_REFRESH)


def consume(route, queues=1, **settings):
    """Only a marker closes its batches."""
    process = route.start(batch__max_wait="10m", **settings)
    wait_until(lambda: len(process.logs("subscribed")) >= queues, 60, "the subscriptions")
    return process


def answer_queues(dialect):
    return {f"{queue}.{sent.headers[MARKER]}" for queue, sent in list(dialect.published)}


@pytest.mark.soak(but=["opensearch-classic", "meilisearch-quorum"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_a_search_finds_everything_over_six_shards(bulkhop, broker, engine, kind):
    route, exchange = Route(bulkhop, broker, engine, None), broker.declare_exchange()
    route.settings |= {"queue.exchange": exchange, "queue.shards": 6, "queue.type": kind}
    broker.exchange_name(f"{route.queue}.shards")
    for shard in range(6):
        broker.queue_name(f"{route.queue}.{shard}-of-6")
    stop_refreshing(engine, route.index)
    consumer = consume(route, 6)
    for start in (0, 300):
        messages = [Message(each, routing_key=str(each["id"])) for each in numbered(300, start)]
        broker.publish("", messages, exchange)
        assert found(engine, route.index) == start
        assert route.command("wait").stdout == ""
        assert found(engine, route.index) == start + 300
    assert consumer.stop() == 0
    assert len({line["queue"] for line in consumer.logs("batch stored")}) == 6


def test_several_queues_and_an_index_that_messages_choose(bulkhop, broker, opensearch, tmp_path):
    prefix, fixed = opensearch.index_name(), opensearch.create_index()
    for index in (f"{prefix}-0", f"{prefix}-1"):
        opensearch.call("PUT", f"/{index}", {"settings": NO_REFRESH})
    stop_refreshing(opensearch, fixed)
    first, second, unused = (broker.declare_queue("classic") for _ in range(3))
    (tmp_path / "conf").write_text(f"""
        broker = {{ url = "{broker.url}"; }};
        sink = {{ engine = "{opensearch.name}"; url = "{opensearch.url}";
                  indexes = ["{prefix}-*"]; }};
        batch = {{ max_wait = "10m"; }};
        queues = ( {{ name = "{first}"; mapping = {{ index = "{fixed}"; }}; }},
                   {{ name = "{second}"; mapping = {{ index = "{prefix}-{{/t}}"; }}; }},
                   {{ name = "{unused}"; mapping = {{ index = "{prefix}.missing"; }}; }} );""")
    broker.publish(first, numbered(10))
    broker.publish(second, [{"id": id, "t": id % 2} for id in range(20)])
    bulkhop.start("run", "-c", tmp_path / "conf")
    bulkhop.run("wait", "-c", tmp_path / "conf")
    assert [found(opensearch, index) for index in (fixed, f"{prefix}-0", f"{prefix}-1")] == [10] * 3


@pytest.mark.soak(but=["quorum"])
@pytest.mark.brokers(only=["quorum"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_without_a_consumer_only_an_empty_queue_is_settled(route_to, opensearch, kind):
    route = route_to(opensearch, kind)
    stop_refreshing(opensearch, route.index)
    route.command("wait")
    route.publish(numbered(3))
    said = route.command(*BRIEFLY, expect=1).stderr
    assert f"the queue {route.queue} has 3 messages ready, and no consumer" in said
    assert route.broker.depth(route.queue) == 3
    waiting = route.launch("wait")
    consumer = route.start()  # One that left when the queue is empty could leave a marker behind.
    assert waiting.wait() == 0 and found(opensearch, route.index) == 3
    assert route.stop(consumer) == []


@pytest.mark.soak(but=["meilisearch"])
def test_an_outage_is_the_reason_of_the_time_out(route_to, engine, http_proxy):
    route, proxy = route_to(engine), http_proxy(engine)
    route.settings["sink.url"] = proxy.url
    stop_refreshing(engine, route.index)
    consume(route)
    proxy.hook = lambda request: DROP
    route.publish(numbered(5))
    said = route.command(*BRIEFLY, expect=1).stderr
    assert "timed out" in said and route.queue in said
    assert "its consumer has not answered; the engine fails" in said
    waiting = route.launch("wait")
    proxy.hook = None
    assert waiting.wait() == 0 and found(engine, route.index) == 5


def test_a_message_that_is_held_for_its_index_is_awaited(route_to, opensearch):
    """Later messages are acked past it, and so are the markers."""
    route, healthy = route_to(opensearch), opensearch.create_index()
    route.settings |= {"mapping.index": "{/to}", "sink.indexes": [healthy, route.index]}
    stop_refreshing(opensearch, route.index)
    consumer = route.start()
    with opensearch.blocked(route.index, "write"):
        route.publish([{"id": 0, "to": route.index}, {"id": 1, "to": healthy}])
        consumer.wait_for_log("batch stored")
        waiting = route.launch("wait")
        said = route.command(*BRIEFLY, expect=1).stderr
        assert f"the index {route.index}: " in said and "block" in said
        assert waiting.status is None
    assert waiting.wait() == 0 and found(opensearch, route.index) == 1


@pytest.mark.soak(but=["opensearch-quorum"])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_a_requeue_and_a_parking_come_first(route_to, engine, kind):
    route = route_to(engine, kind)
    stop_refreshing(engine, route.index)
    consumer = consume(route, admin__listen="127.0.0.1:0")
    route.publish([*numbered(5), engine.bad_document("bad"), *numbered(5, 5)])
    route.command("wait")
    assert found(engine, route.index) == 10 and route.broker.depth(route.dead) == 1
    assert consumer.logs("batch requeued")
    assert Admin(consumer).metric("messages_total", outcome="skipped") == 0
    assert len(route.stop(consumer)) == 1


@pytest.mark.soak(but=["own-quorum"])
@pytest.mark.brokers(only=["own-quorum"])
@pytest.mark.parametrize("queue", ["own-quorum", "own-classic"])
def test_a_standby_answers_for_a_consumer_that_is_killed(route_through, opensearch, stalled,
                                                         queue):
    route = route_through(opensearch, queue)
    stop_refreshing(opensearch, route.index)
    active = consume(route, sink__url=stalled.url)
    consume(route)
    route.publish(numbered(50))
    waiting = route.launch("wait")
    wait_until(lambda: stalled.writes, what="the write that the marker brings on")
    assert waiting.status is None
    active.kill()
    assert waiting.wait() == 0 and found(opensearch, route.index) == 50


@pytest.mark.soak(but=["own-quorum"])
@pytest.mark.parametrize("queue", ["own-quorum", "own-classic"])
def test_a_message_whose_ack_is_lost_is_awaited(route_through, opensearch, stalled, amqp_proxy,
                                                queue):
    """It is stored, but will be written again, perhaps over a newer change."""
    route = route_through(opensearch, queue)
    link = amqp_proxy(dialect=(dialect := Dialect()))
    consume(route, sink__url=stalled.url, broker__url=link.url)
    route.publish(numbered(5))
    waiting = route.launch("wait", "--timeout", "2s")
    wait_until(lambda: stalled.writes and dialect.unacked() >= 7, what="both markers")
    link.silence(to_client=False)
    stalled.release()
    assert waiting.wait() == 1 and not dialect.published
    link.cut()
    route.command("wait")


@pytest.mark.brokers
@pytest.mark.parametrize("kind, arguments", [("classic", {"x-max-priority": 9}), ("quorum", {})])
def test_no_priority_is_overtaken(route_to, opensearch, kind, arguments):
    route = route_to(opensearch, kind, arguments)
    stop_refreshing(opensearch, route.index)
    route.publish(numbered(20), priority=0)
    route.publish(numbered(100, 20), priority=9)
    consume(route, batch__max_messages=1)
    route.command("wait")
    assert found(opensearch, route.index) == 120


def test_a_queue_that_stays_busy_is_waited_for_at_its_lowest_priority(route_to, opensearch,
                                                                      http_proxy):
    """Each write brings a new message. Like a quorum queue of RabbitMQ 4.3, this one is strict."""
    def publish_another(request):
        if request.is_write:
            route.publish(numbered(1, 5), priority=4)
            time.sleep(0.05)

    route = route_to(opensearch, "classic", {"x-max-priority": 9})
    route.publish(numbered(5), priority=4)
    consume(route, sink__url=http_proxy(opensearch, publish_another).url, queue__prefetch=1)
    assert "queue.lowest_priority" in route.command("wait", "--timeout", "2s", expect=1).stderr
    route.command("wait", "--timeout", "20s", queue__lowest_priority=4)


@pytest.mark.soak(but=["quorum-0", "classic-1"])
@pytest.mark.brokers(only=["quorum-0"])
@pytest.mark.parametrize("messages", [0, 1])
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_markers_that_a_consumer_leaves_are_not_waited_for(route_to, opensearch, broker, kind,
                                                           messages):
    """With a message, the consumer acks one marker, so that the count alone looks the same."""
    route, tags = route_to(opensearch, kind), []
    with broker.channel() as channel:
        channel.basic_consume(route.queue, lambda *got: tags.append(got[1].delivery_tag))
        route.publish(numbered(messages))
        waiting = route.launch("wait", "--timeout", "2s" if messages else "20s")
        wait_until(lambda: channel.connection.process_data_events() or len(tags) >= messages + 2)
        if messages:
            channel.basic_ack(tags[-1])
    assert waiting.wait() == messages
    left = broker.drain(route.queue)
    assert [each.json() for each in left[:1]] == numbered(messages)


@pytest.mark.parametrize("number, status", [(signal.SIGKILL, -9), (signal.SIGINT, 1)])
def test_it_leaves_no_queue_behind(route_to, opensearch, broker, stalled, amqp_proxy, number,
                                   status):
    route, dialect = route_to(opensearch), Dialect()
    consumer = consume(route, sink__url=stalled.url)
    route.publish(numbered(5))
    waiting = route.launch("wait", broker__url=amqp_proxy(dialect=dialect).url)
    wait_until(lambda: len(answer_queues(dialect)) == 2 and stalled.writes, what="the markers")
    assert all(map(broker.is_exclusive, answer_queues(dialect)))
    waiting.signal(number)
    assert waiting.wait() == status
    wait_until(lambda: not any(map(broker.is_exclusive, answer_queues(dialect))))
    assert not any(map(broker.exists, answer_queues(dialect)))

    stalled.release()  # The answers that nobody awaits do no harm.
    route.command("wait")
    assert route.stop(consumer) == [] and not consumer.logs(level="warn")


def test_it_outlasts_a_lost_connection(route_to, opensearch, stalled, amqp_proxy):
    route, link = route_to(opensearch), amqp_proxy()
    stop_refreshing(opensearch, route.index)
    consume(route, sink__url=stalled.url)
    route.publish(numbered(5))
    waiting = route.launch("wait", broker__url=link.url)
    wait_until(lambda: stalled.writes)
    link.cut()
    stalled.release()
    assert waiting.wait() == 0 and found(opensearch, route.index) == 5


def test_a_publisher_cannot_choose_where_an_answer_goes(route_to, opensearch, broker, amqp_proxy):
    route, other, dialect = route_to(opensearch), broker.declare_queue("classic"), Dialect()
    consumer = consume(route, broker__url=amqp_proxy(dialect=dialect).url)
    token = "wait.0123456789ab"
    values = [other, "dead", f"{token}.dead", 7, token]
    route.publish([Message({}, {MARKER: value}) for value in values], reply_to=other)
    wait_until(lambda: dialect.published, what="the answer")
    assert route.stop(consumer) == []
    assert [queue for queue, _ in dialect.published] == [f"{route.queue}.{token}"]


def test_a_consumer_that_only_skips_markers_is_waited_for_in_vain(route_to, opensearch, broker):
    route, seen = route_to(opensearch), []
    with broker.channel() as channel:
        channel.basic_consume(route.queue, lambda *got: seen.append(got[2]), auto_ack=True)
        waiting = route.launch(*BRIEFLY)
        wait_until(lambda: channel.connection.process_data_events() or waiting.status is not None)
    assert waiting.status == 1 and "see the consumer's log" in waiting.stderr
    assert seen and all(MARKER in properties.headers for properties in seen)


@pytest.mark.brokers
@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_competing_consumers_are_refused(route_to, opensearch, kind):
    route = route_to(opensearch, kind)
    consume(route, queue__ordered=False)
    consume(route, queue__ordered=False)
    assert "2 consumers may compete" in route.command("wait", expect=1).stderr


def test_what_cannot_be_waited_for(bulkhop, broker, opensearch):
    route = Route(bulkhop, broker, opensearch, None)
    assert "ordered = false" in route.command("wait", queue__ordered=False, expect=2).stderr
    for timeout in ("soon", "0s", "-1s"):
        assert "--timeout" in route.command("wait", f"--timeout={timeout}", expect=2).stderr
    assert f"there is no queue {route.queue}" in route.command("wait", expect=1).stderr
    assert not broker.exists(route.queue)


@pytest.mark.engines
def test_a_refresh_that_fails_is_a_failure(route_to, opensearch):
    route = route_to(opensearch)
    with opensearch.blocked(route.index, "closed"):
        assert f"{route.index} cannot be refreshed" in route.command("wait", expect=1).stderr


def test_the_documented_rights_are_enough(route_to, opensearch, broker):
    route = route_to(opensearch)

    def user(**rights):
        name = broker.add_user(Rights(read=[route.queue], **rights))
        return {"broker__username": name, "broker__password": "password"}

    waiter = user(write=["amq.default"], configure=[f"{route.queue}.wait.*"])
    writer, reader = user(write=["amq.default"]), user()
    consumer = consume(route, **reader)
    route.publish(numbered(5))
    assert "has not answered" in route.command(*BRIEFLY, expect=1, **waiter).stderr
    consumer.wait_for_log("cannot answer a wait")
    assert route.stop(consumer) == [] and route.count() == 5

    consume(route, **writer)
    route.command("wait", **waiter)
    assert "cannot declare a queue" in route.command("wait", expect=1, **writer).stderr


@pytest.mark.soak
@pytest.mark.exclusive
def test_an_alarm_holds_up_the_answer_but_not_the_consumer(route_to, opensearch, broker, stalled):
    route = route_to(opensearch)
    consumer = route.start(sink__url=stalled.url)
    route.publish([*numbered(5), Message({}, {MARKER: "wait.0123456789ab"}), *numbered(5, 5)])
    wait_until(lambda: stalled.writes)
    with broker.memory_alarm():
        assert "alarm" in route.command(*BRIEFLY, expect=1).stderr
        stalled.release()
        consumer.wait_for_log("cannot answer a wait")
        route.await_documents(numbered(10))
    route.command("wait")
    assert route.stop(consumer) == []
