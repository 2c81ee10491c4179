"""A rebuild swaps in no index that lacks part of its source, or a live change."""

import pytest

from support.dialects import Dialect
from support.draining import reasons
from support.route import ids
from support.waiting import wait_until


@pytest.mark.soak(but=["0"])
@pytest.mark.parametrize("priority", [9, 0])
def test_the_catch_up_ends_after_changes_of_any_priority(open_shop, opensearch, priority):
    """A quorum queue lets a marker of a high priority pass what has a normal one."""
    shop = open_shop(opensearch)
    shop.go_live()
    shop.reindex("begin")
    shop.reindex("load", "--from", shop.export())
    shop.change(500, priority=priority)
    wait_until(lambda: shop.documents() == shop.rows, what="the live consumer")
    shop.reindex("finish")
    assert shop.documents() == shop.rows


def test_markers_have_the_lowest_and_the_highest_priority(open_shop, opensearch, amqp_proxy):
    """RabbitMQ 4.3 takes a missing priority as 4, which would overtake a 0."""
    shop, dialect = open_shop(opensearch), Dialect()
    shop.reindex("run", "--from", shop.export(), broker__url=amqp_proxy(dialect=dialect).url)
    catchup = shop.catchup()
    assert {sent.priority for queue, sent in dialect.published if queue == catchup} == {0, 255}


def test_changes_that_a_stricter_mapping_cannot_map_are_counted(open_shop, opensearch, broker):
    shop = open_shop(opensearch)
    shop.go_live()
    shop.settings["mapping.set"] = '({ field = "stock"; value = "{/stock}"; })'
    shop.reindex("begin")
    shop.reindex("load", "--from", shop.export())
    broker.publish("product.changed", [{"id": "a"}, b"not json", {"id": "b"}], shop.exchange)
    wait_until(lambda: "b" in shop.documents(), what="the live consumer")
    dead = f"{shop.catchup()}.dead"

    assert "2 parked" in shop.reindex("finish", "--max-parked", "1", expect=1).stderr
    assert "b" in shop.documents()
    shop.reindex("finish", "--max-parked", "2")
    parked = broker.drain(dead)
    assert (ids(parked), reasons(parked)) == (["a", "b"], ["missing_value"] * 2)


@pytest.mark.soak(but=["command", "queue"])
@pytest.mark.parametrize("kind", ["file", "stdin", "command", "queue", "stream"])
def test_a_load_that_ends_short_of_its_total_is_not_swapped_in(open_shop, opensearch, broker, kind):
    shop = open_shop(opensearch)
    export = shop.export({"id": "new"})
    source = {"file": [export], "stdin": ["-"], "command": ["-", "--", "cat", export]}.get(kind)
    if not source:
        name = broker.declare_queue("classic" if kind == "queue" else "stream")
        broker.publish(name, export.read_text().splitlines())
        source = [f"{kind}:{name}", "--idle", "1s"]

    process = shop.reindex("run", "--no-live", "--total", "202", "--from", *source, expect=1,
                           stdin=export.read_text() if kind == "stdin" else "")
    complaint = process.stderr.splitlines()[-1]
    assert all(word in complaint for word in ("201", "202", "--total"))
    shop.reindex("finish", expect=1)
    assert shop.documents() == shop.rows


def test_other_sources_do_not_make_up_for_a_killed_worker(open_shop, opensearch, broker):
    shop, source = open_shop(opensearch), broker.declare_queue("classic")
    load = ["load", "--from", f"queue:{source}", "--total", "100"]
    shop.reindex("begin")
    shop.reindex("load", "--from", shop.export())
    worker = shop.start(*load, "--idle", "1m")
    wait_until(lambda: broker.consumers(source))
    worker.kill()
    broker.publish(source, [{"id": f"extra-{number}"} for number in range(10)])
    shop.reindex(*load, "--idle", "200ms")
    assert "short of --total 100" in shop.reindex("finish", expect=1).stderr
