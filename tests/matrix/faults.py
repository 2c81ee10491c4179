"""What can strike. Each is called while the work is held, and releases it once it has landed."""

import signal
import time
from contextlib import suppress

from cluster import CONNECTED, LEADER, NODES
from stage import PATIENCE, Replica
from support.waiting import wait_until
from works import Work

OUTAGE = 8  # seconds, which is more than broker.timeout


def kill_leader(work: Work) -> None:
    _kill(work, LEADER)


def kill_connected(work: Work) -> None:
    _kill(work, CONNECTED)


def lose_majority(work: Work) -> None:
    _kill(work, LEADER, CONNECTED)


def strand_connected(work: Work) -> None:
    """The majority goes, and bulkhop's own node still answers."""
    _kill(work, *(node for node in NODES if node != CONNECTED))


def pause_leader(work: Work) -> None:
    _freeze(work, LEADER, 1)


def pause_connected(work: Work) -> None:
    _freeze(work, CONNECTED, 1)


def freeze_leader(work: Work) -> None:
    _freeze(work, LEADER, OUTAGE)
    wait_until(lambda: work.has_exited() or work.cluster.has_leader(work.shop.queue), 90,
               "a new leader")
    work.go_on_for(3)


def freeze_connected(work: Work) -> None:
    _freeze(work, CONNECTED, OUTAGE)


def drain_leader(work: Work) -> None:
    _drain(work, LEADER)


def drain_connected(work: Work) -> None:
    _drain(work, CONNECTED)


def restart_in_turn(work: Work) -> None:
    for node in NODES:
        work.creep(0.25)
        work.cluster.restart(node)
        work.cluster.heal()
    work.release()


def freeze_consumer(work: Work) -> None:
    """Needs a short heartbeat."""
    active, standby = work.stage.replicas
    # With its replies held it sends no more, so it does not stop halfway through a request.
    active.front.answers.clear()
    work.creep()
    wait_until(lambda: active.front.proxy.unanswered, PATIENCE, "a write")
    time.sleep(1)
    active.process.signal(signal.SIGSTOP)
    active.front.answers.set()
    _await_takeover(work, standby)
    active.process.signal(signal.SIGCONT)
    _await_notice(active)


def cut_off_consumer(work: Work) -> None:
    """It holds a window, and has no sign that the broker has given that to the standby."""
    active, standby = work.stage.replicas
    active.front.is_available = False
    work.creep()
    active.process.wait_for_log("write failed; retrying")
    time.sleep(1)
    active.link.strand()
    _await_takeover(work, standby)
    active.front.is_available = True
    time.sleep(2)  # for several retries
    active.link.cut()
    _await_notice(active)


def _kill(work: Work, *nodes: int) -> None:
    work.creep()
    work.cluster.kill(*nodes)
    work.release()
    work.go_on_for(OUTAGE)


def _freeze(work: Work, node: int, seconds: float) -> None:
    work.creep()
    work.cluster.freeze(node)
    work.release()
    time.sleep(seconds)


def _drain(work: Work, node: int) -> None:
    work.creep()
    work.cluster.drain(node)
    work.release()
    work.go_on_for(OUTAGE)


def _await_takeover(work: Work, standby: Replica) -> None:
    """Until the standby has written newer states of the documents that the other still holds."""
    wait_until(lambda: standby.front.proxy.writes, PATIENCE, "the standby")
    work.release()
    with suppress(AssertionError):
        wait_until(lambda: len(standby.front.proxy.writes) >= 12, 5)
    time.sleep(1.5)  # A consumer trusts the leader's last answer for a second.


def _await_notice(replica: Replica) -> None:
    process = replica.process
    wait_until(lambda: process.logs("subscription lost") or process.status is not None,
               PATIENCE, "it to notice")
