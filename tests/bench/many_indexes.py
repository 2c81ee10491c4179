"""Mixed operations, spread thinly over many indexes of Meilisearch."""

import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import requests

from report import table, target
from rig import Result, Rig, last_task
from support.broker import Message
from support.engines import Document

OPERATIONS, INDEXES, IDS = 20_000, 500, 20

Operation = tuple[int, str, Document]  # the index's number, the op and the document


def mixed_operations() -> list[Operation]:
    """Six in ten are whole documents, three are updates, and one is a delete."""
    rng = random.Random(1)
    return [(rng.randrange(INDEXES), rng.choices(("index", "update", "delete"), (6, 3, 1))[0],
             {"id": str(rng.randrange(IDS)), "stock": number}) for number in range(OPERATIONS)]


def planned_tasks() -> list[dict[str, dict[str, Document]]]:
    """For each index: the documents to put whole, to delete, and then to update, by id."""
    tasks: list[Any] = [{"index": {}, "delete": {}, "update": {}} for _ in range(INDEXES)]
    for number, op, document in mixed_operations():
        if op != "update":
            for documents in tasks[number].values():
                documents.pop(document["id"], None)
        tasks[number][op][document["id"]] = document
    return tasks


def consume(binary: Path, rig: Rig, prefix: str, *flags: str) -> Result:
    engine, queue = rig.meilisearch, rig.broker.declare_queue("classic")
    rig.broker.publish(queue, (Message(document, {"op": op, "index": f"{prefix}-{number}"})
                               for number, op, document in mixed_operations()))
    rig.settle()
    return rig.measure([
        binary, "run", "--until-empty", "--broker", rig.broker.url, "--queue", queue,
        "--engine", engine.name, "--sink", engine.url, "--index", "{header.index}",
        "--set", f"sink.indexes={prefix}-*", *flags,
    ], OPERATIONS)


def enqueue_at_once(rig: Rig, prefix: str) -> Result:
    engine, planned = rig.meilisearch, planned_tasks()
    rig.settle()
    began = time.monotonic()
    with requests.Session() as session:
        session.trust_env = False
        for number, tasks in enumerate(planned):
            url = f"{engine.url}/indexes/{prefix}-{number}/documents"
            for method, path, items in (("POST", "", tasks["index"].values()),
                                        ("POST", "/delete-batch", tasks["delete"]),
                                        ("PUT", "", tasks["update"].values())):
                if items:
                    session.request(method, url + path, json=list(items)).raise_for_status()
    engine.finished_task(last_task(engine))
    return Result(OPERATIONS / (time.monotonic() - began))


def on_new_indexes(rig: Rig, write: Callable[[Rig, str], Result]) -> Result:
    engine, prefix = rig.meilisearch, rig.meilisearch.index_name()
    for number in range(INDEXES):
        engine.call("POST", "/indexes", {"uid": f"{prefix}-{number}", "primaryKey": "id"})
    first = engine.finished_task(last_task(engine))["uid"]
    result = write(rig, prefix)
    result.tasks = last_task(engine) - first
    for number, tasks in enumerate(planned_tasks()):
        assert engine.documents(f"{prefix}-{number}") == {**tasks["index"], **tasks["update"]}
    rig.clean_up()
    engine.finished_task(last_task(engine))
    return result


def indexes(rig: Rig) -> None:
    ways = {"bulkhop": partial(consume, rig.build / "bulkhop"),
            "a task for each index and op, all enqueued at once": enqueue_at_once,
            **({"other": partial(consume, rig.other)} if rig.other else {})}
    results = rig.compare({name: partial(on_new_indexes, rig, way) for name, way in ways.items()})
    table(f"{OPERATIONS:,} mixed operations over {INDEXES} indexes of Meilisearch", results,
          "rate cpu tasks")
    if rig.other:
        target("Rate against the other", results["bulkhop"].rate / results["other"].rate, least=2)
