"""Rebuilding an index while it is written to and searched."""

import json
import signal
import threading
import time

import pytest
from support.http_proxy import DROP, Reply
from support.rebuilding import repeating
from support.waiting import wait_until

WAYS = [("opensearch", None), ("opensearch", "classic"), ("meilisearch", None)]
WAY_NAMES = ["priority", "block", "meilisearch"]


@pytest.mark.soak(but=["priority-versions", "meilisearch-plain"])
@pytest.mark.parametrize("versions", [False, True], ids=["plain", "versions"])
@pytest.mark.parametrize("engine, kind", WAYS, ids=WAY_NAMES, indirect=["engine"])
def test_a_stale_export_ends_exactly_right(open_shop, engine, kind, versions):
    shop = open_shop(engine, 10_000, kind, versions)
    shop.store([{"id": "drifted"}])
    shop.go_live()
    with shop.busy():
        shop.reindex("begin")
        export = shop.export()
        shop.change(500)
        shop.reindex("load", "--from", export)
        shop.reindex("finish")
    shop.await_rows()
    shop.assert_tidy()


def saves(state):
    return lambda request: f'"state":"{state}"'.encode() in request.body


def is_swap(request):
    return request.path == "/swap-indexes" or (request.path == "/_aliases")


def is_load(request):
    return request.is_write and b'"stock"' in request.body


def after(first, then):
    """Matches `then`, once `first` has gone by."""
    seen = []

    def matches(request):
        if not seen and first(request):
            seen.append(request)
            return False
        return bool(seen) and then(request)

    return matches


def kill_points():
    """Each is a request, and whether the engine applies it."""
    yield saves("beginning"), True
    yield saves("loading"), False
    yield is_load, True
    yield saves("checking"), True
    yield after(saves("catching_up"), is_load), True
    yield saves("swapping"), True
    yield is_swap, False
    yield is_swap, True
    yield saves("finished"), False


def kill_at(shop, proxy, matches, applied, *arguments):
    reached, killed = threading.Event(), threading.Event()

    def hook(request):
        if reached.is_set() or not matches(request):
            return None
        if applied:
            proxy.forward(request)
        reached.set()
        killed.wait()
        return DROP

    proxy.hook = hook
    process = shop.start(*arguments, sink__url=proxy.url)
    try:
        wait_until(lambda: reached.is_set() or process.status is not None, 90, "the request")
        assert process.status is None
        process.kill()
    finally:
        killed.set()


@pytest.mark.soak(but=["block", "meilisearch"])
@pytest.mark.parametrize("engine, kind", WAYS, ids=WAY_NAMES, indirect=["engine"])
def test_a_run_survives_a_kill_in_every_step(open_shop, engine, kind, http_proxy):
    shop, proxy = open_shop(engine, 2000, kind), http_proxy(engine)
    shop.store([{"id": "drifted"}])
    shop.go_live()
    fresh = shop.folder / "export.jsonl"
    # COMMAND asks for an export, as an application would make one: after `begin`.
    command = [
        "--",
        "sh",
        "-c",
        'touch "$0.wanted"; while [ -e "$0.wanted" ]; do sleep 0.02; done',
        fresh,
    ]

    def export_on_demand():
        if (wanted := fresh.with_suffix(".jsonl.wanted")).exists():
            shop.export()
            shop.change(50)
            wanted.unlink()

    with shop.busy(), repeating(export_on_demand):
        for matches, applied in kill_points():
            kill_at(shop, proxy, matches, applied, "run", "--from", fresh, *command)
        run = shop.status()["id"]
        done = json.loads(shop.reindex("run", "--json", "--from", fresh, *command).stdout)
    assert (done["id"], done["state"]) == (run, "finished")
    shop.await_rows()
    shop.assert_tidy()


def loaded(shop):
    shop.go_live()
    shop.reindex("begin")
    shop.reindex("load", "--from", shop.export())
    return shop


