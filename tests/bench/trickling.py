"""The time from publish to stored, when messages come one by one."""

import re
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from typing import Any

from report import table, target
from republishing import p99
from rig import NO_JOURNAL, Result, Rig, cpu_seconds, load
from support.engines import Engine, Meilisearch
from support.http_proxy import HttpProxy, Reply, Request
from support.runner import set_flags
from support.waiting import wait_until

RATE = 100
WARM_UP = 200  # messages, which add the fields to the mapping
COMPARED, IDLE_SECONDS = 600, 10
SENT = re.compile(rb'"sent":([\d.]+)')


def stored_at(engine: Engine, reply: Reply, replied_at: float) -> float:
    """When the reply reached a proxy in front of the engine, or Meilisearch finished the task."""
    if not isinstance(engine, Meilisearch):
        return replied_at
    task = engine.finished_task(reply.json()["taskUid"])
    assert task["status"] == "succeeded", task
    return datetime.fromisoformat(task["finishedAt"]).timestamp()


@contextmanager
def after_trickle(
    rig: Rig, engine: Engine, count: int, settings: dict[str, Any]
) -> Iterator[tuple[Result, int]]:
    """The delays, and the pid of the consumer, which is now idle."""
    writes: list[tuple[list[bytes], Reply, float]] = []

    def note_write(request: Request) -> Reply:
        reply, now = proxy.forward(request), time.time()
        if request.is_write and (sent := SENT.findall(request.body)):
            writes.append((sent, reply, now))
        return reply

    queue, index = rig.broker.declare_queue("classic"), engine.create_index()
    lines = load(rig, WARM_UP + count).path.read_text().splitlines()
    command = rig.command("bulkhop", queue, 0, engine, index) + set_flags(settings)
    with (closing(HttpProxy(engine.url, note_write)) as proxy,
          rig.running([*command, "--sink", proxy.url]) as process):
        with rig.broker.channel() as channel:
            began = time.monotonic()
            for number, line in enumerate(lines):
                time.sleep(max(0, began + number / RATE - time.monotonic()))
                channel.basic_publish("", queue, f'{{"sent":{time.time()},{line[1:]}')
        wait_until(lambda: sum(len(sent) for sent, *_ in writes) == len(lines), 60, "every message")
        delays = []
        for sent, reply, replied_at in writes:
            end = stored_at(engine, reply, replied_at)
            delays += [end - float(start) for start in sent]
        steady = delays[WARM_UP:]
        yield Result(RATE, delay=statistics.median(steady) * 1e3,
                     p99_delay=p99(steady)), process.pid
    rig.clean_up()


def trickle(rig: Rig) -> None:
    with after_trickle(rig, rig.opensearch, 1000 * rig.rounds, {}) as (result, pid):
        before = cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(pid) - before) / IDLE_SECONDS
    print(f"\n### {RATE} messages a second into OpenSearch, then idle\n")
    target("p99 from publish to stored, in ms", result.p99_delay, most=300)
    target("Idle, in % of a core", share * 100, most=0.5)


def journal_trickle(rig: Rig) -> None:
    """The 5% are for noise."""
    def run(engine: Engine, settings: dict[str, Any]) -> Result:
        with after_trickle(rig, engine, COMPARED, settings) as (result, _):
            return result

    for engine in (rig.opensearch, rig.meilisearch):
        results = rig.compare({"with the journal": partial(run, engine, {}),
                               "without": partial(run, engine, NO_JOURNAL)})
        table(f"The journal, {RATE} messages a second into {engine.name}", results,
              "delay p99_delay", spread=True)
        kept, plain = results.values()
        target("The median against no journal", kept.delay / plain.delay, most=1.05)
        target("p99 against no journal", kept.p99_delay / plain.p99_delay, most=1.05)
