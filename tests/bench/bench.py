"""Runs the usual benchmarks, or those named, and prints their medians and ratios as Markdown."""

import argparse
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import chart
from awkward import bad, bad_tasks, idle
from costs import costs
from documents import as_debezium
from fetching import fetch
from journaling import dated_memory, explain, journal
from many_indexes import indexes
from parked import dead
from report import table, target
from republishing import lanes, reindex
from rig import BASELINES, Load, Result, Rig, load
from skipping import unchanged, unchanged_embedded
from trickling import trickle
from verifying import verify

Benchmark = Callable[[Rig], None]


def race(rig: Rig, messages: Load, sink: Any, *consumers: str) -> dict[str, Result]:
    for _ in range(2):
        rig.run("Spring", messages, sink)  # lets its JVM compile, and the engine's
    names = [*consumers, *(["other"] if rig.other else [])]
    return rig.compare({name: partial(rig.run, name, messages, sink) for name in names})


def null(rig: Rig) -> None:
    messages = replace(load(rig, 200_000), queue="quorum")
    with rig.null_sink() as sink:
        results = race(rig, messages, sink, "bulkhop", "bare", *BASELINES)
    ours, others = results["bulkhop"], [results[name] for name in BASELINES]
    table(f"Null sink, {messages.count:,} messages on a quorum queue", results, spread=True)
    target("Rate against the bare loop", ours.rate / results["bare"].rate, least=0.8)
    target("Rate against the fastest baseline", ours.rate / max(each.rate for each in others),
           least=1.3)
    target("CPU against the leanest baseline", ours.cpu / min(each.cpu for each in others),
           most=0.4)
    target("Memory, in MiB", ours.memory, most=30)
    (rig.build / "bench/performance.svg").write_text(chart.draw(results))


def opensearch(rig: Rig) -> None:
    """The engine sets the pace. The target allows 5% for the noise in a median."""
    messages = load(rig, 50_000)
    results = race(rig, messages, rig.opensearch, "bulkhop", *BASELINES)
    table(f"{rig.opensearch.name}, {messages.count:,} messages", results,
          "rate cpu memory engine_cpu", spread=True)
    best = max(results[name].rate for name in BASELINES)
    target("Rate against the fastest baseline", results["bulkhop"].rate / best, least=0.95)


def import_as_one_task(rig: Rig, messages: Load) -> Result:
    engine = rig.meilisearch
    index = engine.create_index()
    began = time.monotonic()
    receipt = engine.request("POST", f"/indexes/{index}/documents", data=messages.path.read_bytes(),
                             headers={"Content-Type": "application/x-ndjson"})
    engine.finished_task(receipt.json()["taskUid"])
    seconds = time.monotonic() - began
    assert engine.count(index) == messages.count
    rig.clean_up()
    return Result(messages.count / seconds)


def meilisearch(rig: Rig) -> None:
    messages = load(rig, 10_000)
    results = rig.compare({"bulkhop": partial(rig.run, "bulkhop", messages, rig.meilisearch),
                           "the file as one task": partial(import_as_one_task, rig, messages)})
    table(f"Meilisearch, {messages.count:,} messages", results, "rate")
    ours, direct = results.values()
    target("Rate against one task", ours.rate / direct.rate, least=0.8)


def auto(rig: Rig) -> None:
    """Every row has the prefetch that `auto` takes, so only the requests in flight differ."""
    engines = {"5 ms a request": (5, 256, 100_000, (1, 2, 4, 8)),
               "100 ms a request": (100, 256, 100_000, (2, 4, 8)),
               "50 ms a request, and 429 above three": (50, 3, 100_000, (2, 3, 4))}
    for title, (delay_ms, most, count, fixed) in engines.items():
        messages = load(rig, count)
        messages.queue = "quorum"
        with rig.null_sink(delay_ms, most) as sink:
            results = rig.compare({
                str(value): partial(rig.run, "bulkhop", messages, sink, {
                    "batch.max_messages": 250, "queue.prefetch": 2250, "batch.in_flight": value})
                for value in (*fixed, "auto")
            })
        table(f"`batch.in_flight`, {title}", results, "rate refused")
        best = max(results[str(value)].rate for value in fixed)
        target("`auto` against the best fixed value", results["auto"].rate / best, least=0.85)
    target("Its refused requests, in %", results["auto"].refused, most=5)