@pytest.mark.soak(but=["meilisearch"])
@pytest.mark.rabbitmq4
def test_a_swap_that_lands_after_the_kill_loses_nothing(open_shop, engine, http_proxy):
    shop, proxy, late = loaded(open_shop(engine)), http_proxy(engine), []
    kill_at(
        shop, proxy, lambda request: is_swap(request) and not late.append(request), False, "finish"
    )
    shop.change(50)
    shop.await_rows()  # The hold died with its process, so these went to the old index.
    assert proxy.forward(late[0]).status in (200, 202)
    shop.reindex("finish")
    assert shop.documents() == shop.rows
    shop.assert_tidy()


def hold_back_swap(shop, proxy):
    """Kills a `finish`, and returns its request for the swap, which the engine has not seen."""
    kill_at(shop, proxy, is_swap, False, "finish")
    return next(filter(is_swap, proxy.requests))


def land(proxy, engine, swap):
    reply = proxy.forward(swap)
    if engine.name == "meilisearch":
        engine.finished_task(reply.json()["taskUid"])


@pytest.mark.engines(only=["opensearch"])
def test_a_late_swap_cannot_make_abort_delete_the_live_index(open_shop, engine, http_proxy):
    shop, proxy = open_shop(engine), http_proxy(engine)
    shop.reindex("begin", "--no-live")
    shop.reindex("load", "--from", shop.export({"id": "new"}))
    swap, new = hold_back_swap(shop, proxy), shop.status()["new_index"]

    def land_before_the_drop(request):
        if request.method == "DELETE" and request.path.endswith(f"/{new}"):
            land(proxy, engine, swap)

    proxy.hook = land_before_the_drop
    shop.reindex("abort", sink__url=proxy.url)
    assert shop.documents() == shop.rows and shop.indexes() == set()


@pytest.mark.soak(but=["block"])
@pytest.mark.parametrize("engine, kind", WAYS, ids=WAY_NAMES, indirect=["engine"])
def test_a_swap_cannot_land_once_it_is_given_up(open_shop, engine, kind, http_proxy):
    shop, proxy = loaded(open_shop(engine, kind=kind)), http_proxy(engine)
    swap = hold_back_swap(shop, proxy)
    kill_at(shop, proxy, saves("catching_up"), True, "finish")
    shop.change(50)
    shop.await_rows()  # No hold is left, so these went to the old index.
    land(proxy, engine, swap)
    assert shop.documents() == shop.rows
    shop.reindex("finish")
    land(proxy, engine, swap)
    shop.await_rows()
    shop.assert_tidy()


@pytest.mark.soak
@pytest.mark.parametrize("verb", ["finish", "abort"])
@pytest.mark.rabbitmq4
def test_a_late_swap_that_needs_no_permit_is_noticed(open_shop, opensearch, http_proxy, verb):
    """OpenSearch before 2.12 has no must_exist."""
    shop, proxy = open_shop(opensearch), http_proxy(opensearch)
    shop.store([{"id": "drifted"}])
    swap = hold_back_swap(loaded(shop), proxy)
    kill_at(shop, proxy, saves("catching_up"), True, "finish")
    shop.change(50)
    opensearch.call("POST", swap.path, json.loads(swap.body.replace(b',"must_exist":true', b"")))
    shop.reindex(verb, expect=int(verb == "abort"))
    shop.await_rows()
    (old,) = shop.status()["kept"]
    assert "drifted" in opensearch.documents(old)


def land_soon(proxy, engine, request):
    """Once a later process has had time to write, if it does not wait."""
    timer = threading.Timer(1.2, land, (proxy, engine, request))
    timer.start()
    return timer


@pytest.mark.soak(but=["load"])
@pytest.mark.parametrize("step", ["load", "finish"])
def test_the_write_of_a_killed_step_lands_before_the_next_try_writes(
    open_shop, opensearch, http_proxy, step
):
    shop, proxy = open_shop(opensearch, 20), http_proxy(opensearch)
    shop.reindex("begin")
    load = ["load", "--from", shop.export()]
    if step == "finish":
        shop.reindex(*load)
        shop.broker.publish("product.changed", [shop.rows["0"]], shop.exchange)
    kill_at(shop, proxy, is_load, False, *(load if step == "load" else ["finish"]))
    shop.rows["0"] = {"id": 0, "rev": 2}
    shop.broker.publish("product.changed", [shop.rows["0"]], shop.exchange)

    late = land_soon(proxy, opensearch, next(filter(is_load, proxy.requests)))
    if step == "load":
        shop.reindex(*load, sink__grace="2s")
    shop.reindex("finish", sink__grace="2s")
    late.join()
    assert shop.documents() == shop.rows


