"""`verify` and its repair, beside live traffic and when killed."""

import itertools
import time

import pytest

from support.http_proxy import DROP
from support.rebuilding import repeating
from support.verifying import Audit, found, written
from support.waiting import wait_until

pytestmark = pytest.mark.rabbitmq4


def is_scan(request):
    if request.path.startswith("/indexes/"):
        return "offset=" in request.path and "limit=0" not in request.path
    return "scroll=" in request.path


def all_ids(drift):
    return sorted(set().union(*drift.values()))


@pytest.mark.soak(but=["opensearch"])
def test_drift_is_found_and_repaired_under_traffic(open_shop, engine, http_proxy):
    shop = open_shop(engine, 20_000)
    audit, proxy = Audit(shop), http_proxy(engine)
    drift, touched = audit.plant(0, 20), audit.plant(100, 6)
    shop.go_live()
    with repeating(shop.change):
        report = audit.run(expect=1, then=lambda: audit.touch(touched), sink__url=proxy.url)
        assert found(report) == drift
        assert report["examples"]["changed"][0]["fields"] == ["stock"]
        assert report["skipped"] >= 9 and report["same"] > 19_000
        assert not proxy.writes

        touched = audit.plant(200, 6)
        report = audit.run("--repair", then=lambda: audit.touch(touched), sink__url=proxy.url)
        assert (found(report), report["repaired"]) == (drift, 60)
        assert written(proxy) == all_ids(drift)
        assert found(audit.run()) == {}
    shop.await_rows()
    assert audit.leftovers() == []


@pytest.mark.threads(only=["meilisearch"])
def test_a_change_after_the_scan_is_not_overwritten(open_shop, engine, http_proxy):
    """One lands between the scan and the hold, and one is published during the hold."""
    shop = open_shop(engine)
    audit = Audit(shop)
    quiet, before_hold, under_hold = (audit.plant(first, 2) for first in (0, 10, 20))
    to_scan, to_write = [before_hold], [under_hold]

    def hook(request):
        if request.is_write and to_write:
            audit.touch(to_write.pop())
            time.sleep(0.5)  # A consumer that is not held stores them meanwhile.
        reply = proxy.forward(request)
        if is_scan(request) and to_scan:
            audit.touch(to_scan.pop())
            wait_until(lambda: shop.documents().get("missing-10", {}).get("stock") == 77)
        return reply

    proxy = http_proxy(engine, hook)
    shop.go_live()
    audit.run("--repair", sink__url=proxy.url)
    assert written(proxy) == sorted(all_ids(quiet) + all_ids(under_hold))
    shop.await_rows()


@pytest.mark.soak(but=["meilisearch"])
def test_a_backlog_is_not_taken_for_drift(open_shop, engine):
    shop = open_shop(engine)
    audit, consumer = Audit(shop), shop.go_live()
    with consumer.frozen():
        shop.change(100)
        report = audit.run("--wait-timeout", "1s", expect=1)
        assert "timed out" in report["error"] and not report["compared"]
        process = audit.start("--from", shop.export())
    assert found(audit.finish(process, 0)) == {}
    assert process.logs("the source is older")


def kill_and_run_again(audit, http_proxy, first, is_fatal):
    """False if verify ended before `is_fatal` had chosen one of its requests."""
    victim = []

    def hook(request):
        reply = proxy.forward(request)
        if is_fatal(request):
            wait_until(lambda: victim)[0].kill()
        return reply

    proxy = http_proxy(audit.shop.engine, hook)
    audit.plant(first, 2)
    export = audit.shop.export()
    with repeating(audit.shop.search):
        victim.append(audit.start("--repair", "--from", "-", "--", "cat", export,
                                  sink__url=proxy.url))
        status = victim[0].wait()
    with repeating(audit.shop.change):
        audit.run("--repair")
    audit.shop.await_rows()
    return status == -9


@pytest.mark.soak(but=["opensearch-write", "meilisearch-source"])
@pytest.mark.parametrize("step", ["source", "scan", "write"])
def test_it_can_be_killed(open_shop, engine, http_proxy, step):
    shop = open_shop(engine)
    audit = Audit(shop)
    shop.go_live()
    if step == "source":
        drift = audit.plant(0, 2)
        audit.start_export("--repair", then=lambda: shop.bulkhop.processes[-1].kill())
        assert len(audit.leftovers()) == 3
        with repeating(shop.change):
            assert found(audit.run("--repair")) == drift
        shop.await_rows()
    else:
        is_fatal = is_scan if step == "scan" else lambda request: request.is_write
        assert kill_and_run_again(audit, http_proxy, 0, is_fatal)
    assert found(audit.run()) == {}
    assert audit.leftovers() == []


@pytest.mark.soak
@pytest.mark.parametrize("stride", range(3))
def test_it_can_be_killed_after_any_request(open_shop, engine, http_proxy, stride):
    shop = open_shop(engine)
    audit = Audit(shop)
    shop.go_live()
    for fatal in itertools.count(stride, 3):
        numbers = itertools.count()
        if not kill_and_run_again(audit, http_proxy, 10 * fatal, lambda _: next(numbers) == fatal):
            break
    assert fatal > 6
    assert audit.leftovers() == []


