"""Dates for messages, and a look into the journal that shares no code with bulkhop."""

import re
import time
from datetime import datetime, timezone
from typing import Any

from .engines import Document, Engine

SKEW = 2.1  # seconds, after which two processes agree on what came first
FIELD = re.compile(rb"(.)(-?\d+) ")
TEXTS = {"B": "by", "X": "index", "R": "routing", "W": "fields", "O": "op", "U": "outcome",
         "Y": "reason", "F": "version_field", "=": "id"}


def as_of(ago: float = 0) -> dict[str, str]:
    """The header of a message that is republished as of so many seconds ago."""
    return {"bulkhop-as-of": datetime.fromtimestamp(time.time() - ago, timezone.utc).isoformat()}


def own_journal(engine: Engine) -> str:
    """A name for a test that reads or disturbs its journal. A proxy knows it for one."""
    return f"{engine.index_name()}-bulkhop-journal"


def read_entries(record: Document) -> list[dict[str, Any]]:
    """Only the texts and the version."""
    data, at, entries = record["entries"].encode(), 0, []
    entry: dict[str, Any] = {"version": 0, **dict.fromkeys(TEXTS.values(), "")}
    while field := FIELD.match(data, at):
        tag, number, at = field[1].decode(), int(field[2]), field.end()
        if tag in TEXTS:
            entry[TEXTS[tag]], at = data[at:at + number].decode(), at + number
        elif tag == "v":
            entry["version"] = number
        if tag == "=":
            entries.append(dict(entry))
    assert at == len(data)
    return entries


def entries(engine: Engine, journal: str) -> list[dict[str, Any]]:
    records = [record for record in engine.documents(journal).values() if "entries" in record]
    records.sort(key=lambda record: record["at"])
    return [entry for record in records for entry in read_entries(record)]


def cover(engine: Engine, journal: str, queue: str) -> Document:
    """The queue's own document, or an empty one."""
    found = [at for at in engine.documents(journal).values() if at.get("queue") == queue]
    return found[0] if found else {}