def test_a_record_that_meilisearch_has_yet_to_store_is_awaited(open_shop, meilisearch, http_proxy):
    """The proxy plays a busy engine, which gets to the record only after the next request."""
    shop, proxy = open_shop(meilisearch), http_proxy(meilisearch)
    kill_at(shop, proxy, saves("beginning"), False, "begin")
    waiting = [next(filter(saves("beginning"), proxy.requests))]

    def store_late(request):
        reply = proxy.forward(request) if request.method == "GET" else None
        if waiting:
            land(proxy, meilisearch, waiting.pop())
        return reply

    proxy.hook = store_late
    shop.reindex("begin", sink__url=proxy.url)


def refuse_swap(request):
    return Reply(403, {"error": {"type": "security_exception"}}) if is_swap(request) else None


def test_a_refused_swap_leaves_no_write_block(open_shop, opensearch, http_proxy):
    shop, proxy = loaded(open_shop(opensearch, kind="classic")), http_proxy(opensearch, refuse_swap)
    assert "security_exception" in shop.reindex("finish", sink__url=proxy.url, expect=1).stderr
    assert shop.status()["state"] == "catching_up"
    shop.await_rows()


@pytest.mark.soak(but=["meilisearch"])
def test_a_rollback_that_cannot_succeed_can_be_aborted(open_shop, engine, http_proxy):
    shop, proxy = open_shop(engine), http_proxy(engine, refuse_swap)
    shop.reindex("run", "--no-live", "--from", shop.export({"id": "new"}))
    process = shop.reindex("rollback", "--force", sink__url=proxy.url, expect=1)
    assert "swap failed" in process.stderr
    shop.reindex("abort")
    assert "new" in shop.documents()
    shop.reindex("rollback", "--force")
    assert shop.documents() == shop.rows


@pytest.mark.rabbitmq4
def test_a_run_whose_copies_are_lost_after_the_swap_still_ends(open_shop, opensearch, http_proxy):
    shop = loaded(open_shop(opensearch))
    kill_at(shop, http_proxy(opensearch), is_swap, True, "finish")
    shop.broker.delete_queue(shop.catchup())
    assert shop.reindex("finish", expect=1).logs("may lack", level="warn")
    assert shop.status()["state"] == "finished"
    shop.assert_tidy()


@pytest.mark.brokers(only=["priority", "block"])
@pytest.mark.threads(only=["meilisearch"])
@pytest.mark.parametrize("engine, kind", WAYS, ids=WAY_NAMES, indirect=["engine"])
def test_changes_just_before_the_hold_and_under_it_are_kept(open_shop, engine, kind, http_proxy):
    shop, proxy, once = loaded(open_shop(engine, kind=kind)), http_proxy(engine), [True]

    def hook(request):
        if saves("swapping")(request) and once and once.pop():
            shop.change()
            wait_until(lambda: shop.documents() == shop.rows, 30, "the live consumer")
        elif is_swap(request):
            shop.change()
            time.sleep(0.7)  # A consumer that is not held writes them to the old index.

    proxy.hook = hook
    shop.reindex("finish", sink__url=proxy.url)
    shop.await_rows()


def test_a_change_that_is_parked_under_the_hold_stops_the_swap(open_shop, opensearch, http_proxy):
    shop, proxy = loaded(open_shop(opensearch)), http_proxy(opensearch)

    def hook(request):
        if saves("swapping")(request):
            shop.broker.publish("product.x", [opensearch.bad_document("bad")], shop.exchange)

    proxy.hook = hook
    shop.broker.queue_name(f"{shop.catchup()}.dead")
    assert "1 parked" in shop.reindex("finish", sink__url=proxy.url, expect=1).stderr
    shop.await_rows()


