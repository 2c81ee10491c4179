"""A rebuild swaps in no index that lacks part of its source, or a live change."""

import json
import os
import time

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


@pytest.mark.soak(but=["quorum"])
@pytest.mark.rabbitmq4
@pytest.mark.parametrize("kind", ["quorum", "classic", "stream"])
def test_a_source_that_is_deleted_in_mid_load_fails_it(
    open_shop, opensearch, broker, http_proxy, kind
):
    shop, name, proxy = open_shop(opensearch), broker.declare_queue(kind), http_proxy(opensearch)
    proxy.hook = proxy.stall_writes
    broker.publish(name, shop.rows.values())
    run = ["run", "--no-live", "--max-shrink", "100", "--idle", "300ms",
           "--from", f"{'stream' if kind == 'stream' else 'queue'}:{name}"]
    process = shop.start(*run, sink__url=proxy.url, queue__prefetch=10)
    wait_until(lambda: proxy.writes, what="the first write")
    broker.delete_queue(name)
    broker.declare_queue(kind, name=name)
    proxy.release()
    assert process.wait() == 1 and "was deleted" in process.stderr
    if kind != "stream":
        assert "was deleted before" in shop.reindex(*run, expect=1).stderr
        assert shop.documents() == shop.rows
        shop.reindex(*run, "--", shop.bulkhop.binary, "publish", shop.export(),
                     "--broker", broker.url, "--queue", name)
    assert shop.documents() == shop.rows


@pytest.mark.soak
def test_documents_that_differ_only_in_their_routing_are_not_merged(
    open_shop, opensearch, meilisearch
):
    shop, source = open_shop(meilisearch, 1), opensearch.index_name()
    opensearch.call("PUT", f"/{source}", {"settings": {"number_of_shards": 2}})
    for routing in "abcd":
        opensearch.call("PUT", f"/{source}/_doc/1?routing={routing}", {"shop": routing})
    (conf := shop.folder / "conf").write_text(f'sink = {{ url = "{opensearch.url}"; }};')
    process = shop.reindex("run", "--no-live", "--from", f"index:{source}", "--from-config", conf,
                           expect=1)
    assert "1 documents share their id" in process.stderr


@pytest.mark.engines(only=["opensearch"])
def test_a_new_index_that_is_deleted_in_mid_load_is_not_swapped_in(open_shop, engine):
    shop = open_shop(engine)
    os.mkfifo(pipe := shop.folder / "pipe")
    run = shop.start("run", "--no-live", "--from", pipe)
    with open(pipe, "w") as writer:
        delete_index(engine, shop.status()["new_index"])
        writer.write(shop.export({"id": 999}).read_text())
    assert run.wait() == 1 and "was deleted during the rebuild" in run.stderr
    assert "was deleted" in shop.reindex("finish", expect=1).stderr
    assert shop.documents() == shop.rows


@pytest.mark.soak
def test_a_new_index_that_is_deleted_under_the_hold_is_not_swapped_in(
    open_shop, meilisearch, http_proxy
):
    def replace_new_index(request):
        if names and f"{shop.index}-swap-".encode() in request.body:
            delete_index(meilisearch, names[0])
            meilisearch.store(names.pop(), [{"id": "stray"}])

    shop, proxy = open_shop(meilisearch), http_proxy(meilisearch, replace_new_index)
    shop.reindex("begin", "--no-live")
    shop.reindex("load", "--from", shop.export())
    names = [shop.status()["new_index"]]
    assert "was deleted" in shop.reindex("finish", sink__url=proxy.url, expect=1).stderr
    assert shop.documents() == shop.rows


def delete_index(engine, name):
    if engine.name == "meilisearch":
        engine.task("DELETE", f"/indexes/{name}")
    else:
        engine.call("DELETE", f"/{name}")


