"""The background lane, and rebuilding an index from a file."""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import requests

from report import table, target
from rig import Load, Result, Rig, load
from support.waiting import wait_until

LIVE_RATE, SEARCH_RATE, IDLE_SECONDS = 50, 20, 30
BULK_SIZE, IN_FLIGHT = 1000, 2


def stored_times(log: str, queue: str) -> list[float]:
    """A queue's batches are settled in order, and each logs a line as it is acked."""
    lines = [json.loads(line) for line in log.split("\n")[:-1]]
    return [
        datetime.fromisoformat(line["time"]).timestamp()
        for line in lines if line["msg"] == "batch stored" and line["queue"] == queue
        for _ in range(line["messages"])
    ]


def p99(seconds: list[float]) -> float:
    """In milliseconds."""
    return sorted(seconds)[len(seconds) * 99 // 100] * 1e3


def search_steadily(url: str, documents: Path, stop: threading.Event) -> tuple[list[float], int]:
    """The times, and how many failed. A time runs from when that search was due, so a stall counts
    for each one that it holds up."""
    with documents.open() as lines:
        titles = [json.loads(line)["title"] for line in islice(lines, 1000)]
    times, failures, due = [], 0, time.monotonic()
    with requests.Session() as session:
        session.trust_env = False
        for title in cycle(titles):
            due += 1 / SEARCH_RATE
            if stop.wait(due - time.monotonic()):
                break
            reply = session.post(url, json={"query": {"match": {"title": title}}}, timeout=60)
            times.append(time.monotonic() - due)
            found = reply.json()
            failures += not reply.ok or found["timed_out"] or found["_shards"]["failed"] > 0
    return times, failures


def search_idle(url: str, documents: Path) -> list[float]:
    stop = threading.Event()
    threading.Timer(IDLE_SECONDS, stop.set).start()
    return search_steadily(url, documents, stop)[0]


def lanes(rig: Rig) -> None:
    backlog, index = load(rig, 500_000), rig.opensearch.create_index()
    rig.measure([*rig.command("bulkhop", rig.fill(load(rig, 50_000, "first")), 0, rig.opensearch,
                              index), "--until-empty"], 50_000)
    url, drained = f"{rig.opensearch.url}/{index}/_search", threading.Event()
    search_idle(url, backlog.path)  # lets the JVM compile
    live, bulk = rig.broker.declare_queue("classic"), rig.fill(backlog)
    conf, log, sent = rig.scratch / "conf", rig.scratch / "log", []
    conf.write_text(f'queues = ({{ name = "{live}"; }},'
                    f'{{ name = "{bulk}"; lane = "background"; }});')
    command = [rig.build / "bulkhop", "run", "-c", conf, "--broker", rig.broker.url,
               "--sink", rig.opensearch.url, "--index", index, "--set", "log.format=json"]
    with rig.running(command), ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        stack.callback(drained.set)
        searches = pool.submit(search_steadily, url, backlog.path, drained)
        with rig.broker.channel() as channel, backlog.path.open() as documents:
            began = time.time()
            while len(sent) % LIVE_RATE or rig.broker.depth(bulk) > 0:
                time.sleep(max(0, began + len(sent) / LIVE_RATE - time.time()))
                sent.append(time.time())
                channel.basic_publish("", live, next(documents).replace(":", ":-1", 1))
        drained.set()
        wait_until(lambda: rig.opensearch.count(index) == backlog.count + len(sent), 120)
    rig.opensearch.call("POST", f"/{index}/_flush")
    time.sleep(IDLE_SECONDS)  # for the last merges
    (busy, failures), idle = searches.result(), search_idle(url, backlog.path)
    stored = stored_times(log.read_text(), live)
    delays = [end - start for start, end in zip(sent, stored, strict=True)]
    rate = backlog.count / (stored_times(log.read_text(), bulk)[-1] - began)
    rig.clean_up()
    print(f"\n### {LIVE_RATE} live messages a second, while 500,000 drain at {rate:,.0f}/s\n")
    target("p99 from publish to stored, in ms", p99(delays), most=1000)
    target(f"Failed searches, of {len(busy):,}", failures, most=0)
    print(f"- p99 of a search: {p99(busy):.0f} ms; on the idle engine, {p99(idle):.0f} ms")


def post_bodies(rig: Rig, messages: Load) -> Result:
    """Like a rebuild, it ends with an index that is flushed and can be searched."""
    engine, index = rig.opensearch, rig.opensearch.create_index()
    engine.call("PUT", f"/{index}/_settings", {"refresh_interval": -1})
    with messages.path.open("rb") as source:
        pairs = (b'{"index":{"_id":"%d"}}\n%s' % pair for pair in enumerate(source))
        bodies = list(iter(lambda: b"".join(islice(pairs, BULK_SIZE)), b""))

    def post(body: bytes) -> bool:
        reply = engine.request("POST", f"/{index}/_bulk?filter_path=errors", data=body,
                               headers={"Content-Type": "application/x-ndjson"})
        if reply.status_code == 429:
            print(f"resending after: {reply.text[:200]}", file=sys.stderr)
            return False
        assert reply.json() == {"errors": False}, reply.text
        return True

    def store(body: bytes) -> None:
        wait_until(partial(post, body), 60, "the engine to take a body")

    began = time.monotonic()
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(store, bodies))
    engine.call("POST", f"/{index}/_flush")
    assert engine.count(index) == messages.count
    seconds = time.monotonic() - began
    rig.clean_up()
    return Result(messages.count / seconds)


def rebuild(rig: Rig, messages: Load) -> Result:
    engine, index = rig.opensearch, rig.opensearch.create_index()
    result = rig.measure([
        rig.build / "bulkhop", "reindex", "run", "--from", messages.path, "--no-live",
        "--replace-index", "--sink", engine.url, "--index", index,
        "--set", f"reindex.records={engine.index_name()}",
    ], messages.count)
    assert engine.count(index) == messages.count
    rig.clean_up()
    return result


def reindex(rig: Rig) -> None:
    small, large = load(rig, 125_000, "small"), load(rig, 1_000_000)
    post_bodies(rig, small)  # lets the JVM compile
    results = rig.compare({
        "`reindex run`, 125,000": partial(rebuild, rig, small),
        "`reindex run`, 1,000,000": partial(rebuild, rig, large),
        "ready-made `_bulk` bodies, 1,000,000": partial(post_bodies, rig, large),
    })
    table("Rebuilding from a file into OpenSearch", results)
    few, many, direct = results.values()
    target("Rate against ready-made bodies", many.rate / direct.rate, least=0.9)
    target("Memory at eight times the documents", many.memory / few.memory, most=1.1)
    print(f"- 125,000 documents took {small.count / few.rate:.1f} s", flush=True)
