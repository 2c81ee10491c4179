"""A shop whose index has drifted, and `bulkhop verify` on it."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .broker import Message
from .http_proxy import HttpProxy
from .rebuilding import Shop
from .runner import Process, dotted
from .waiting import wait_until

KINDS = ("missing", "extra", "changed", "newer")
Drift = dict[str, set[str]]

# It stands for an export that is taken once verify has started it.
EXPORT = 'touch "$0.asked"; until [ -e "$0" ]; do sleep 0.02; done; cat "$0"'


def found(report: dict[str, Any]) -> Drift:
    """The ids of each kind that has any."""
    ids = {kind: {example["id"] for example in report["examples"][kind]} for kind in KINDS}
    assert {kind: len(ids[kind]) for kind in KINDS} == {kind: report[kind] for kind in KINDS}
    return {kind: ids[kind] for kind in KINDS if ids[kind]}


def written(proxy: HttpProxy) -> list[str]:
    """The id of each write and delete that has passed, but for the probe and tombstones."""
    ids: list[Any] = []
    for request in proxy.writes:
        if "_bulk" in request.path:
            ids += [operation.id for operation in request.operations()]
        elif "delete-batch" in request.path:
            ids += json.loads(request.body)
        else:
            ids += [json.loads(line)["id"] for line in request.body.splitlines()]
    own = re.compile("bulkhop-probe.*|[0-9a-f]{64}")
    return sorted(id for id in map(str, ids) if not own.fullmatch(id))


class Audit:
    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self._runs = 0

    def remove(self, ids: Iterable[str]) -> None:
        """Straight from the index."""
        engine, index = self.shop.engine, self.shop.index
        if engine.name == "meilisearch":
            engine.task("POST", f"/indexes/{index}/documents/delete-batch", list(ids))
        else:
            for id in ids:
                engine.call("DELETE", f"/{index}/_doc/{id}")

    def plant(self, first: int, count: int) -> Drift:
        """In rows of its own, which `Shop.change` never picks."""
        ids = {kind: {f"{kind}-{first + i}" for i in range(count)} for kind in KINDS[:3]}
        self.shop.rows.update({id: {"id": id, "rev": 1, "stock": 1}
                               for id in ids["missing"] | ids["changed"]})
        self.shop.store([{"id": id, "rev": 1, "stock": 2} for id in ids["extra"] | ids["changed"]])
        return ids

    def touch(self, drift: Drift) -> None:
        """The application deletes every other of those rows, and saves the rest."""
        shop, messages = self.shop, []
        with shop.committing():
            for position, id in enumerate(sorted(set().union(*drift.values()))):
                row = shop.rows[id] = {"id": id, "rev": 2, "stock": 77}
                if position % 2:
                    del shop.rows[id]
                messages.append(Message(row, {"op": "delete"} if position % 2 else {}))
            shop.broker.publish("product.touched", messages, shop.exchange)

    def start(self, *arguments: str | Path, stdin: str = "", **settings: Any) -> Process:
        return self.shop.bulkhop.start("verify", "--json", "--examples", "1000", *arguments,
                                       stdin=stdin, settings=self.shop.settings | dotted(settings))

    def start_export(
        self, *arguments: str, then: Callable[[], None] = lambda: None, **settings: Any
    ) -> Process:
        """`then` happens after the rows are read, and before verify has them."""
        self._runs += 1
        path = self.shop.folder / f"export-{self._runs}"
        process = self.start(*arguments, "--from", "-", "--", "sh", "-c", EXPORT, path, **settings)
        wait_until(lambda: Path(f"{path}.asked").exists() or process.status is not None, 60)
        export = self.shop.export()
        then()
        export.rename(path)
        return process

    @staticmethod
    def finish(process: Process, expect: int) -> dict[str, Any]:
        assert process.wait(120) == expect
        report: dict[str, Any] = json.loads(process.stdout)
        assert report["ok"] == (expect == 0) == ("error" not in report)
        return report

    def run(self, *arguments: str, expect: int = 0, **options: Any) -> dict[str, Any]:
        return self.finish(self.start_export(*arguments, **options), expect)

    def run_on(
        self, messages: list[Any], *arguments: str | Path, expect: int = 0, **settings: Any
    ) -> dict[str, Any]:
        lines = "".join(json.dumps(message) + "\n" for message in messages)
        return self.finish(self.start("--from", "-", *arguments, stdin=lines, **settings), expect)

    def leftovers(self) -> list[str]:
        """The queues and exchanges that verifying makes."""
        shop = self.shop
        listed = shop.broker.rabbitmqctl("list_queues", "name")
        sign = f"{shop.queue}.rebuilding"
        names = re.findall(rf"^(?:{shop.queue}\.(?!dead|\d+$)\S+|{shop.lock()})$", listed, re.M)
        return names + [sign] * shop.broker.exchange_exists(sign)
