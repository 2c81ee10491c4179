"""Every fault, in the middle of every command: the index ends exactly right, or the command fails
and says why, and then running it again ends exactly right."""

import itertools

import pytest

import faults
import works
from cluster import LEADER

pytestmark = pytest.mark.exclusive

WORKS = [
    works.Run, works.UntilEmpty, works.DeadReplay,
    works.FromFile, works.FromCommand, works.FromQueue, works.FromStream, works.CatchUp,
]
FAULTS = [
    faults.kill_leader, faults.kill_connected, faults.lose_majority, faults.strand_connected,
    faults.pause_leader, faults.pause_connected, faults.freeze_leader, faults.freeze_connected,
    faults.drain_leader, faults.drain_connected, faults.restart_in_turn,
    faults.freeze_consumer, faults.cut_off_consumer,
]
MOST_TELLING = {
    (works.Run, faults.freeze_consumer),
    (works.Run, faults.cut_off_consumer),
    (works.Run, faults.kill_leader),
    (works.UntilEmpty, faults.pause_leader),
    (works.DeadReplay, faults.drain_connected),
    (works.FromStream, faults.freeze_connected),
    (works.CatchUp, faults.freeze_leader),
}


def case(work, fault):
    marks = [] if (work, fault) in MOST_TELLING else [pytest.mark.soak]
    return pytest.param(work, fault, marks=marks, id=f"{work.__name__}-{fault.__name__}")


def strike(stage, kind, fault, share=0.3):
    assert stage.cluster.leader_of(stage.shop.queue) == LEADER
    work = kind(stage, share)
    work.begin()
    work.await_hold()
    fault(work)
    stage.cluster.heal()
    work.conclude()
    stage.assert_exactly_right()


@pytest.mark.parametrize("work, fault", [case(*pair) for pair in itertools.product(WORKS, FAULTS)])
def test_a_fault(set_stage, opensearch, work, fault):
    heartbeat = "2s" if fault is faults.freeze_consumer else None
    strike(set_stage(opensearch, {"broker.heartbeat": heartbeat}), work, fault)


@pytest.mark.parametrize("fault", [
    faults.strand_connected, pytest.param(faults.lose_majority, marks=pytest.mark.soak),
])
def test_the_majority_is_lost_late_in_a_load(set_stage, opensearch, fault):
    """So late that --max-shrink would not notice what is missing."""
    strike(set_stage(opensearch), works.FromQueue, fault, share=0.9)


@pytest.mark.soak
@pytest.mark.parametrize("work, fault", [
    (works.Run, faults.freeze_leader),
    (works.UntilEmpty, faults.kill_connected),
    (works.FromQueue, faults.kill_leader),
])
def test_a_fault_with_meilisearch(set_stage, meilisearch, work, fault):
    strike(set_stage(meilisearch), work, fault)
