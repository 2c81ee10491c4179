"""What fingerprints save in a republish."""

import random
from functools import partial
from typing import Any

from report import table, target
from rig import BASELINES, Load, Result, Rig, engine_usage, load

REPUBLISHED, EMBEDDED = 100_000, 20_000
FINGERPRINTS = {"mapping.fingerprint_field": "fingerprint"}
COLUMNS = "rate cpu engine_cpu"
EMBEDDING_SECONDS = 0.002
# Painless limits the turns of a script's loops, so a pipeline has several of these.
TOIL = ("long h = ctx.stock; for (int i = 0; i < params.turns; i++) { h = h * 31 + (h >>> 7) + i; }"
        " ctx.toil = h")
SCRIPTS = 4


def shuffle_and_edit(rig: Rig, stored: Load) -> Load:
    """One in 50 gets a stock that no other has."""
    rows = stored.path.read_text().splitlines(keepends=True)
    rows[::50] = [row.replace('"stock":', '"stock":-1,"was":') for row in rows[::50]]
    random.Random(1).shuffle(rows)
    path = rig.scratch / "republished"
    path.write_text("".join(rows))
    return Load(path, stored.count, stored.count)


def republish(
    rig: Rig, consumer: str, original: str, messages: Load, settings: dict[str, Any]
) -> Result:
    engine, index = rig.opensearch, rig.opensearch.index_name()
    engine.call("POST", f"/{original}/_clone/{index}?wait_for_active_shards=1", {
        "settings": {"index.blocks.write": None, "number_of_replicas": 0, **settings}})
    result = rig.drain(consumer, messages, engine, index, FINGERPRINTS)
    assert engine.count(index) == messages.count
    edited = engine.call("POST", f"/{index}/_count", {"query": {"term": {"stock": -1}}})["count"]
    assert edited == len(range(0, messages.count, 50)), edited
    engine.call("DELETE", f"/{index}")
    rig.broker.clean_up()
    return result


def race(rig: Rig, count: int, title: str, settings: dict[str, Any]) -> tuple[Result, list[Result]]:
    """Each run has a clone of one index. Returns bulkhop's result, and the baselines'."""
    engine, stored = rig.opensearch, load(rig, count)
    original = engine.create_index()
    engine.call("PUT", f"/{original}/_mapping", {"properties": {"was": {"type": "integer"}}})
    rig.drain("bulkhop", stored, engine, original, FINGERPRINTS)
    engine.call("PUT", f"/{original}/_block/write")
    engine.call("POST", f"/{original}/_flush")
    run = partial(republish, rig, original=original, messages=shuffle_and_edit(rig, stored),
                  settings=settings)
    for name in ("Spring",) * 2 + ("bulkhop",) * 12:
        run(name)  # lets the JVMs compile; the engine's takes a million lookups for that
    results = rig.compare({name: partial(run, name) for name in ("bulkhop", *BASELINES)})
    rig.clean_up()
    table(f"A republish of {stored.count:,}, 98% unchanged, {title}", results, COLUMNS,
          spread=True)
    return results.pop("bulkhop"), list(results.values())


def unchanged(rig: Rig) -> None:
    ours, others = race(rig, REPUBLISHED, "with no pipeline", {})
    target("Rate against the best baseline", ours.rate / max(each.rate for each in others),
           least=2)
    target("Engine CPU against the best baseline",
           ours.engine_cpu / min(each.engine_cpu for each in others), most=0.333)


def make_embedder(rig: Rig) -> str:
    """A pipeline that only takes time, which is measured and scaled until it is right."""
    engine, name, turns = rig.opensearch, rig.opensearch.index_name(), 100_000
    trial = {"docs": [{"_source": {"stock": stock}} for stock in range(500)]}
    for _ in range(4):
        script = {"script": {"source": TOIL, "params": {"turns": turns}}}
        engine.put_pipeline(name, [script] * SCRIPTS)
        before, _ = engine_usage(engine)
        engine.call("POST", f"/_ingest/pipeline/{name}/_simulate", trial)
        seconds = (engine_usage(engine)[0] - before) / len(trial["docs"])
        turns = min(round(turns * EMBEDDING_SECONDS / seconds), 900_000)
    print(f"\nThe pipeline takes {seconds * 1000:.1f} ms of the engine's CPU a document.")
    return name


def unchanged_embedded(rig: Rig) -> None:
    """Fewer documents, since the baselines take 2 ms for each."""
    ours, others = race(rig, EMBEDDED, "through a pipeline",
                        {"default_pipeline": make_embedder(rig)})
    target("Rate against the best baseline", ours.rate / max(each.rate for each in others),
           least=10)
