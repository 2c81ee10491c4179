"""A source has a time, and `verify` leaves what has changed since."""

import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

from support.broker import Message
from support.http_proxy import Reply
from support.journal import SKEW, as_of, entries, own_journal
from support.rebuilding import Shop
from support.runner import set_flags
from support.verifying import Audit, found, written
from support.waiting import wait_until

pytestmark = pytest.mark.rabbitmq4

BAN = """({ when = "{header.op}"; is = ["ban"]; op = "delete";
            where = ({ field = "seller"; value = "{/seller}"; }); })"""


def export_now(shop: Shop) -> tuple[Path, str]:
    """With its time, by which the journal has begun."""
    shop.await_rows()
    time.sleep(SKEW)
    return shop.export(), as_of()["bulkhop-as-of"]


def repair(audit: Audit, *arguments: str | Path, expect: int = 0, **settings: Any) -> Any:
    return audit.finish(audit.start("--repair", *arguments, **settings), expect)


def bypass_exchange(shop: Shop, id: str) -> None:
    row = shop.rows[id] = {"id": id, "rev": 2, "stock": 77}
    shop.broker.publish(shop.queue, [row])
    wait_until(lambda: shop.documents().get(id) == row)


@pytest.mark.engines
@pytest.mark.parametrize("version", [None, *(pytest.param(key, marks=pytest.mark.soak)
                                             for key in ("version", "version_field"))])
def test_an_old_export_is_refused_or_exact(open_shop, engine, http_proxy, version):
    if (version, engine.name) == ("version", "meilisearch"):
        version = "version_field"
    shop = open_shop(engine, 1000, versions=version is not None)
    shop.settings["mapping.version_field"] = "rev" if version == "version_field" else None
    audit, proxy = Audit(shop), http_proxy(engine)
    drift, touched = audit.plant(0, 3), audit.plant(10, 2)
    shop.go_live()
    shop.broker.publish("product.new", [{"id": "extra-0", "rev": 1}], shop.exchange)
    wait_until(lambda: "stock" not in shop.documents()["extra-0"])
    time.sleep(SKEW)
    export, date = shop.export(), as_of()["bulkhop-as-of"]
    before = dict(shop.rows)
    shop.change(150)
    audit.touch(touched)
    since = {id for id in before.keys() | shop.rows.keys() if before.get(id) != shop.rows.get(id)}

    assert "--as-of" in repair(audit, "--from", export, expect=1, sink__url=proxy.url)["error"]
    assert not proxy.writes and audit.leftovers() == []

    report = repair(audit, "--from", export, "--as-of", date, sink__url=proxy.url)
    assert (found(report), report["repaired"]) == (drift | {"newer": since}, 9)
    assert written(proxy) == sorted(set().union(*drift.values()))
    assert shop.documents() == shop.rows
    report = audit.finish(audit.start("--from", export, "--as-of", date), 0)
    assert found(report) == {"newer": since}


def test_a_file_is_old_however_it_is_given(open_shop, opensearch):
    shop = open_shop(opensearch)
    audit, export = Audit(shop), shop.export()
    shop.go_live()
    shop.change()
    shop.await_rows()
    command = [shop.bulkhop.binary, "verify", "--repair", "--from", "-", *set_flags(shop.settings)]
    with export.open() as file:
        redirected = subprocess.run(command, stdin=file, capture_output=True, text=True, timeout=60)
    assert redirected.returncode == 1 and "--as-of" in redirected.stderr
    time.sleep(SKEW)
    assert "before its date" in repair(audit, "--from", export, "--as-of", "now", expect=1)["error"]
    assert "to that file" in repair(audit, "--from", export, "--", "true", expect=1)["error"]
    assert shop.documents() == shop.rows

    audit.remove(shop.rows)
    assert repair(audit, "--from", export)["repaired"] > 180


def test_a_span_that_is_not_covered_needs_leave(open_shop, opensearch):
    shop = open_shop(opensearch)
    journal = shop.settings["sink.journal"] = own_journal(opensearch)
    audit = Audit(shop)
    shop.go_live()
    export, date = export_now(shop)
    bypass_exchange(shop, "1")
    audit.remove(["2"])

    def refusal(date, **settings):
        return repair(audit, "--from", export, "--as-of", date, expect=1, **settings)["error"]

    assert "begins at" in refusal("1h")
    assert "sink.journal is empty" in refusal(date, sink__journal="")
    with opensearch.blocked(journal, "write"):
        assert "takes no entries" in refusal(date)
    assert "2" not in shop.documents()
    report = repair(audit, "--from", export, "--as-of", "1h", "--allow-gaps")
    assert found(report) == {"missing": {"2"}, "newer": {"1"}}
    assert shop.documents() == shop.rows


