"""A republish into the live index undoes no change."""

import json
import os
import time
from datetime import datetime

import pytest

from support.journal import SKEW, as_of, cover, own_journal
from support.rebuilding import Shop, repeating
from support.route import ids, numbered
from support.trial import by_id, deletion
from support.waiting import wait_until

on_opensearch = pytest.mark.parametrize("engine", ["opensearch"], indirect=True)


@pytest.fixture
def route(route_to, engine):
    route = route_to(engine)
    route.settings["sink.journal"] = own_journal(engine)
    return route


@pytest.fixture
def export(tmp_path):
    (tmp_path / "export").write_text("".join(f'{{"id":{id},"new":true}}\n' for id in range(3)))
    return tmp_path / "export"


@pytest.mark.soak(but=["opensearch-lane-2000", "meilisearch-live-2000"])
@pytest.mark.parametrize("size", [2000, 50_000])
@pytest.mark.parametrize("way", ["lane", "live"])
def test_a_republish_amid_changes_and_crashes_is_exact(bulkhop, broker, engine, tmp_path, way,
                                                       size):
    """Each row has gained a field, which a change carries too."""
    def start():
        process = bulkhop.start("run", "-c", tmp_path / "conf", settings=settings)
        process.wait_for_log("subscribed", queue=shop.queue)
        process.wait_for_log("subscribed", queue=lane)
        return process

    def wait():
        bulkhop.run("wait", "-c", tmp_path / "conf", "--timeout", "10m", settings=settings,
                    timeout=600)

    def edit():
        """With pauses, since a lane writes only while its live queue does not."""
        shop.change(50)
        time.sleep(2)

    def publish(rows):
        if way == "lane":
            broker.publish(lane, rows)
        else:
            bulkhop.run("publish", "-c", tmp_path / "conf", "--queue", shop.queue, "--as-of", date,
                        settings=settings, stdin="\n".join(map(json.dumps, rows)), timeout=300)

    shop, lane = Shop(bulkhop, broker, engine, tmp_path, size), broker.queue_name()
    broker.queue_name(f"{lane}.dead")
    (tmp_path / "conf").write_text(f"""queues = (
        {{ name = "{shop.queue}"; exchange = "{shop.exchange}"; bindings = ["product.*"]; }},
        {{ name = "{lane}"; lane = "background"; }});""")
    settings = {name: value for name, value in shop.settings.items() if "queue." not in name}
    settings["sink.grace"] = "1s"
    consumer = start()
    wait()
    (date,) = as_of().values()
    shop.rows = {id: {**row, "new": True} for id, row in shop.rows.items()}
    rows, step = list(shop.rows.values()), size // 4
    publish(rows[:1])
    wait()
    with repeating(edit):
        for quarter in range(4):
            shop.change(50)
            publish(rows[max(quarter * step, 1):(quarter + 1) * step])
            if quarter in (0, 2):
                time.sleep(0.2)
                consumer.kill()
                consumer = start()
        wait()
    wait()
    shop.await_rows()
    assert len(shop.rows) > size * 0.9 and any(str(row["id"]) not in shop.rows for row in rows)
    assert broker.depth(f"{shop.queue}.dead") == broker.depth(f"{lane}.dead") == 0


@pytest.mark.soak(but=["opensearch"])
def test_a_command_is_dated_after_the_backlog_and_before_its_own_reading(route, export, tmp_path):
    began, goes_on = tmp_path / "began", tmp_path / "goes-on"
    route.publish(numbered(3))
    process = route.launch("publish", "--", "sh", "-c",
                           'touch "$0"; until [ -e "$1" ]; do sleep 0.1; done; cat "$2"',
                           str(began), str(goes_on), str(export))
    time.sleep(SKEW + 0.5)
    assert not began.exists()
    consumer = route.start()
    wait_until(began.exists)
    route.publish([deletion(0), {"id": 1, "stock": 1}])
    goes_on.touch()
    assert (process.wait(), process.stdout) == (0, "published 3 messages\n")
    route.await_documents([{"id": 1, "stock": 1}, {"id": 2, "new": True}])
    assert route.stop(consumer) == []


@on_opensearch
@pytest.mark.parametrize("flags", [[], ["--lines"]], ids=["json", "lines"])
def test_a_command_that_fails_fails_it_and_its_last_words_stay_out(route, flags):
    process = route.command("publish", *flags, "--", "sh", "-c",
                            """printf '{"id":1}\\n{"id'; exit 3""", expect=1, sink__journal="")
    assert "COMMAND failed: sh exited with status 3" in process.stderr
    assert process.stdout == "published 1 message\n"
    assert ids(route.broker.drain(route.queue)) == [1]


@on_opensearch
def test_a_file_is_read_once_its_command_has_ended(route, export, tmp_path):
    route.settings["sink.journal"] = ""
    route.command("publish", tmp_path / "copy", "--", "cp", export, tmp_path / "copy")
    route.command("publish", export, "--", "false", expect=1)
    assert "cannot run" in route.command("publish", "--", tmp_path / "none", expect=1).stderr
    assert ids(route.broker.drain(route.queue)) == [0, 1, 2]


@on_opensearch
def test_a_file_that_is_older_than_its_date_is_refused(route, export):
    os.utime(export, (time.time() - 3600,) * 2)
    consumer = route.start()
    wait_until(lambda: cover(route.engine, route.settings["sink.journal"], route.queue))
    for flags in (["--as-of", "now"], ["--", "true"]):
        assert "before its date" in route.command("publish", export, *flags, expect=1).stderr
    assert route.stop(consumer) == [] and route.documents() == {}
    route.command("publish", export, "--as-of", "now", "--allow-gaps")
    assert route.broker.depth(route.queue) == 3


@on_opensearch
def test_a_lane_without_versions_needs_a_date(route, export):
    route.settings["queue.lane"] = "background"
    assert "--as-of" in route.command("publish", export, expect=2).stderr
    assert route.broker.depth(route.queue) == 0
    route.command("publish", export, mapping__version="{/rev}", sink__url=None)
    route.command("publish", export, mapping__id="")
    route.command("publish", export, sink__journal="")
    assert route.broker.depth(route.queue) == 9


@pytest.mark.soak(but=["opensearch"])
def test_a_date_before_the_journal_needs_versions_or_consent(route, export):
    def publish(*flags, **settings):
        return route.command("publish", export, "--as-of", "1h", *flags, **settings)

    assert "has no journal yet" in publish(expect=1).stderr
    route.publish([{"id": 1, "stock": 1}])
    route.run()
    assert "begins at" in publish(expect=1).stderr
    assert "sink.journal is empty" in publish(expect=1, sink__journal="").stderr
    assert "sink.url" in publish(expect=1, sink__url=None).stderr
    assert route.broker.depth(route.queue) == 0

    publish(mapping__version="{/rev}", mapping__version_field="rev")
    (date,) = {message.headers["bulkhop-as-of"] for message in route.broker.drain(route.queue)}
    assert 3600 < time.time() - datetime.fromisoformat(date).timestamp() < 3700

    publish("--allow-gaps")
    assert route.run() == []
    assert route.documents() == by_id([{"id": 0, "new": True}, {"id": 1, "stock": 1},
                                       {"id": 2, "new": True}])


@on_opensearch
@pytest.mark.parametrize("date", ["yesterday", "24", "2999-01-01T00:00:00Z", "1969-01-01"])
def test_a_date_that_cannot_be_is_wrong_usage(route, export, date):
    assert "--as-of" in route.command("publish", export, "--as-of", date, expect=2).stderr
