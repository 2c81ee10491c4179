"""Loads that batch badly: bad messages, and many queues with nothing in them."""

import time
from functools import partial
from pathlib import Path

from documents import with_one_in_100_bad
from report import table, target
from rig import Rig, cpu_seconds, load
from support.waiting import wait_until

IDLE_QUEUES, IDLE_SECONDS, BACKLOG = 100, 30, 50


def bad(rig: Rig) -> None:
    good, mixed = load(rig, 20_000), load(rig, 20_000, "mixed", wrap=with_one_in_100_bad)
    mixed.documents, mixed.parked = 19_800, 200
    run = partial(rig.run, "bulkhop", sink=rig.opensearch)
    table("1% refused by OpenSearch, 20,000 messages", rig.compare({
        "none refused": partial(run, good),
        **{f'`"{policy}"`': partial(run, mixed, settings={"failure.requeue": policy})
           for policy in ("never", "once")},
    }))


def bad_tasks(rig: Rig) -> None:
    mixed = load(rig, 20_000, wrap=with_one_in_100_bad)
    mixed.documents, mixed.parked = 19_800, 200
    run = partial(rig.run, "bulkhop", mixed, rig.meilisearch)
    results = rig.compare({f'`"{policy}"`': partial(run, {"failure.requeue": policy})
                           for policy in ("never", "once")})
    table("1% refused by Meilisearch, 20,000 messages", results, "rate tasks")
    most = max(result.tasks for result in results.values())
    target("Tasks for each bad message", most / mixed.parked, most=3)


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
