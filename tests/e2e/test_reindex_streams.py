"""A load from a stream fails if the broker has passed over any of its messages."""

import re

import pytest

from support.broker import Message
from support.waiting import wait_until

SMALL = {"x-max-length-bytes": 20_000, "x-stream-max-segment-size-bytes": 5_000}


def oldest_offset(broker, stream):
    with broker.channel() as channel:
        channel.basic_qos(prefetch_count=1)
        _, properties, _ = next(channel.consume(stream, arguments={"x-stream-offset": "first"}))
        return properties.headers["x-stream-offset"]


def overflow(broker, stream, offset):
    """Publishes until retention has removed that offset."""
    def is_removed():
        for _ in range(6):
            broker.publish(stream, [{"id": "filler", "text": "x" * 6000}])
        return oldest_offset(broker, stream) > offset

    wait_until(is_removed, what="retention")


def load(shop, source, *options, expect=0):
    return shop.reindex("load", "--from", source, "--idle", "200ms", *options, expect=expect,
                        broker__timeout="3s")


@pytest.fixture
def shop(open_shop, opensearch):
    shop = open_shop(opensearch, 30)
    shop.reindex("begin", "--no-live")
    return shop


@pytest.mark.brokers
def test_a_start_that_retention_has_removed_fails_the_load(shop, broker):
    stream = broker.declare_queue("stream", SMALL)
    overflow(broker, stream, 1)
    for start in ("", "@1", "@2020-01-01T00:00:00Z"):
        error = load(shop, f"stream:{stream}{start}", "--total", "1", expect=1).stderr
        assert "retention has removed" in error
    load(shop, re.findall(r"stream:\S+@\d+", error.splitlines()[-1])[0])


@pytest.mark.soak(but=["reconnects"])
@pytest.mark.parametrize("how", ["lags", "reconnects"])
def test_retention_that_overtakes_a_load_fails_it(shop, broker, http_proxy, amqp_proxy, how):
    stream, link = broker.declare_queue("stream", SMALL), amqp_proxy()
    proxy = http_proxy(shop.engine)
    proxy.hook = proxy.stall_writes
    for row in shop.rows.values():
        broker.publish(stream, [row])
    process = shop.start("load", "--from", f"stream:{stream}", "--total", "1", "--idle", "1s",
                         sink__url=proxy.url, broker__url=link.url, queue__prefetch=5)
    wait_until(lambda: proxy.writes, what="the first write")
    overflow(broker, stream, 40)
    if how == "reconnects":
        link.cut()
    proxy.release()
    assert process.wait() == 1 and "retention has removed" in process.stderr


@pytest.mark.soak
def test_a_publisher_s_own_offset_is_not_believed(shop, broker):
    """A message that was shovelled from another stream has one."""
    stream = broker.declare_queue("stream")
    broker.publish(stream, [Message({"id": id}, {"x-stream-offset": 70 * id}) for id in (1, 2)])
    assert load(shop, f"stream:{stream}").logs("loaded", processed=2)


def write_natively(broker, stream, call):
    """As a client of the stream protocol can."""
    broker.rabbitmqctl("eval", f"""
        {{ok, Queue}} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"{stream}">>)),
        Writer = amqqueue:get_pid(Queue),
        {call}, timer:sleep(300).""")


COMPRESSED = "osiris:write(Writer, {batch, 4, 1, 40, zlib:gzip(<<0:320>>)})"


@pytest.mark.soak
@pytest.mark.parametrize("place", [0, 10, 30], ids=["first", "between", "last"])
def test_a_compressed_sub_batch_fails_the_load(shop, broker, place):
    stream, rows = broker.declare_queue("stream"), list(shop.rows.values())
    broker.publish(stream, rows[:place])
    write_natively(broker, stream, COMPRESSED)
    broker.publish(stream, rows[place:])
    wait_until(lambda: broker.depth(stream) == 34, what="the leader's count")
    error = load(shop, f"stream:{stream}", expect=1).stderr
    assert ("sub-batches" if place else "before the offset 4") in error


@pytest.mark.soak
def test_a_total_explains_bookmarks(shop, broker):
    stream, rows = broker.declare_queue("stream"), list(shop.rows.values())
    broker.publish(stream, rows[:10])
    for offset in (5, 6):
        bookmark = f'osiris:write_tracking(Writer, <<"reader">>, {{offset, {offset}}})'
        write_natively(broker, stream, bookmark)
    broker.publish(stream, rows[10:])
    assert "offsets 10 to 11" in load(shop, f"stream:{stream}", expect=1).stderr
    load(shop, f"stream:{stream}", "--total", "30")