def test_sigterm_ends_the_wait_for_a_busy_meilisearch(open_shop, meilisearch, http_proxy):
    shop, proxy = open_shop(meilisearch), http_proxy(meilisearch)

    def stay_enqueued(request):
        if "/tasks/" in request.path:
            return Reply(200, {**proxy.forward(request).json(), "status": "enqueued"})

    proxy.hook = stay_enqueued
    process = shop.start("begin", "--no-live", sink__url=proxy.url)
    wait_until(lambda: any("/tasks/" in r.path for r in proxy.requests), 30, "a look at the task")
    assert process.stop(10) == 1 and "stopped by a signal" in process.stderr


def test_sigterm_before_the_swap_prevents_it(open_shop, meilisearch, http_proxy):
    shop, proxy = open_shop(meilisearch), http_proxy(meilisearch)
    proxy.hook = lambda request: proxy.stall() if saves("checking")(request) else None
    export = shop.export({"id": "new"})
    process = shop.start("run", "--no-live", "--from", export, sink__url=proxy.url)
    wait_until(lambda: any(map(saves("checking"), proxy.requests)), 30, "the checks")
    process.signal(signal.SIGTERM)
    proxy.release()
    assert process.wait() == 1 and shop.documents() == shop.rows


def test_a_swap_whose_reply_is_lost_is_not_repeated(open_shop, engine, http_proxy):
    shop, proxy = open_shop(engine), http_proxy(engine)
    shop.store([{"id": "drifted"}])
    proxy.hook = lambda request: proxy.forward(request).cut() if is_swap(request) else None
    loaded(shop).reindex("finish", sink__url=proxy.url)
    assert shop.documents() == shop.rows
    assert sum(map(is_swap, proxy.requests)) == 1


@pytest.mark.soak(but=["block"])
@pytest.mark.parametrize("engine, kind", WAYS, ids=WAY_NAMES, indirect=["engine"])
def test_abort_lifts_the_hold_of_a_killed_run(open_shop, engine, kind, http_proxy):
    shop = loaded(open_shop(engine, kind=kind))
    kill_at(shop, http_proxy(engine), is_swap, False, "finish")
    shop.change()
    assert shop.status()["state"] == "swapping"
    shop.reindex("abort")
    shop.await_rows()
    shop.assert_tidy()
    assert shop.indexes() == set() and shop.status()["state"] == "aborted"


@pytest.mark.soak(but=["meilisearch"])
def test_abort_after_the_swap_finishes_instead(open_shop, engine, http_proxy):
    shop = loaded(open_shop(engine))
    kill_at(shop, http_proxy(engine), is_swap, True, "finish")
    assert "too late to abort" in shop.reindex("abort", expect=1).stderr
    assert shop.status()["state"] == "finished"
    shop.await_rows()


@pytest.mark.soak(but=["meilisearch"])
@pytest.mark.threads(only=["meilisearch"])
@pytest.mark.rabbitmq4
def test_a_hold_that_times_out_is_released_without_a_swap(open_shop, engine, http_proxy):
    shop, proxy = open_shop(engine), http_proxy(engine)
    proxy.hook = lambda request: proxy.stall() if is_load(request) else None
    shop.store([{"id": "drifted"}])
    shop.bulkhop.start("run", settings={**shop.settings, "sink.url": proxy.url}).wait_for_log(
        "subscribed"
    )
    shop.reindex("begin")
    shop.reindex("load", "--from", shop.export())
    shop.change()
    wait_until(lambda: proxy.unanswered, 30, "the live consumer's write")
    assert (
        "longer --hold-timeout" in shop.reindex("finish", "--hold-timeout", "1s", expect=1).stderr
    )
    assert "drifted" in shop.documents() and shop.status()["state"] == "catching_up"
    assert "go on with 'finish'" in shop.reindex("load", "--from", shop.export(), expect=1).stderr

    proxy.release()
    shop.reindex("finish")
    shop.await_rows()


