"""Loads that batch badly: bad messages, and many queues with nothing in them."""

import time
from functools import partial
from pathlib import Path

from documents import with_faults
from report import table, target
from rig import Result, Rig, cpu_seconds, load
from support.engines import Engine
from support.waiting import wait_until

IDLE_QUEUES, IDLE_SECONDS, BACKLOG = 100, 30, 50


def race_with_faults(
    rig: Rig, engine: Engine, count: int, good: str, faults: dict[str, list[str]]
) -> dict[str, Result]:
    """With the default settings, on bulkhop's own kind of queue."""
    runs = {}
    for name, members in {"none": [], **faults}.items():
        messages = load(rig, count, name, wrap=partial(with_faults, good, members))
        messages.queue, messages.parked = "quorum", count // 100 if members else 0
        messages.documents -= messages.parked
        runs[name] = partial(rig.run, "bulkhop", messages, engine)
    if engine is rig.opensearch:
        for run in runs.values():
            run()  # lets the JVM compile, also for refusing
    results = rig.compare(runs)
    table(f"1% refused by {engine.name}, {count:,} messages", results, "rate cpu tasks")
    for name in faults:
        target(f"Rate with {name} against none", results[name].rate / results["none"].rate,
               least=0.5)
    return results


def bad(rig: Rig) -> None:
    race_with_faults(rig, rig.opensearch, 30_000, '"sold":{"on":"2026-01-31"}', {
        "bad dates": ['"sold":{"on":"31/01/2026"}', '"sold":{"on":"0000-00-00"}'],
        "no object": ['"sold":true', '"sold":"yes"'],
    })


def bad_tasks(rig: Rig) -> None:
    results = race_with_faults(rig, rig.meilisearch, 10_000, '"_geo":{"lat":48.1,"lng":11.6}', {
        "bad places": ['"_geo":{"lat":null,"lng":null}', '"_geo":{"lat":48.1,"lon":11.6}',
                       '"_geo":"48.1,11.6"'],
        "bad vectors": ['"_vectors":"[0.1,0.2]"', '"_vectors":[0.1,null]'],
    })
    most = max(result.tasks for result in results.values())
    target("Tasks for each bad message, with the journal's", most / 100, most=2.5)


def idle(rig: Rig) -> None:
    """Each queue has first stored a few batches, and parked a message."""
    queues = [rig.broker.declare_queue("classic") for _ in range(IDLE_QUEUES)]
    for number, queue in enumerate(queues):
        rig.broker.declare_queue("classic", name=f"{queue}.dead")
        ids = range(number * BACKLOG, (number + 1) * BACKLOG)
        rig.broker.publish(queue, [*({"id": id} for id in ids), "not JSON"])
    with rig.null_sink() as sink:
        command = [rig.build / "bulkhop", "run", "--broker", rig.broker.url, "--sink", sink.url,
                   "--index", "bench", "--set", "batch.max_messages=10",
                   *(word for queue in queues for word in ("--queue", queue))]
        with rig.running(command) as process:
            for queue in queues:
                wait_until(partial(rig.broker.depth, f"{queue}.dead"))
            time.sleep(IDLE_SECONDS / 2)
            before = cpu_seconds(process.pid)
            time.sleep(IDLE_SECONDS)
            share = (cpu_seconds(process.pid) - before) / IDLE_SECONDS
            descriptors = len(list(Path(f"/proc/{process.pid}/fd").iterdir()))
        assert sink.seen() == IDLE_QUEUES * BACKLOG
    rig.clean_up()
    print(f"\n### {IDLE_QUEUES} idle queues\n")
    target("Descriptors for each", descriptors / IDLE_QUEUES, most=5)
    target("In all, in % of a core", share * 100, most=1)