@pytest.mark.soak(but=["meilisearch"])
def test_a_where_keeps_out_what_it_would_have_deleted(open_shop, engine):
    shop = open_shop(engine, 20)
    shop.settings["mapping.rules"] = BAN
    audit = Audit(shop)
    engine.make_matchable(shop.index, "seller")
    shop.rows |= {id: {"id": id, "seller": id[0]} for id in ("a1", "b1", "b2")}
    shop.store([shop.rows[id] for id in ("a1", "b1", "b2")])
    shop.go_live()
    export, date = export_now(shop)
    audit.remove(["a1", "b1"])
    shop.broker.publish("product.ban", [Message({"seller": "b"}, {"op": "ban"})], shop.exchange)
    del shop.rows["b1"], shop.rows["b2"]
    report = repair(audit, "--from", export, "--as-of", date)
    assert found(report) == {"missing": {"a1"}, "newer": {"b1", "b2"}}
    assert shop.documents() == shop.rows


@pytest.mark.soak(but=["opensearch"])
def test_a_change_that_bypasses_the_exchange_is_left(open_shop, engine, http_proxy):
    """One comes during the export, and one after the last look before the hold."""
    shop = open_shop(engine)
    audit, proxy, looks = Audit(shop), http_proxy(engine), []
    audit.plant(0, 1)
    shop.go_live()

    def change_behind_the_reader(request):
        reply = proxy.forward(request)
        if looks and b"newest" in request.body and is_last_look():
            bypass_exchange(shop, "changed-0")
        return reply

    def is_last_look():
        """The first read lists twice. The review's and that before the hold list once."""
        looks.append(True)
        return len(looks) == 5

    def change_during_export():
        bypass_exchange(shop, "new")
        looks.append(True)

    proxy.journal_hook = change_behind_the_reader
    report = audit.run("--repair", then=change_during_export, sink__url=proxy.url)
    assert found(report) == {"missing": {"missing-0"}, "extra": {"extra-0"},
                             "newer": {"new", "changed-0"}}
    assert shop.documents() == shop.rows


@pytest.mark.soak(but=["meilisearch"])
def test_a_repair_has_entries_that_are_dated_by_its_source(open_shop, engine):
    shop = open_shop(engine, 20)
    journal = shop.settings["sink.journal"] = own_journal(engine)
    audit, earlier = Audit(shop), as_of()
    drift = audit.plant(0, 1)
    shop.go_live()
    later = {}
    assert found(audit.run("--repair", then=lambda: later.update(as_of()))) == drift
    assert sorted((at["by"], at["index"], at["id"], at["op"], at["outcome"])
                  for at in entries(engine, journal)) == [
        ("repair", shop.index, "changed-0", "index", "stored"),
        ("repair", shop.index, "extra-0", "delete", "stored"),
        ("repair", shop.index, "missing-0", "index", "stored")]
    shop.rows["missing-0"] = {"id": "missing-0", "stock": 5}
    copies = [Message({"id": "changed-0"}, earlier), Message({"id": "extra-0"}, earlier),
              Message(shop.rows["missing-0"], later)]
    shop.broker.publish("product.copied", copies, shop.exchange)
    shop.await_rows()


@pytest.mark.parametrize("trouble", ["forbidden", "silent",
                                     pytest.param("none", marks=pytest.mark.soak)])
def test_a_command_needs_no_journal(open_shop, opensearch, http_proxy, trouble):
    shop = open_shop(opensearch)
    audit, proxy = Audit(shop), http_proxy(opensearch)
    drift, touched = audit.plant(0, 2), audit.plant(10, 2)
    error = {"error": {"type": "security_exception", "reason": "no"}, "status": 403}

    def hook(request):
        if trouble == "forbidden":
            return Reply(403, error)
        if "_bulk" in request.path:
            wait_until(lambda: shop.documents() == shop.rows, 60)
        return None

    proxy.journal_hook = hook
    shop.go_live()
    settings = {"sink__journal": ""} if trouble == "none" else {}
    report = audit.run("--repair", then=lambda: audit.touch(touched), sink__url=proxy.url,
                       batch__max_messages=1, batch__in_flight=1, queue__prefetch=1, **settings)
    assert (found(report), report["repaired"]) == (drift, 6)
    shop.await_rows()