@pytest.mark.soak
def test_a_block_that_is_lifted_meanwhile_stops_the_swap(open_shop, opensearch, http_proxy):
    shop, proxy = loaded(open_shop(opensearch, kind="classic")), http_proxy(opensearch)

    def lift(request):
        opensearch.call("PUT", f"/{shop.index}/_settings", {"index.blocks.write": None})

    is_under_the_hold = after(lambda r: "_block" in r.path, lambda r: "_count" in r.path)
    proxy.hook = lambda request: lift(request) if is_under_the_hold(request) else None
    assert "was lifted" in shop.reindex("finish", sink__url=proxy.url, expect=1).stderr
    shop.reindex("finish")
    shop.await_rows()


def test_sigterm_lifts_a_write_block(open_shop, opensearch, http_proxy):
    shop, proxy = loaded(open_shop(opensearch, kind="classic")), http_proxy(opensearch)
    proxy.hook = lambda request: proxy.stall() if "_block" in request.path else None
    process = shop.start("finish", sink__url=proxy.url)
    wait_until(lambda: any("_block" in request.path for request in proxy.requests), 30, "the block")
    process.signal(signal.SIGTERM)
    proxy.release()
    assert process.wait() == 1 and "stopped by a signal" in process.stderr
    shop.await_rows()


@pytest.mark.soak(but=["meilisearch"])
@pytest.mark.threads(only=["meilisearch"])
def test_a_rebuild_copies_and_holds_every_shard(open_shop, engine, broker):
    shop = open_shop(engine, 1000)
    shop.settings["queue.shards"] = 2
    for shard in range(2):
        broker.queue_name(f"{shop.queue}.{shard}-of-2")
    broker.exchange_name(f"{shop.queue}.shards")
    shop.bulkhop.run("run", "--until-empty", settings=shop.settings)
    shop.store([{"id": "drifted"}])
    shop.go_live()
    with shop.busy():
        shop.reindex("begin")
        shop.reindex("load", "--from", shop.export())
        shop.reindex("finish")
    shop.await_rows()


@pytest.mark.soak(but=["meilisearch"])
def test_rollback_and_further_rebuilds(open_shop, engine):
    shop = open_shop(engine)
    shop.go_live()

    def rebuild(generation, *options):
        shop.reindex("run", "--from", shop.export({"id": generation}), *options)

    def generation():
        (name,) = shop.documents().keys() - shop.rows.keys()
        return name

    for name in ("first", "second", "third", "fourth"):
        rebuild(name)
    older, newer = shop.status()["kept"]
    assert [
        name in engine.documents(index) for name, index in [("second", older), ("third", newer)]
    ] == [True, True]
    shop.assert_tidy()

    shop.reindex("rollback")
    assert generation() == "third"
    assert "already rolled back" in shop.reindex("rollback").stderr
    assert generation() == "third"
    assert older in shop.reindex("rollback", "--to", "other", expect=1).stderr
    shop.reindex("rollback", "--to", older)
    assert generation() == "second"

    rebuild("fifth", "--keep", "0")
    assert generation() == "fifth"
    shop.assert_tidy()
    assert "no old index" in shop.reindex("rollback", expect=1).stderr


@pytest.mark.soak(but=["opensearch-True", "meilisearch-False"])
@pytest.mark.parametrize("applied", [False, True])
def test_a_killed_rollback_swaps_once(open_shop, engine, http_proxy, applied):
    shop = open_shop(engine)
    for name in ("first", "second"):
        shop.reindex("run", "--no-live", "--from", shop.export({"id": name}))
    kill_at(shop, http_proxy(engine), is_swap, applied, "rollback", "--force")
    shop.reindex("rollback", "--force")
    assert shop.documents().keys() - shop.rows.keys() == {"first"}


@pytest.mark.brokers
def test_the_flow_stops_before_a_catchup_queue_is_deleted(open_shop, opensearch, amqp_proxy):
    """Otherwise the application's publishers could get a nack."""
    shop, proxy = open_shop(opensearch), amqp_proxy()
    shop.reindex("begin")
    shop.reindex("abort", broker__url=proxy.url)
    said = proxy.methods("queue.unbind", "basic.publish", "queue.delete")[1:]  # after the lock's
    assert [method.name for method in said[:3]] == ["queue.unbind", "basic.publish", "queue.delete"]
    assert said[0].fields["routing_key"] == "product.*"
