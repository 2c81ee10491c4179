"""A backlog of large messages waits on disk, and trouble with that disk loses nothing."""

import re
import resource

import pytest

from support.http_proxy import Reply
from support.trial import by_id
from support.waiting import wait_until

MIB = 1 << 20


@pytest.mark.soak(but=["opensearch"])
@pytest.mark.plain
def test_600_mib_behind_a_stalled_engine_take_at_most_150(
    route_to, engine, http_proxy, record_property
):
    """The proxy plays the engine, which would take minutes over so much text."""
    written = []

    def hook(request):
        if request.path == "/tasks/0":
            return Reply(200, {"uid": 0, "status": "succeeded"})
        if request.is_harmless:
            return None
        if request.is_write and len(proxy.changes) <= 12:  # Sending again must take no more.
            request.raw_body = b""
            return Reply(503)
        if request.is_write:
            proxy.stall()
            ids = [int(id) for id in re.findall(rb'{"id":(\d+),', request.body)]
            request.raw_body = b""
            written.extend(ids)
            items = [{"index": {"_id": str(id), "status": 201}} for id in ids]
            return Reply(200, {"items": items, "taskUid": 0})

    route, proxy = route_to(engine), http_proxy(engine, hook)
    process = route.start(sink__url=proxy.url, batch__max_wait=None)
    text = b"x" * MIB
    for first in range(0, 600, 10):
        bodies = (b'{"id":%d,"text":"%s"}' % (id, text) for id in range(first, first + 10))
        route.publish(bodies, delivery_mode=1)
    route.await_depth(0)
    proxy.release()
    wait_until(lambda: len(written) >= 600, timeout=120)

    record_property("peak_mib", process.peak_rss() // MIB)
    assert process.peak_rss() <= 150 * MIB
    assert route.stop(process) == []
    assert sorted(written) == list(range(600))


@pytest.mark.parametrize("folder", ["sound", "missing", "full"])
def test_a_spilled_backlog_arrives_whole_and_in_order(
    route_to, opensearch, stalled, tmp_path, folder
):
    route = route_to(opensearch)
    spool = tmp_path / "spool"
    if folder != "missing":
        spool.mkdir()
    route.env["TMPDIR"] = str(spool)
    process = route.start(sink__url=stalled.url, batch__max_memory="1MB")
    if folder == "full":  # A write then stops partway, as on a full disk.
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (MIB, MIB))

    documents = [{"id": number // 2, "number": number, "text": [f"{number:04}" * 100] * 100}
                 for number in range(100)]
    route.publish(documents)
    route.await_depth(0)
    if folder != "sound":
        assert str(spool) in process.wait_for_log("no room for more messages")["error"]
    stalled.release()

    wait_until(lambda: sum(int(line["messages"]) for line in process.logs("batch stored")) == 100)
    assert route.stop(process) == []
    assert route.documents() == by_id(documents)
    assert bool(process.logs(level="warn")) == (folder != "sound")
    assert list(spool.glob("*")) == []
