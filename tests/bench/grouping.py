"""What it costs to replace the passages of articles, against only writing them."""

import json
from functools import partial

from changes import drain, lines
from documents import write_documents
from report import table, target
from rig import Load, Result, Rig, engine_usage
from support.engines import Engine
from support.runner import set_flags

ARTICLES = 1000
PASSAGES = 20
OF_ARTICLE = '({ field = "article"; value = "{/id}"; })'
WRITING = {"mapping.each": "/passages", "mapping.id": "{item/id}",
           "mapping.set": OF_ARTICLE}
REPLACING = WRITING | {"mapping.where": OF_ARTICLE}


def articles(rig: Rig, rev: int, first: int) -> Load:
    """The ids of each article's passages count from `first`. Every text differs with `rev`."""
    path = write_documents(rig.scratch / "passages", range(ARTICLES * PASSAGES + rev))
    texts = [json.loads(line)["text"] for line in path.read_text().splitlines()[rev:]]
    return lines(rig, f"articles-{rev}", [
        {"id": f"a{id}", "rev": rev,
         "passages": [{"id": f"a{id}-{first + at}", "text": texts[id * PASSAGES + at]}
                      for at in range(PASSAGES)]} for id in range(ARTICLES)])


def rewrite(rig: Rig, engine: Engine, new_ids: int, settings: dict[str, str]) -> Result:
    index, count = engine.create_index(), ARTICLES * PASSAGES
    engine.make_matchable(index, "article")
    flags = set_flags(settings | {"sink.tombstones": engine.index_name()})
    drain(rig, engine, index, articles(rig, 1, 0), count, *flags)
    assert engine.count(index) == count
    before, _ = engine_usage(engine)
    result = drain(rig, engine, index, articles(rig, 2, new_ids), count, *flags)
    left = engine.count(index)
    result.engine_cpu = (engine_usage(engine)[0] - before) * 1e6 / count
    assert left == count + (new_ids * ARTICLES if settings == WRITING else 0), left
    rig.clean_up()
    return result


def compare(rig: Rig, engine: Engine) -> None:
    run = partial(rewrite, rig, engine)
    versioned = REPLACING | {"mapping.version": "{/rev}", "mapping.version_field": "rev"}
    if engine is rig.opensearch:
        run(PASSAGES, REPLACING)  # lets the JVM compile
    results = rig.compare({
        "only writing": partial(run, 2, WRITING),
        "replacing, 2 ids of each are new": partial(run, 2, REPLACING),
        "the same, with versions": partial(run, 2, versioned),
        "replacing, all ids are new": partial(run, PASSAGES, REPLACING),
    })
    table(f"{ARTICLES:,} articles of {PASSAGES} passages on {engine.name}, in passages", results,
          "rate cpu memory engine_cpu")
    writing = results.pop("only writing")
    for name, result in results.items():
        target(f"Rate against only writing: {name}", result.rate / writing.rate, least=0.5)


def groups_opensearch(rig: Rig) -> None:
    compare(rig, rig.opensearch)


def groups_meilisearch(rig: Rig) -> None:
    compare(rig, rig.meilisearch)
