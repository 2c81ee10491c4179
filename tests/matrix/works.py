"""The commands that a fault can strike. Each must end exactly right, or fail and say why."""

import json
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from cluster import CONNECTED, LEADER, UNLIMITED
from pacing import PacedPublishing
from stage import BATCH, MESSAGES, PATIENCE, WINDOW, Stage, assert_says_why, history
from support.engines import Document
from support.runner import Process
from support.waiting import wait_until


class Work(ABC):
    """Held at a share of its messages until the fault is about to strike."""

    size = MESSAGES

    def __init__(self, stage: Stage, share: float) -> None:
        self.stage, self.shop, self.cluster = stage, stage.shop, stage.cluster
        self.pace = stage.pace(int(self.size * share))
        self.commands: list[Process] = []
        self.changes = list(history(self.size))

    @abstractmethod
    def begin(self) -> None:
        pass

    @abstractmethod
    def conclude(self) -> None:
        """Called once the cluster has healed."""

    def await_hold(self) -> None:
        wait_until(lambda: self.pace.is_holding or self.has_exited(), PATIENCE, "the middle")
        assert self.pace.is_holding, "it ended before the fault"

    def creep(self, share: float = 0.5) -> None:
        """Goes on slowly, through at most that share of what is left."""
        self.pace.creep_to(self.pace.reached + (self.size - WINDOW - self.pace.reached) * share)

    def release(self) -> None:
        assert 0 < self.pace.reached < self.size - BATCH, "the fault missed the work"
        self.pace.release()

    def go_on_for(self, seconds: float) -> None:
        """Or until there is no more to do."""
        with suppress(AssertionError):
            wait_until(self._is_over, seconds)

    def has_exited(self) -> bool:
        return bool(self.commands) and all(each.status is not None for each in self.commands)

    def _is_over(self) -> bool:
        return self.has_exited()

    def _has_failed(self, process: Process) -> bool:
        if process.wait(PATIENCE) != 0:
            assert_says_why(process)
        return process.status != 0


class Run(Work):
    def begin(self) -> None:
        self.stage.expect(self.changes)
        self.stage.publish(self.changes)
        self.stage.start_replicas(pace=self.pace)

    def conclude(self) -> None:
        self.stage.stop_replicas()

    def _is_over(self) -> bool:
        return self.pace.reached > self.size - BATCH


class UntilEmpty(Work):
    def begin(self) -> None:
        self.stage.expect(self.changes)
        self.stage.publish(self.changes)
        self.stage.start_replicas("--until-empty", pace=self.pace)
        self.commands = [replica.process for replica in self.stage.replicas]
        self._reached_at_exit: list[int] = []
        for process in self.commands:
            threading.Thread(target=self._watch, args=(process,), daemon=True).start()

    def conclude(self) -> None:
        failures = [self._has_failed(process) for process in self.commands]
        # One may leave while the other still holds a window.
        reached = min(self._reached_at_exit, default=self.size)
        assert reached >= self.size - WINDOW - BATCH, f"it exited 0 at message {reached}"
        if any(failures):
            self.shop.bulkhop.run(
                "run", "--until-empty", settings=self.shop.settings, timeout=PATIENCE
            )

    def _watch(self, process: Process) -> None:
        if process.wait(None) == 0:
            self._reached_at_exit.append(self.pace.reached)


class DeadReplay(Work):
    size = MESSAGES // 10  # It waits for the disks of a majority for each message.

    def begin(self) -> None:
        self.stage.expect(self.changes)
        self.shop.broker.publish(
            self.stage.dead, self.changes, headers={"bulkhop-queue": self.shop.queue}
        )
        self.stage.start_replicas()
        first, *others = self.cluster.urls(CONNECTED)
        urls = [self.stage.link(first, PacedPublishing(self.pace)).url, *others]
        settings = {**self.shop.settings, "broker.url": urls}
        self.commands = [self.shop.bulkhop.start("dead", "replay", "--force", settings=settings)]

    def conclude(self) -> None:
        if self._has_failed(self.commands[0]):
            self.shop.bulkhop.run("dead", "replay", "--force", settings=self.shop.settings,
                                  timeout=PATIENCE)
        else:
            assert self.commands[0].stdout == f"replayed {self.size} messages\n", "a wrong count"
        self.stage.stop_replicas()
        # Unlike a count, this is the leader's answer.
        left = len(self.shop.broker.drain(self.stage.dead))
        assert left == 0, f"{left} messages stayed parked"


class Rebuild(Work):
    """Only the new index gets the source, so a swap that never happened shows too."""

    @abstractmethod
    def prepare(self) -> list[str | Path]:
        """Returns the arguments of `reindex`."""

    def begin(self) -> None:
        self.shop.rows.clear()
        self.stage.start_replicas()
        self._arguments = self.prepare()
        self.stage.expect(self.changes)
        sink = self.stage.front(self.pace).proxy.url
        self.commands = [self.shop.start(*self._arguments, sink__url=sink)]
        # A source has to be read after `begin`, so it would hold any earlier change.
        wait_until(lambda: self.pace.reached or self.has_exited(), PATIENCE, "the first write")
        self.stage.start_traffic()

    def conclude(self) -> None:
        if self._has_failed(self.commands[0]) and self.shop.status()["state"] != "finished":
            assert self.shop.start(*self._arguments).wait(PATIENCE) == 0, "it failed again"
        assert self.shop.status()["state"] == "finished", "it exited 0 before the end"
        self.stage.stop_replicas()
        self.shop.assert_tidy()

    def _export(self, changes: list[Document]) -> Path:
        path = self.shop.folder / "export.jsonl"
        path.write_text("".join(json.dumps(change) + "\n" for change in changes))
        return path


class FromFile(Rebuild):
    def prepare(self) -> list[str | Path]:
        return ["run", "--from", self._export(self.changes)]


class FromCommand(Rebuild):
    def prepare(self) -> list[str | Path]:
        return ["run", "--from", "-", "--", "cat", self._export(self.changes)]


class FromQueue(Rebuild):
    def prepare(self) -> list[str | Path]:
        # A source queue keeps no order, so it has one message for each document.
        self.changes = [{"id": number, "n": number} for number in range(self.size)]
        queue = self.shop.broker.declare_queue("quorum", UNLIMITED)
        self.shop.broker.publish(queue, self.changes)
        return ["run", "--from", f"queue:{queue}", "--total", str(self.size), "--idle", "2s"]


class FromStream(Rebuild):
    def prepare(self) -> list[str | Path]:
        stream = self.shop.broker.declare_queue("stream")
        self.shop.broker.publish(stream, self.changes)
        return ["run", "--from", f"stream:{stream}", "--idle", "2s"]


class CatchUp(Rebuild):
    """The work is in the copied changes, so the fault strikes `finish`."""

    def prepare(self) -> list[str | Path]:
        self.shop.store([{"id": "drifted"}])
        self.shop.reindex("begin", broker__url=self.cluster.url(LEADER))
        self.shop.reindex("load", "--from", self._export([]))
        self.stage.publish(self.changes)
        return ["finish", "--max-shrink", "100"]
