"""What the journal costs, and how reading it scales."""

import json
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from changes import drain, lines
from report import table, target
from rig import NO_JOURNAL, Load, NullSink, Result, Rig, load
from support.engines import Engine, Meilisearch
from support.journal import as_of, entries, own_journal
from support.runner import set_flags

MESSAGES = {"null": 200_000, "opensearch": 50_000, "meilisearch": 10_000}
MEASURED_ENTRIES = 100_000
EXPLAINED_ENTRIES = 10_000_000
CHANGES = (100_000, 1_000_000)
RECORDS_A_REQUEST = 200


def against_none(
    rig: Rig, title: str, messages: Load, sink: Engine | NullSink, columns: str
) -> list[Result]:
    run = partial(rig.run, "bulkhop", messages, sink)
    run()  # makes the journal's index, and lets the JVM compile
    results = rig.compare({"with the journal": run, "without": partial(run, NO_JOURNAL)})
    table(f"The journal, {title}, {messages.count:,} messages", results, columns, spread=True)
    return list(results.values())


def journal_null(rig: Rig) -> None:
    messages = replace(load(rig, MESSAGES["null"]), queue="quorum")
    with rig.null_sink() as sink:
        kept, plain = against_none(rig, "null sink, quorum queue", messages, sink,
                                   "rate cpu memory")
    target("Rate against no journal", kept.rate / plain.rate, least=0.9)
    target("CPU against no journal", kept.cpu / plain.cpu, most=1.25)


def on_engine(rig: Rig, engine: Engine, count: int) -> None:
    kept, plain = against_none(rig, engine.name, load(rig, count), engine,
                               "rate cpu memory engine_cpu")
    target("Rate against no journal", kept.rate / plain.rate, least=0.95)


def journal_opensearch(rig: Rig) -> None:
    on_engine(rig, rig.opensearch, MESSAGES["opensearch"])


def journal_meilisearch(rig: Rig) -> None:
    on_engine(rig, rig.meilisearch, MESSAGES["meilisearch"])


def bytes_on_disk(engine: Engine, index: str) -> int:
    """Meilisearch gives only the size of all its data, so there this deletes the index."""
    if isinstance(engine, Meilisearch):
        before = engine.call("GET", "/stats")["databaseSize"]
        engine.task("DELETE", f"/indexes/{index}")
        return before - engine.call("GET", "/stats")["databaseSize"]
    engine.call("POST", f"/{index}/_flush")
    engine.call("POST", f"/{index}/_refresh")
    return engine.call("GET", f"/{index}/_stats/store")["_all"]["primaries"]["store"][
        "size_in_bytes"]


def disk_for(rig: Rig, engine: Engine, ids: list[Any]) -> Result:
    messages, journal = lines(rig, "ids", [{"id": id} for id in ids]), own_journal(engine)
    result = drain(rig, engine, engine.create_index(), messages, messages.count,
                   *set_flags({"sink.journal": journal}))
    assert len(entries(engine, journal)) == messages.count
    result.disk = bytes_on_disk(engine, journal) / messages.count
    rig.clean_up()
    return result


def journal_disk(rig: Rig) -> None:
    kinds = {"short ids": list(range(MEASURED_ENTRIES)),
             "UUIDs": [str(uuid.uuid4()) for _ in range(MEASURED_ENTRIES)]}
    results = {f"{engine.name}, {kind}": disk_for(rig, engine, ids)
               for engine in (rig.opensearch, rig.meilisearch) for kind, ids in kinds.items()}
    table(f"The engine's disk, for {MEASURED_ENTRIES:,} entries of the journal", results, "disk")
    target("Bytes an entry, at most", max(result.disk for result in results.values()), most=64)


