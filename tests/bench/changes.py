"""What it costs to read before writing: version fields, tombstones, creates, and `where`."""

import json
from functools import partial
from typing import Any

from report import table, target
from rig import NO_JOURNAL, Load, Result, Rig, load
from support.engines import Engine
from support.runner import set_flags

VERSIONED_WRITES = 50_000


def lines(rig: Rig, name: str, bodies: list[dict[str, Any]]) -> Load:
    path = rig.scratch / name
    path.write_text("".join(json.dumps(body) + "\n" for body in bodies))
    return Load(path, len(bodies), len(bodies))


def with_seller(position: int, row: str) -> str:
    return f'{{"rev":1,"seller":{{"id":7}},{row[1:]}'


def drain(rig: Rig, engine: Engine, index: str, messages: Load, count: int, *flags: Any) -> Result:
    command = rig.command("bulkhop", rig.fill(messages), messages.count, engine, index)
    return rig.measure([*command, "--until-empty", *flags], count)


def change(
    rig: Rig, engine: Engine, stored: Load, messages: Load, mapping: str, mark: str = "mark"
) -> Result:
    """Every message, or the one query, must have left 1 in the field `mark` of every document."""
    index, conf = engine.create_index(), rig.scratch / "conf"
    if engine is rig.meilisearch:
        path = f"/indexes/{index}/settings/filterable-attributes"
        engine.finished_task(engine.call("PUT", path, ["seller.id", mark])["taskUid"])
    drain(rig, engine, index, stored, stored.count)
    conf.write_text(f'sink = {{ tombstones = "{engine.index_name()}"; }}; '
                    f'mapping = {{ op = "update"; {mapping} }};')
    result = drain(rig, engine, index, messages, stored.count, "-c", conf)
    if engine is rig.meilisearch:
        found = engine.call("POST", f"/indexes/{index}/documents/fetch",
                            {"filter": f"{mark} = 1", "limit": 0})["total"]
    else:
        engine.call("POST", f"/{index}/_refresh")
        found = engine.call("GET", f"/{index}/_count?q={mark}:1")["count"]
    assert found == stored.count, found
    rig.clean_up()
    return result


def marks(rig: Rig, count: int) -> Load:
    return lines(rig, "marks", [{"id": id, "rev": 2, "mark": 1} for id in range(count)])


def versions(rig: Rig) -> None:
    for label, engine, count in (("OpenSearch", rig.opensearch, 50_000),
                                 ("Meilisearch", rig.meilisearch, 10_000)):
        run = partial(change, rig, engine, load(rig, count, wrap=with_seller), marks(rig, count))
        results = rig.compare({
            "plain": partial(run, ""),
            "`version_field`": partial(run, 'version = "{/rev}"; version_field = "rev";'),
        })
        table(f"{count:,} updates on {label}", results)
        plain, versioned = results.values()
        target("Rate against plain updates", versioned.rate / plain.rate, least=0.6)


def write_past_tombstones(
    rig: Rig, consumer: str, messages: Load, more: dict[str, Any] = {}, has_any: bool = True
) -> Result:
    """One id in 100 has first been deleted by this build, at a version that the write exceeds."""
    engine, index = rig.opensearch, rig.opensearch.create_index()
    settings = {"mapping.version": "{/rev}", "sink.tombstones": engine.index_name()}
    deletes = lines(rig, "deletes", [{"id": id, "rev": 1} for id in range(0, messages.count, 100)])
    if has_any:
        drain(rig, engine, index, deletes, deletes.count,
              *set_flags({**settings, "mapping.op": "delete"}))
        assert engine.count(settings["sink.tombstones"]) == deletes.count
    command = rig.command(consumer, rig.fill(messages), messages.count, engine, index)
    result = rig.measure([*command, "--until-empty", *set_flags(settings | more)], messages.count)
    assert engine.count(index) == messages.count
    rig.clean_up()
    return result


def tombstones(rig: Rig) -> None:
    messages = load(rig, VERSIONED_WRITES, wrap=lambda _, row: f'{{"rev":2,{row[1:]}')
    run = partial(write_past_tombstones, rig, messages=messages)
    run("bulkhop")  # lets the JVM compile
    results = rig.compare({"bulkhop": partial(run, "bulkhop"),
                           "without the journal": partial(run, "bulkhop", more=NO_JOURNAL),
                           "before any delete": partial(run, "bulkhop", has_any=False),
                           **({"other": partial(run, "other")} if rig.other else {})})
    table(f"{messages.count:,} writes under `mapping.version` on {rig.opensearch.name}", results,
          "rate cpu", spread=True)
    if rig.other:
        target("Rate against the other", results["bulkhop"].rate / results["other"].rate,
               least=0.85)


def creates(rig: Rig) -> None:
    """Into an index that exists, so that each id is looked up."""
    run = partial(rig.run, "bulkhop", load(rig, 10_000), rig.meilisearch)
    results = rig.compare({"`index`": run, "`create`": partial(run, {"mapping.op": "create"})})
    table("10,000 new documents on Meilisearch", results)
    plain, created = results.values()
    target("Rate against plain writes", created.rate / plain.rate, least=0.6)


def where(rig: Rig) -> None:
    """The documents are small, since storing them first is most of the time."""
    stored = load(rig, 50_000, size=200, wrap=with_seller)
    query = 'where = ({ field = "seller.id"; value = 7; });'
    for label, engine in (("OpenSearch", rig.opensearch), ("Meilisearch", rig.meilisearch)):
        run = partial(change, rig, engine, stored)
        results = rig.compare({
            "a message for each id": partial(run, marks(rig, stored.count), ""),
            "one `where`": partial(run, lines(rig, "one", [{"rev": 2, "mark": 1}]), query),
        })
        table(f"A change to 50,000 documents on {label}", results)
        each, one = results.values()
        target("Rate against a message for each id", one.rate / each.rate, least=0.7)


def with_sellers(position: int, row: str) -> str:
    return f'{{"rev":1,"seller":[{{"id":7}},{{"id":8}}],{row[1:]}'


def elements(rig: Rig) -> None:
    query = 'where = ({ field = "seller.id"; value = 7; });'
    one = lines(rig, "one", [{"seller": {"id": 7, "mark": 1}}])
    plain, arrays = (load(rig, 50_000, wrap.__name__, size=200, wrap=wrap)
                     for wrap in (with_seller, with_sellers))
    for label, engine in (("OpenSearch", rig.opensearch), ("Meilisearch", rig.meilisearch)):
        run = partial(change, rig, engine, messages=one, mapping=query, mark="seller.mark")
        results = rig.compare({"an object": partial(run, plain),
                               "an element of an array": partial(run, arrays)})
        table(f"A `where` that renames a seller in 50,000 documents on {label}", results)
        of_object, of_element = results.values()
        target("Rate against a plain `where`", of_element.rate / of_object.rate, least=0.7)
