"""Copying an index from one engine to another."""

import json
from pathlib import Path

from .engines import Engine
from .rebuilding import Shop


def write_sink(folder: Path, engine: Engine, url: str | None = None, more: str = "") -> Path:
    """A settings file for --from-config."""
    path = folder / "other.conf"
    path.write_text(f'sink = {{ engine = "{engine.name}"; url = "{url or engine.url}"; {more}}};\n')
    return path


def assert_copies(shop: Shop, destination: Engine) -> None:
    """To an index that does not exist yet. `diff` must agree, and notice a later change."""
    shop.rows["0"] = {"id": 0, "text": 'é "{/id}"\n', "list": [1.5, None], "a": {"b": 2**53}}
    shop.store([shop.rows["0"]])
    index, other = destination.index_name(), write_sink(shop.folder, shop.engine)
    settings = {"sink.engine": destination.name, "sink.url": destination.url,
                "mapping.index": index, "reindex.records": destination.index_name()}
    shop.bulkhop.run("reindex", "run", "--no-live", "--from", f"index:{shop.index}",
                     "--from-config", other, settings=settings)
    assert destination.documents(index) == shop.rows

    diff = ["diff", shop.index, index, "--from-config", other, "--json"]
    assert json.loads(shop.bulkhop.run(*diff, settings=settings).stdout)["same"] == len(shop.rows)
    shop.store([{**shop.rows["1"], "stock": 99}])
    report = json.loads(shop.bulkhop.run(*diff, settings=settings, expect=1).stdout)
    assert report["examples"]["changed"] == [{"id": "1", "fields": ["stock"]}]