def scale(rig: Rig) -> None:
    """The slow sink keeps the prefetch window full, which a fast one does only by chance."""
    changes = load(rig, 1_000_000, "changes", wrap=as_debezium)
    small, large = load(rig, 200_000, "small"), load(rig, 2_000_000)
    with rig.null_sink() as sink, rig.null_sink(delay_ms=100) as slow:
        run = partial(rig.run, "bulkhop", sink=sink)
        results = rig.compare({
            "200,000": partial(run, small),
            "200,000, 100 ms a request": partial(run, small, sink=slow),
            "2,000,000": partial(run, large),
            "1,000,000 through `debezium`": partial(run, changes,
                                                    settings={"mapping.preset": "debezium"}),
        })
    table("Larger backlogs, null sink", results)
    few, _, many, mapped = results.values()
    target("CPU at ten times the backlog", many.cpu / few.cpu, most=1.1)
    target("Memory at ten times the backlog", many.memory / few.memory, most=1.1)
    sizes = [each.path.stat().st_size / each.count for each in (changes, large)]
    target("CPU a byte with rules", (mapped.cpu / sizes[0]) / (many.cpu / sizes[1]), most=2)


def jq(rig: Rig) -> None:
    """The CPU includes that of the process in which the program runs."""
    edits = {"mapping.jq": '.words = (.title | split(" ")) | .featured //= false | del(.size)'}
    messages = load(rig, 50_000)
    run = partial(rig.run, "bulkhop", messages, rig.opensearch)
    run()  # lets the JVM compile
    results = rig.compare({"plain": run, "three edits": partial(run, edits)})
    table(f"jq, {rig.opensearch.name}, {messages.count:,} messages", results, "rate cpu",
          spread=True)
    plain, edited = results.values()
    target("Its CPU a message, in \u00b5s", edited.cpu - plain.cpu, most=35)
    target("Rate with the program against without", edited.rate / plain.rate, least=0.85)


def variety(rig: Rig) -> None:
    loads = {"1 kB": load(rig, 100_000), "200 bytes": load(rig, 100_000, "small", size=200),
             "20 kB": load(rig, 10_000, "large", size=20_000)}
    with rig.null_sink() as sink:
        results = rig.compare({
            f"{label}: {name}": partial(rig.run, name, loads[label], sink)
            for label in loads for name in ("bulkhop", "Go")
        })
    table("A classic queue, null sink", results)


def batching(rig: Rig) -> None:
    runs = {}
    for label, engine, singles in (("OpenSearch", rig.opensearch, 1000),
                                   ("Meilisearch", rig.meilisearch, 100)):
        run = partial(rig.run, "bulkhop", sink=engine)
        runs[f"{label}, {singles:,} singly"] = partial(
            run, load(rig, singles, label), settings={"batch.max_messages": 1})
        runs[f"{label}, 5,000 in batches"] = partial(run, load(rig, 5000))
    table("What batching saves the engine", rig.compare(runs), "rate engine_cpu engine_bytes")


# Each with its rounds.
DEFAULT: dict[Benchmark, int] = {
    null: 15, unchanged: 5, meilisearch: 1, bad: 5, bad_tasks: 1, trickle: 1,
    verify: 1, jq: 5, fetch: 1, costs: 1,
    opensearch: 7,  # Last, since the engine's JVM takes minutes to reach its speed.
}
BY_NAME_ONLY: dict[Benchmark, int] = {
    variety: 3, scale: 1, auto: 3, batching: 1, idle: 1, indexes: 2, journal: 5, explain: 3,
    dated_memory: 3, unchanged_embedded: 1, lanes: 1, reindex: 1, dead: 1,
}


def attempt(benchmark: Benchmark, build: Path, rounds: int, other: Path | None) -> bool:
    began, ended = time.monotonic(), "took"
    try:
        with (tempfile.TemporaryDirectory(dir=build) as scratch,
              closing(Rig(build, Path(scratch), rounds, other)) as rig):
            benchmark(rig)
    except Exception:
        traceback.print_exc()
        ended = "FAILED after"
    print(f"\n`{benchmark.__name__}` {ended} {time.monotonic() - began:.0f} s (rounds: {rounds}).",
          flush=True)
    return ended == "took"


def main() -> None:
    rounds = DEFAULT | BY_NAME_ONLY
    known = {each.__name__: each for each in rounds}
    usual, rare = (", ".join(each.__name__ for each in some) for some in (DEFAULT, BY_NAME_ONLY))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--rounds", type=int, help="instead of each benchmark's own number")
    parser.add_argument("--other", type=Path,
                        help="another bulkhop, for `null`, `opensearch` and `indexes`")
    parser.add_argument("names", nargs="*", help=f"by default: {usual}; by name only: {rare}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    failed = [each.__name__ for each in [known[name] for name in arguments.names] or DEFAULT
              if not attempt(each, arguments.build.absolute(), arguments.rounds or rounds[each],
                             arguments.other)]
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