def test_a_load_on_a_fast_clock_does_not_hide_a_later_failure(open_shop, opensearch):
    shop, hour = open_shop(opensearch), 3600 * 10**6
    export = shop.export()
    shop.reindex("begin", "--no-live")
    shop.reindex("load", "--from", export)
    record = opensearch.documents(shop.records)[shop.index]
    (key,) = (key for key in record if key.startswith("load_"))
    entry = json.loads(record[key])
    record[key] = json.dumps(entry | {at: entry[at] + hour for at in ("began_at", "updated_at")})
    opensearch.call("PUT", f"/{shop.records}/_doc/{shop.index}", record)

    shop.reindex("load", "--from", export, "--total", "201", expect=1)
    assert "has not finished" in shop.reindex("finish", expect=1).stderr
    shop.reindex("load", "--from", export)
    shop.reindex("finish")


def share_documents(shop, order):
    """The catalogue makes the products, and the stock service only updates them."""
    stock = shop.broker.queue_name()
    shop.broker.exchange_name(f"{stock}.rebuilding")
    queues = [
        f"""{{ name = "{shop.queue}"; bindings = ["product.*"]; }}""",
        f"""{{ name = "{stock}"; bindings = ["stock.*"];
               mapping = {{ keep = ["stock"]; if_missing = "skip"; }}; }}""",
    ]
    shop.settings |= {"queue.name": None, "queue.bindings": None, "mapping.op": "update"}
    (conf := shop.folder / "conf").write_text(f"queues = ({', '.join(queues[::order])});")
    live = shop.bulkhop.start("run", "-c", conf, settings=shop.settings)
    wait_until(lambda: len(live.logs("subscribed")) == 2, what="both queues")
    return conf


@pytest.mark.soak(but=["opensearch-stock_first"])
@pytest.mark.parametrize("order", [1, -1], ids=["catalogue_first", "stock_first"])
def test_the_catch_up_makes_a_document_before_it_updates_it(open_shop, engine, http_proxy, order):
    def add_product():
        id = f"new-{len(shop.rows)}"
        shop.broker.publish("product.saved", [{"id": id, "name": "Jug"}], shop.exchange)
        wait_until(lambda: id in shop.documents(), what="the product")
        shop.broker.publish("stock.counted", [{"id": id, "stock": 3}], shop.exchange)
        wait_until(lambda: "stock" in shop.documents()[id], what="its stock")
        shop.rows[id] = shop.documents()[id]

    def add_more_meanwhile(request):
        if request.is_write and b'"Jug"' in request.body and len(shop.rows) == 21:
            add_product()

    shop, proxy = open_shop(engine, 20), http_proxy(engine, add_more_meanwhile)
    conf = share_documents(shop, order)
    shop.reindex("begin", "-c", conf)
    shop.reindex("load", "-c", conf, "--from", f"index:{shop.index}")
    add_product()
    shop.reindex("finish", "-c", conf, sink__url=proxy.url)
    assert len(shop.rows) == 22 and shop.documents() == shop.rows


@pytest.mark.rabbitmq4
def test_after_the_hold_a_document_is_made_before_it_is_updated(open_shop, opensearch, http_proxy):
    def publish_under_the_hold(request):
        if request.path == "/_aliases":
            shop.broker.publish("product.saved", [{"id": "new", "name": "Jug"}], shop.exchange)
            shop.broker.publish("stock.counted", [{"id": "new", "stock": 3}], shop.exchange)
            time.sleep(0.1)

    def slow_catalogue(request):
        time.sleep(0.4 if b'"Jug"' in request.body else 0)

    shop, proxy = open_shop(opensearch, 20), http_proxy(opensearch, publish_under_the_hold)
    shop.settings["sink.url"] = http_proxy(opensearch, slow_catalogue).url
    conf = share_documents(shop, 1)
    shop.reindex("run", "-c", conf, "--from", f"index:{shop.index}", sink__url=proxy.url)
    shop.bulkhop.run("wait", "-c", conf, settings=shop.settings)
    assert shop.documents()["new"] == {"id": "new", "name": "Jug", "stock": 3}
