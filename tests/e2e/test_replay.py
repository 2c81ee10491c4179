"""`bulkhop dead replay` undoes no later change."""

import json
import time
from contextlib import contextmanager

import pytest
from pika.spec import Basic, Queue

from support.broker import Message
from support.dialects import Dialect
from support.http_proxy import Reply
from support.journal import SKEW, as_of, cover, own_journal
from support.rebuilding import Shop
from support.route import ids, numbered
from support.trial import by_id, deletion
from support.waiting import wait_until

PARK = '({ when = "{header.bad}"; op = "park"; })'
VERSIONED = {"mapping.version": "{/rev}", "mapping.version_field": "rev"}
on_opensearch = pytest.mark.parametrize("engine", ["opensearch"], indirect=True)


@pytest.fixture
def route(route_to, engine):
    route = route_to(engine)
    route.settings["sink.journal"] = route.journal = own_journal(engine)
    return route


def park(route, messages):
    """The rule is gone in the next run, as if the mapping had been mended."""
    route.publish(messages, headers={"bad": "yes"})
    route.drain(mapping__rules=PARK)


def park_as_earlier_release(route, documents):
    (parked_at,) = as_of().values()
    route.broker.publish(route.dead, documents, headers={
        "bulkhop-reason": "refused", "bulkhop-queue": route.queue, "bulkhop-time": parked_at})


def replay(route, *flags, **settings):
    return route.command("dead", "replay", *flags, **settings)


@pytest.mark.soak(but=["opensearch-rebuilt", "meilisearch-rebuilt"])
@pytest.mark.parametrize("history", ["plain", "rebuilt", "versioned"])
def test_of_500_parked_messages_the_400_unchanged_are_written(bulkhop, broker, engine, tmp_path,
                                                              history):
    def send(messages, **headers):
        broker.publish("product.changed", messages, shop.exchange, headers)

    def change(edited, deleted):
        send([*({"id": id, "rev": 3} for id in edited), *(deletion(id, rev=3) for id in deleted)])

    def command(*words, **more):
        return bulkhop.run(*words, settings={**shop.settings, **more})

    shop = Shop(bulkhop, broker, engine, tmp_path, size=500)
    shop.settings |= VERSIONED if history == "versioned" else {}
    command("run", "--until-empty")
    send([{"id": id, "rev": 2} for id in range(500)], bad="yes")
    command("run", "--until-empty", **{"mapping.rules": PARK})
    time.sleep(SKEW)
    change(range(30), range(50, 80))
    command("run", "--until-empty")
    if history == "rebuilt":
        replaces = [] if engine.name == "meilisearch" else ["--keep", "0"]
        shop.reindex("run", "--from", f"index:{shop.index}", *replaces)

    change(range(30, 50), range(80, 100))  # These stay in the backlog.
    assert command("dead", "replay", "--dry-run").stdout == (
        "would replay 500 messages\n  440 written\n  60 superseded\n")
    assert command("dead", "replay").stdout == "replayed 500 messages\n"
    command("run", "--until-empty")
    assert shop.documents() == by_id([*({"id": id, "rev": 3} for id in range(50)),
                                      *({"id": id, "rev": 2} for id in range(100, 500))])
    assert broker.depth(f"{shop.queue}.dead") == 0


@pytest.mark.soak(but=["opensearch"])
def test_a_dry_run_tells_what_a_replay_then_does(route):
    route.publish(numbered(3))
    park(route, [*({"id": id, "stock": 1} for id in range(3)), {"no": "id"}])
    time.sleep(SKEW)
    route.publish([deletion(1), Message({"id": 2, "name": "x"}, {"op": "update"})])
    route.drain()
    assert replay(route, "--dry-run").stdout.splitlines() == [
        "would replay 4 messages", "  1 written", "  1 superseded", "  1 parked again as conflict",
        "  1 parked again by the mapping"]
    assert (route.broker.depth(route.queue), route.broker.depth(route.dead)) == (0, 4)

    replay(route)
    route.drain()
    assert route.documents() == by_id([{"id": 0, "stock": 1}, {"id": 2, "name": "x"}])
    summary = json.loads(route.command("dead", "summary", "--json").stdout)
    assert summary["reasons"] == {"conflict": 1, "invalid_id": 1}

    replay(route, "--force", "--reason", "conflict")
    route.drain()
    assert route.documents()["2"] == {"id": 2, "stock": 1}


class SlowReturn(Dialect):
    """For a moment after a walk, a quorum queue does not count what the walk gave back."""

    until = 0.0

    def from_broker(self, method, place):
        if isinstance(method, Basic.CancelOk):
            self.until = time.monotonic() + 1
        if isinstance(method, Queue.DeclareOk) and time.monotonic() < self.until:
            method.message_count = min(method.message_count, 1)
            return method
        return super().from_broker(method, place)


@on_opensearch
def test_a_walk_ends_once_the_broker_has_the_messages_back(route, amqp_proxy):
    park(route, numbered(3))
    proxy = amqp_proxy(dialect=SlowReturn())
    assert replay(route, "--dry-run", broker__url=proxy.url).stdout == (
        "would replay 3 messages\n  3 written\n")


