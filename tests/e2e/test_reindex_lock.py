"""One process at a time owns a rebuild."""

import json

import pytest

from support.waiting import wait_until


def test_the_lock_is_a_quorum_queue_that_lasts_as_long_as_its_holder(open_shop, opensearch, broker):
    shop = open_shop(opensearch)
    owner = shop.start("run", "--from", "-", "--", "sleep", "60")
    owner.wait_for_log("rebuild", state="loading")
    queues = json.loads(broker.rabbitmqctl("list_queues", "--formatter=json", "name", "type"))
    assert {"name": shop.lock(), "type": "quorum"} in queues
    assert owner.stop() == 1
    assert not broker.exists(shop.lock())


def test_a_lock_lost_during_a_load_is_taken_again(open_shop, opensearch, broker, amqp_proxy):
    shop, link, gate = open_shop(opensearch), amqp_proxy(), broker.declare_queue("classic")
    owner = shop.start("run", "--from", f"queue:{gate}", "--total", "200", "--idle", "1m",
                       broker__url=link.url)
    owner.wait_for_log("rebuild", state="loading")
    wait_until(lambda: broker.consumers(gate))
    before = link.accepted
    link.cut()
    wait_until(lambda: [method for method in link.methods("basic.consume")
                        if method.connection >= before and method.fields["queue"] == shop.lock()])
    assert "another process" in shop.reindex("abort", expect=1).stderr
    assert owner.status is None


def test_a_command_that_opens_no_run_leaves_no_lock(open_shop, opensearch, broker):
    shop = open_shop(opensearch)
    for verb in ("finish", "abort", "rollback", "status"):
        shop.start(verb).wait()
        assert not broker.exists(shop.lock()), verb


@pytest.mark.engines(only=["opensearch"])
def test_of_two_that_begin_together_one_wins(open_shop, engine):
    shop = open_shop(engine, 1)
    rivals = [shop.start("begin") for _ in range(2)]
    assert sorted(rival.wait() for rival in rivals) == [0, 1]
    assert shop.status()["state"] == "loading"
    assert shop.indexes() == {shop.status()["new_index"]}


def take_over(shop, verb):
    """It is refused until the broker has dropped the owner."""
    def attempt():
        process = shop.start(verb)
        assert process.wait() == 0 or "another process" in process.stderr
        return process.status == 0

    wait_until(attempt, what="the lock")


@pytest.mark.soak(but=["opensearch-write-finish-finished", "meilisearch-reply-abort-aborted"])
@pytest.mark.parametrize("verb, state", [("abort", "aborted"), ("finish", "finished")])
@pytest.mark.parametrize("engine, late", [
    ("opensearch", "write"), ("opensearch", "reply"), ("meilisearch", "reply"),
], indirect=["engine"])
def test_a_deposed_owner_cannot_overwrite_the_record(
    open_shop, engine, http_proxy, late, verb, state
):
    def delay(request):
        if b'"state":"catching_up"' in request.body and not delayed:
            reply = proxy.forward(request) if late == "reply" else None
            delayed.append(request)
            proxy.stall()
            return reply

    shop, proxy, delayed = open_shop(engine), http_proxy(engine, delay), []
    owner = shop.start("run", "--from", shop.export({"id": "new"}), sink__url=proxy.url,
                       broker__heartbeat="1s")
    wait_until(lambda: delayed, what="the record's write")
    with owner.frozen():
        take_over(shop, verb)
        record, documents = engine.documents(shop.records), shop.documents()
        proxy.release()
        wait_until(lambda: not proxy.unanswered)
    assert owner.wait() == 1
    assert engine.documents(shop.records) == record and shop.status()["state"] == state
    assert shop.documents() == documents and ("new" in documents) == (verb == "finish")
    shop.assert_tidy()


@pytest.mark.exclusive
def test_abort_works_under_a_memory_alarm(open_shop, opensearch, broker):
    """The catch-up queue may be what fills the broker."""
    shop = open_shop(opensearch)
    shop.reindex("begin")
    shop.change()
    with broker.memory_alarm():
        shop.reindex("abort", broker__timeout="2s")
    assert shop.status()["state"] == "aborted" and not broker.exists(shop.lock())
    shop.assert_tidy()


@pytest.mark.soak
@pytest.mark.exclusive
def test_rollback_works_under_a_memory_alarm(open_shop, opensearch, broker):
    shop = open_shop(opensearch)
    shop.reindex("run", "--from", shop.export({"id": "new"}))
    with broker.memory_alarm():
        shop.reindex("rollback", "--force")
    assert shop.documents() == shop.rows and not broker.exists(shop.lock())