def test_a_long_repair_lets_live_changes_through(open_shop, opensearch, http_proxy):
    shop = open_shop(opensearch)
    audit, seen = Audit(shop), []

    def hook(request):
        if request.is_write:
            if not seen:
                shop.rows["live"] = {"id": "live"}
                shop.broker.publish("product.new", [shop.rows["live"]], shop.exchange)
            seen.append("live" in shop.documents())
            time.sleep(0.4)
        return proxy.forward(request)

    proxy = http_proxy(opensearch, hook)
    drift = audit.plant(0, 10)
    shop.go_live()
    report = audit.run("--repair", sink__url=proxy.url, batch__max_messages=2, batch__in_flight=1)
    assert found(report) == drift
    assert (seen[1], seen[-1]) == (False, True)
    shop.await_rows()


def test_a_repair_that_loses_its_hold_stops(open_shop, opensearch, http_proxy, amqp_proxy):
    shop = open_shop(opensearch)
    audit, link = Audit(shop), amqp_proxy()

    def hook(request):
        if request.is_write:
            link.close()
            time.sleep(0.3)
        return proxy.forward(request)

    proxy = http_proxy(opensearch, hook)
    audit.plant(0, 10)
    shop.go_live()
    report = audit.run("--repair", expect=1, sink__url=proxy.url, broker__url=link.url,
                       batch__max_messages=2, batch__in_flight=1)
    assert "the repair stopped" in report["error"] and len(written(proxy)) <= 2
    audit.run("--repair")
    shop.await_rows()
    assert audit.leftovers() == []


@pytest.mark.engines
@pytest.mark.parametrize("op", ["index", pytest.param("update", marks=pytest.mark.soak)])
def test_a_repair_that_lands_late_changes_nothing(open_shop, opensearch, http_proxy, op):
    """The proxy keeps the write of a process that is killed, until its rows have changed again."""
    shop = open_shop(opensearch, 20)
    audit = Audit(shop)

    def keep_writes(request):
        proxy.stall_writes(request)
        return DROP if request.is_write else None

    proxy = http_proxy(opensearch, keep_writes)
    drift = audit.plant(0, 1)
    shop.go_live()
    process = audit.start_export("--repair", sink__url=proxy.url, mapping__op=op,
                                 batch__max_messages=1, batch__in_flight=3)
    wait_until(lambda: written(proxy) == all_ids(drift))
    process.kill()
    rows = {id: {"id": id, "rev": 2, "stock": 77} for id in all_ids(drift)}
    shop.rows.update(rows)
    shop.broker.publish("product.saved", list(rows.values()), shop.exchange)
    shop.await_rows()
    for request in proxy.writes:
        assert proxy.forward(request).status == 200
    assert shop.documents() == shop.rows


def test_an_outage_ends_the_hold(open_shop, opensearch):
    shop = open_shop(opensearch)
    audit = Audit(shop)
    drift = audit.plant(0, 2)
    shop.go_live()
    with opensearch.blocked(shop.index, "write"):
        report = audit.run("--repair", "--hold-timeout", "2s", expect=1)
    assert "--hold-timeout" in report["error"] and "block" in report["error"]
    assert (found(report), report["repaired"]) == (drift, 0)


@pytest.mark.soak(but=["meilisearch"])
def test_shards_are_all_followed_and_held(open_shop, engine):
    shop = open_shop(engine)
    shop.settings["queue.shards"] = 3
    for shard in range(3):
        shop.broker.queue_name(f"{shop.queue}.{shard}")
    shop.broker.exchange_name(f"{shop.queue}.shards")
    audit = Audit(shop)
    drift, touched = audit.plant(0, 3), audit.plant(10, 4)
    consumer = shop.go_live()
    wait_until(lambda: len(consumer.logs("subscribed")) == 3)
    with repeating(shop.change):
        assert found(audit.run("--repair", then=lambda: audit.touch(touched))) == drift
        assert found(audit.run()) == {}
    shop.await_rows()


def test_an_idle_queue_without_a_consumer_stays_empty(open_shop, opensearch):
    shop = open_shop(opensearch)
    audit = Audit(shop)
    shop.go_live().stop()
    drift = audit.plant(0, 1)
    assert found(audit.run("--repair")) == drift
    assert found(audit.run("--wait-timeout", "2s")) == {}


def test_one_process_at_a_time(open_shop, opensearch):
    shop = open_shop(opensearch)
    audit = Audit(shop)
    shop.go_live()

    def intrude():
        assert "already rebuilding or verifying" in audit.run_on([], expect=1)["error"]

    assert found(audit.run(then=intrude)) == {}


def test_a_lost_catch_up_queue_stops_it(open_shop, opensearch):
    shop = open_shop(opensearch)
    audit = Audit(shop)
    audit.plant(0, 1)
    before = shop.documents()
    shop.go_live()

    def delete_it():
        shop.broker.delete_queue(next(name for name in audit.leftovers() if "catchup" in name))

    assert "lost track" in audit.run("--repair", expect=1, then=delete_it)["error"]
    assert shop.documents() == before


def test_an_exchange_that_is_declared_again_stops_it(open_shop, opensearch, broker):
    shop = open_shop(opensearch)
    audit = Audit(shop)
    shop.go_live()

    def replace_exchange():
        broker.replace_exchange(shop.exchange)
        broker.bind(shop.queue, shop.exchange, "product.*")
        shop.change(5)

    report = audit.run("--repair", expect=1, then=replace_exchange)
    assert "was deleted meanwhile" in report["error"]
    shop.await_rows()
    assert found(audit.run()) == {}