@contextmanager
def disturbed(route, proxy, fault):
    def refuse(request):
        denial = ({"code": "invalid_api_key", "message": "no"} if engine.name == "meilisearch"
                  else {"error": {"type": "security_exception", "reason": "no"}})
        return Reply(403, denial) if fault == "forbidden" or request.is_write else None

    engine = route.engine
    if fault == "deleted":
        if engine.name == "meilisearch":
            engine.task("DELETE", f"/indexes/{route.journal}")
        else:
            engine.call("DELETE", f"/{route.journal}")
        yield
    elif fault == "blocked" and engine.name != "meilisearch":  # There, a right to write goes.
        with engine.blocked(route.journal, "write"):
            yield
    else:
        proxy.journal_hook = refuse
        yield
        proxy.journal_hook = None


@pytest.mark.soak(but=["opensearch-blocked", "meilisearch-deleted"])
@pytest.mark.parametrize("fault", ["blocked", "deleted", "forbidden"])
def test_a_replay_over_a_gap_is_refused(route, engine, http_proxy, fault):
    proxy = http_proxy(engine)
    route.settings["sink.url"] = proxy.url
    park(route, [{"id": id, "stock": 1} for id in range(3)])
    process = route.start()
    process.wait_for_log("subscribed")
    route.command("wait")
    with disturbed(route, proxy, fault):
        route.publish([{"id": 0, "stock": 2}])
        process.wait_for_log("the journal was deleted" if fault == "deleted"
                             else "the journal is down")
        route.await_documents([{"id": 0, "stock": 2}])
        assert "3 stayed parked" in replay(route, expect=1).stderr
    wait_until(lambda: fault == "deleted" or cover(engine, route.journal, route.queue)["gaps"])
    time.sleep(SKEW)
    route.publish([{"id": 1, "stock": 2}])
    route.command("wait")

    refused = replay(route, expect=1)
    assert refused.stdout == "replayed 0 messages\n"
    assert ("begins at" if fault == "deleted" else "has a gap until") in refused.stderr
    assert "3 would stay parked" in replay(route, "--dry-run", expect=1).stderr

    replay(route, "--allow-gaps", "--id", "1", "--id", "2")
    route.await_documents([{"id": 0, "stock": 2}, {"id": 1, "stock": 2}, {"id": 2, "stock": 1}])
    assert ids(route.stop(process)) == [0]


@on_opensearch
def test_every_queue_of_the_index_must_be_covered(route, broker, engine, tmp_path):
    unjournaled = broker.queue_name()

    def write_settings(its_index):
        (tmp_path / "conf").write_text(f"""queues = (
            {{ name = "{route.queue}"; mapping = {{ index = "{route.index}"; }}; }},
            {{ name = "{unjournaled}"; mapping = {{ index = "{its_index}"; }}; }});""")
        return "-c", tmp_path / "conf", "--index", route.index

    park(route, numbered(1))
    refused = replay(route, *write_settings(route.index), expect=1, mapping__index=None)
    assert f"the queue {unjournaled} has no journal yet" in refused.stderr
    assert replay(route, *write_settings("other"), mapping__index=None).stdout == (
        "replayed 1 message\n")


@pytest.mark.soak(but=["opensearch"])
def test_what_an_earlier_release_parked_needs_a_version_or_consent(route):
    route.settings["mapping.rules"] = (
        '({ when = "{/rev}"; version = "{/rev}"; version_field = "rev"; })')
    park_as_earlier_release(route, [{"id": 0}, {"id": 1, "rev": 1}, {"id": 2}])
    time.sleep(SKEW)
    route.publish([deletion(2)])
    refused = replay(route, expect=1)
    assert refused.stdout == "replayed 1 message\n"
    assert "2 stayed parked" in refused.stderr and "an earlier release" in refused.stderr

    assert replay(route, "--allow-gaps").stdout == "replayed 2 messages\n"
    assert route.run() == []
    assert route.documents() == by_id([{"id": 0}, {"id": 1, "rev": 1}])


@on_opensearch
def test_without_a_journal_everything_is_replayed(route):
    park_as_earlier_release(route, numbered(2))
    process = replay(route, sink__journal="")
    assert (process.stdout, process.stderr) == ("replayed 2 messages\n", "")


@on_opensearch
def test_without_a_sink_only_a_recent_date_goes(route):
    route.broker.publish(route.dead, [Message({"id": 0}, as_of(8 * 86400)),
                                      Message({"id": 1}, as_of(6 * 86400)), {"id": 2}])
    assert replay(route, expect=1, sink__url=None).logs("did not look for a gap")
    assert ids(route.broker.drain(route.queue)) == [1]
    assert ids(route.broker.drain(route.dead)) == [0, 2]


@on_opensearch
def test_a_listed_message_keeps_its_date_when_it_is_published(route, tmp_path):
    park(route, numbered(2))
    (tmp_path / "parked").write_text(route.command("dead", "list", "--json").stdout)
    time.sleep(SKEW)
    route.publish([deletion(0)])
    route.command("publish", "--envelope", tmp_path / "parked")
    route.drain()
    assert route.documents() == {"1": {"id": 1}}


@on_opensearch
@pytest.mark.parametrize("flag", ["--dry-run", "--force", "--allow-gaps"])
def test_purge_takes_no_flag_of_replay(route, flag):
    route.broker.publish(route.dead, numbered(1))
    assert flag in route.command("dead", "purge", "--yes", flag, expect=2).stderr
    assert route.broker.depth(route.dead) == 1