class Past:
    """An index and its queue, whose journal says that so many ids have changed since `date`."""

    def __init__(self, rig: Rig, count: int) -> None:
        self.rig, self.count, self.engine = rig, count, rig.opensearch
        self.queue, self.index = rig.broker.declare_queue("classic"), self.engine.create_index()
        self.journal = own_journal(self.engine)
        self.unchanged = count  # the next id that has no entry
        self.date = as_of()
        self.consume([{"id": "first"}], {})  # makes the journal's index
        with self._records() as records:
            while some := list(islice(records, RECORDS_A_REQUEST)):
                self._store(some)
        self.engine.call("POST", f"/{self.journal}/_flush")

    @contextmanager
    def _records(self) -> Iterator[Iterator[bytes]]:
        command = [self.rig.build / "bench/records", self.queue, self.index, str(self.count)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            yield process.stdout
        assert process.returncode == 0

    def _store(self, records: list[bytes]) -> None:
        reply = self.engine.request("POST", f"/{self.journal}/_bulk?filter_path=errors",
                                    data=b"".join(b'{"index":{}}\n' + each for each in records),
                                    headers={"Content-Type": "application/x-ndjson"})
        assert reply.json() == {"errors": False}, reply.text

    def _measure(self, *arguments: str) -> Result:
        binary, _, *flags = self.rig.command("bulkhop", self.queue, 0, self.engine, self.index)
        result = self.rig.measure(
            [binary, *arguments, *flags, *set_flags({"sink.journal": self.journal})], 1)
        return replace(result, seconds=1 / result.rate)

    def consume(self, documents: list[dict[str, Any]], headers: dict[str, str]) -> Result:
        self.rig.broker.publish(self.queue, documents, headers=headers)
        return self._measure("run", "--until-empty")

    def republish(self) -> Result:
        """Copies of 1,000 ids that have changed, from all over the journal, and of one more."""
        before = self.engine.count(self.index)
        ids = [*range(0, self.count, self.count // 1000), self.unchanged]
        self.unchanged += 1
        result = self.consume([{"id": id} for id in ids], self.date)
        assert self.engine.count(self.index) == before + 1
        return result

    def explain(self, id: int) -> Result:
        result = self._measure("explain", str(id), "--json", "--set", "log.level=error")
        history = json.loads((self.rig.scratch / "log").read_text())["history"]
        assert [entry["outcome"] for entry in history] == ["stored"] * (id < self.count), history
        return result


def explain(rig: Rig) -> None:
    """No message is parked."""
    past = Past(rig, EXPLAINED_ENTRIES)
    first = past.explain(past.count // 3)
    results = {"the first time": replace(first, rounds=[first]),
               **rig.compare({"an id with an entry": partial(past.explain, past.count // 2),
                              "an id with none": partial(past.explain, past.count)})}
    rig.clean_up()
    table(f"`explain` on {past.engine.name}, with {past.count:,} entries", results,
          "seconds memory", spread=True)
    target("The slowest, in seconds", max(result.seconds for result in results.values()), most=1)


def dated_memory(rig: Rig) -> None:
    results = rig.compare({f"{count:,} changes": Past(rig, count).republish for count in CHANGES})
    rig.clean_up()
    table(f"A republish with many changes since its date, on {rig.opensearch.name}", results,
          "seconds memory", spread=True)
    few, many = results.values()
    target("Memory at ten times the changes", many.memory / few.memory, most=1.1)


def dated(rig: Rig) -> None:
    for engine, count in ((rig.opensearch, MESSAGES["opensearch"]),
                          (rig.meilisearch, MESSAGES["meilisearch"])):
        messages = load(rig, count)
        run = partial(rig.run, "bulkhop", sink=engine)
        run(messages)  # makes the journal's index, and lets the JVM compile
        results = rig.compare({"dated": partial(run, replace(messages, is_dated=True)),
                               "undated": partial(run, messages)})
        table(f"A republish of {count:,} into {engine.name}", results,
              "rate cpu memory engine_cpu", spread=True)
        with_date, without = results.values()
        print(f"- Rate with a date against without: {with_date.rate / without.rate:.2f}")
