"""Fills a queue, runs one consumer to its end, and checks that every message arrived."""

import ctypes
import json
import os
import statistics
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from documents import write_documents
from listener import Listener
from support.broker import Broker
from support.engines import Elasticsearch, Engine, Meilisearch, OpenSearch
from support.runner import set_flags
from support.servers import CHECKOUT, SEARCH_SERVER, server_url, servers_script

SETTLE_SECONDS = 0.2
BASELINES = ("Go", "Node", "Spring")
NO_JOURNAL = {"sink.journal": ""}
QUEUES: dict[str, tuple[str, dict[str, Any]]] = {
    "classic": ("classic", {}),
    # As bulkhop declares one by default.
    "quorum": ("quorum", {"x-single-active-consumer": True, "x-delivery-limit": 10**9}),
}


@dataclass
class Result:
    rate: float  # messages a second, from start to exit
    cpu: float = 0  # microseconds a message
    memory: float = 0  # peak, in MiB
    engine_cpu: float = 0  # microseconds a message
    engine_bytes: float = 0  # written a message
    refused: float = 0  # % of the requests
    tasks: float = 0  # that Meilisearch was given
    seconds: float = 0  # of a command that has no rate
    rounds: list["Result"] = field(default_factory=list)  # that this is the median of


@dataclass
class Load:
    path: Path
    count: int
    documents: int  # that should arrive
    parked: int = 0
    queue: str = "classic"  # a key of QUEUES


def median(results: list[Result]) -> Result:
    figures = (each.name for each in fields(Result) if each.name != "rounds")
    medians = {name: statistics.median(getattr(r, name) for r in results) for name in figures}
    return Result(**medians, rounds=results)


class NullSink:
    name = "opensearch"

    def __init__(self, url: str) -> None:
        self.url = url
        self.refused = 0.0  # the share of the last run's requests
        self.entries = 0  # that the last run gave the journal

    def seen(self) -> int:
        counts = build_opener(ProxyHandler({})).open(self.url + "/seen").read()
        distinct, self.entries, requests, refused = map(int, counts.split())
        self.refused = refused / max(requests, 1)
        return distinct


