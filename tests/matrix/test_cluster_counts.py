"""A node that cannot reach a queue reports it as empty or missing. bulkhop must not believe it."""

import json

import pytest

from cluster import BYSTANDER, CONNECTED, LEADER, ORDERED, UNLIMITED
from stage import assert_says_why
from support.route import Route, numbered
from support.trial import by_id
from support.waiting import wait_until

pytestmark = pytest.mark.exclusive

READY, PARKED = 30, 7


def fill(route, arguments=None, dead_arguments=None, kind="quorum"):
    route.broker.declare_queue(kind, arguments, route.queue)
    route.broker.declare_queue(kind, dead_arguments, route.dead)
    route.publish(numbered(READY))
    parked = numbered(PARKED, READY)
    route.broker.publish(route.dead, parked, headers={"bulkhop-queue": route.queue})


def assert_true_or_unknown(bulkhop, url, queue, may_give_up=False):
    """They all start at once, so that a new leader does not come to the aid of the later ones."""
    settings = {"broker.url": url, "broker.timeout": "2s", "queue.name": queue}
    report, table, listing = processes = [
        bulkhop.start(*words, settings=settings)
        for words in (["status", "--json"], ["status"], ["dead", "list", "--json"])
    ]
    for process in processes:
        if process.wait() != 0:
            assert_says_why(process)

    def has_given_up(process):
        return may_give_up and (process.status, process.stdout) == (1, "")

    if not has_given_up(report):
        (row,) = json.loads(report.stdout)["queues"]
        assert row["exists"] is not False
        assert row["depth"] in (READY, None) and row["parked"] in (PARKED, None)
        assert report.status == int(None in row.values())

    if not has_given_up(table):
        _, depth, _, parked, *_ = table.stdout.splitlines()[1].split()
        assert "does not exist" not in table.stdout
        for shown, true in ((depth, READY), (parked, PARKED)):
            assert shown == str(true) or (not shown.isdigit() and table.status == 1)

    assert "no parked messages" not in listing.stderr
    assert listing.status == 1 or len(listing.stdout.splitlines()) == PARKED


@pytest.mark.parametrize("action, nodes", [
    ("freeze", [LEADER]),
    ("kill", [LEADER, BYSTANDER]),
    pytest.param("kill", [LEADER], marks=pytest.mark.soak),
    pytest.param("freeze", [LEADER, BYSTANDER], marks=pytest.mark.soak),
], ids=["leader-frozen", "majority-killed", "leader-killed", "majority-frozen"])
def test_counts_are_true_or_unknown(bulkhop, broker, opensearch, cluster, action, nodes):
    route = Route(bulkhop, broker, opensearch, None)
    fill(route, ORDERED, UNLIMITED)
    getattr(cluster, action)(*nodes)
    assert_true_or_unknown(bulkhop, cluster.url(CONNECTED), route.queue)

    cluster.heal()
    status = route.command("status", "--json", broker__url=cluster.url(CONNECTED))
    (row,) = json.loads(status.stdout)["queues"]
    assert row["depth"] == READY


def test_a_classic_queue_whose_node_is_down(bulkhop, broker, opensearch, cluster):
    route = Route(bulkhop, broker, opensearch, None)
    fill(route, kind="classic")
    cluster.kill(LEADER)
    elsewhere = {"broker__url": cluster.url(CONNECTED), "failure__max_backoff": "200ms"}
    drain = route.start("--until-empty", **elsewhere)

    assert_true_or_unknown(bulkhop, cluster.url(CONNECTED), route.queue, may_give_up=True)
    for verb in (["replay"], ["purge", "--yes"]):
        assert_says_why(route.command("dead", *verb, expect=1, **elsewhere))
    assert "does not exist" not in route.command("check", expect=1, **elsewhere).stdout
    drain.wait_for_log("cannot subscribe")
    assert drain.status is None

    cluster.heal()
    assert drain.wait() == 0
    assert route.documents() == by_id(numbered(READY))
    assert broker.depth(route.dead) == PARKED


@pytest.mark.parametrize("action", ["kill", pytest.param("restart", marks=pytest.mark.soak)])
def test_a_classic_queue_that_loses_its_node_was_not_deleted(bulkhop, broker, opensearch, stalled,
                                                             cluster, action):
    """The broker cancels the consumer in either case."""
    route = Route(bulkhop, broker, opensearch, None)
    fill(route, kind="classic")
    drain = route.start("--until-empty", broker__url=cluster.url(CONNECTED), sink__url=stalled.url,
                        failure__max_backoff="200ms")
    wait_until(lambda: stalled.writes)
    getattr(cluster, action)(LEADER)
    drain.wait_for_log("subscription lost")
    stalled.release()
    cluster.heal()
    assert drain.wait() == 0
    assert route.documents() == by_id(numbered(READY))