def cpu_seconds(pid: int | str) -> float:
    """Read from the process's own clock, which includes its threads that have ended."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(int(pid), ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def engine_usage(engine: Engine) -> tuple[float, int]:
    """CPU seconds, and bytes written to storage. Elasticsearch runs as a child of its launcher."""
    pid = servers_script("pid", engine.name).strip()
    children = subprocess.run(["pgrep", "-P", pid], capture_output=True, text=True).stdout.split()
    counts = (Path("/proc", each, "io").read_text() for each in (pid, *children))
    return (sum(map(cpu_seconds, (pid, *children))),
            sum(int(each.partition("\nwrite_bytes:")[2].split()[0]) for each in counts))


def check_journal(log: str) -> None:
    """Without its journal bulkhop does less work, so the figure would flatter it."""
    trouble = [line for line in log.splitlines()
               if "the journal is down" in line or "the journal was deleted" in line]
    assert not trouble, trouble[0]


def last_task(engine: Engine | NullSink) -> int:
    tasks = engine.call("GET", "/tasks?limit=1")["results"] if engine.name == "meilisearch" else []
    return tasks[0]["uid"] if tasks else 0


class Rig:
    def __init__(self, build: Path, scratch: Path, rounds: int, other: Path | None) -> None:
        self.build, self.scratch, self.rounds, self.other = build, scratch, rounds, other
        self.broker = Broker(server_url("rabbitmq"), self._name)
        kind = Elasticsearch if SEARCH_SERVER == "elasticsearch" else OpenSearch
        self.opensearch = kind(server_url(kind.name), self._name)
        self.meilisearch = Meilisearch(server_url("meilisearch"), self._name)
        self._listener: Listener | None = None

    @staticmethod
    def _name() -> str:
        return f"bench-{uuid.uuid4().hex[:8]}"

    def compare(self, runs: dict[str, Callable[[], Result]]) -> dict[str, Result]:
        """Interleaved, and each round begins with another, so that drift favours none."""
        names = list(runs)
        results: dict[str, list[Result]] = {name: [] for name in names}
        for turn in range(self.rounds):
            for name in names[turn % len(names):] + names[:turn % len(names)]:
                results[name].append(runs[name]())
        return {name: median(results[name]) for name in names}

    def repeat(self, run: Callable[[], dict[str, Result]]) -> dict[str, Result]:
        """For steps that must keep their order."""
        rounds = [run() for _ in range(self.rounds)]
        return {name: median([each[name] for each in rounds]) for name in rounds[0]}

    @contextmanager
    def null_sink(self, delay_ms: int = 0, most: int = 256) -> Iterator[NullSink]:
        command = [self.build / "bench/null_sink", str(delay_ms), str(most)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield NullSink(f"http://127.0.0.1:{int(process.stdout.readline())}")
            finally:
                process.kill()

    def command(
        self, consumer: str, queue: str, count: int, sink: Engine | NullSink, index: str
    ) -> list[Any]:
        arguments = [self.broker.url, queue, str(count), sink.url, index]
        run = ["run", "--broker", self.broker.url, "--queue", queue, "--engine", sink.name,
               "--sink", sink.url, "--index", index]
        return {
            "bare": [self.build / "bench/bare", *arguments[:3]],
            "Go": [self.build / "bench/baseline", *arguments],
            "Node": ["node", CHECKOUT / "tests/bench/baseline.js", *arguments],
            "bulkhop": [self.build / "bulkhop", *run],
            "other": [self.other, *run],
        }[consumer]

    def fill(self, load: Load) -> str:
        if load.queue == "quorum":
            self.flush_broker()
        queue = self.broker.declare_queue(*QUEUES[load.queue])
        subprocess.run([self.build / "bulkhop", "publish", "--broker", self.broker.url,
                        "--queue", queue, "--set", "log.level=warn", load.path],
                       check=True, stdout=subprocess.DEVNULL)
        self.settle()
        return queue

    def flush_broker(self) -> None:
        """Whenever its quorum queues have taken 512 MB, the broker moves them to other files. That
        takes seconds of CPU, which would otherwise fall into every second or third run."""
        self.broker.rabbitmqctl("eval", """
            ra_log_wal:force_roll_over(ra_log_wal), ra_log_wal:last_writer_seq(ra_log_wal, <<>>),
            ra_log_segment_writer:await(ra_log_segment_writer).""")

    @staticmethod
    def settle() -> None:
        os.sync()
        time.sleep(SETTLE_SECONDS)

    def measure(self, command: list[Any], count: int) -> Result:
        """GNU time reads the memory: a child of this process would start with all of ours."""
        peak, log = self.scratch / "peak", self.scratch / "log"
        with log.open("w") as errors:
            began = time.monotonic()
            process = subprocess.Popen(["time", "-f", "%M", "-o", peak, *command],
                                       stdout=errors, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - began
        process.returncode = status
        assert status == 0, log.read_text()[-2000:]
        check_journal(log.read_text())
        cpu = (usage.ru_utime + usage.ru_stime) * 1e6 / count
        return Result(count / seconds, cpu, int(peak.read_text()) / 1024)

    @contextmanager
    def running(self, command: list[Any]) -> Iterator[subprocess.Popen[bytes]]:
        """For a consumer that does not end by itself. Its log is the file `log`."""
        log = self.scratch / "log"
        with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as process:
            try:
                yield process
                assert process.poll() is None, log.read_text()[-2000:]
            finally:
                process.terminate()
        check_journal(log.read_text())

    def _listen(self, queue: str, count: int, sink: Engine | NullSink, index: str) -> Result:
        """The first run includes the JVM's start, so a benchmark discards it."""
        self._listener = listener = self._listener or Listener(
            self.build / "bench/spring", self.broker.url, sink.url)
        before, began = cpu_seconds(listener.process.pid), time.monotonic()
        listener.consume(queue, count, index)
        seconds, cpu = time.monotonic() - began, cpu_seconds(listener.process.pid) - before
        listener.expect("stopped")
        return Result(count / seconds, cpu * 1e6 / count, listener.peak_memory())

    def drain(
        self, consumer: str, load: Load, sink: Engine | NullSink, index: str,
        settings: dict[str, Any] = {},
    ) -> Result:
        """Publishes the load, and measures the consumer that empties the queue."""
        real, queue = isinstance(sink, Engine), self.fill(load)
        before = engine_usage(sink) if real else None
        first_task = last_task(sink)
        if consumer == "Spring":
            result = self._listen(queue, load.count, sink, index)
        else:
            command = self.command(consumer, queue, load.count, sink, index)
            if consumer in ("bulkhop", "other"):
                command += ["--until-empty", *set_flags(settings)]
            result = self.measure(command, load.count)
        if real:
            after = engine_usage(sink)
            result.tasks = last_task(sink) - first_task
            result.engine_cpu = (after[0] - before[0]) * 1e6 / load.count
            result.engine_bytes = (after[1] - before[1]) / load.count
        assert (self.broker.depth(queue), self.broker.depth(f"{queue}.dead")) == (0, load.parked)
        return result

    def run(
        self, consumer: str, load: Load, sink: Engine | NullSink, settings: dict[str, Any] = {}
    ) -> Result:
        """Into a new index."""
        real = isinstance(sink, Engine)
        index = sink.create_index() if real else "bench"
        result = self.drain(consumer, load, sink, index, settings)
        arrived = sink.count(index) if real else sink.seen()
        assert arrived == (0 if consumer == "bare" else load.documents), f"{consumer}: {arrived}"
        if not real and consumer == "bulkhop":
            has_journal = settings.get("sink.journal") != ""
            assert sink.entries == load.count * has_journal, f"{sink.entries} entries"
        result.refused = 0 if real else sink.refused * 100
        self.clean_up()
        return result

    def clean_up(self) -> None:
        for server in (self.broker, self.opensearch, self.meilisearch):
            server.clean_up()

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        self.clean_up()


def load(rig: Rig, count: int, name: str = "plain", **options: Any) -> Load:
    return Load(write_documents(rig.scratch / name, range(count), **options), count, count)


def lines(rig: Rig, name: str, bodies: list[dict[str, Any]]) -> Load:
    path = rig.scratch / name
    path.write_text("".join(json.dumps(body) + "\n" for body in bodies))
    return Load(path, len(bodies), len(bodies))
