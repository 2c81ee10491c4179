"""A jq program in a consumer, and in the other commands that map messages."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.admin import QUICK, Admin
from support.broker import Message
from support.http_proxy import Reply
from support.route import ids, numbered
from support.runner import Process
from support.verifying import Audit, found
from support.waiting import wait_until

MIB = 1 << 20


def children(process: Process) -> list[int]:
    path = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return [int(pid) for pid in path.read_text().split()]


def resident_pages(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except OSError:  # It has just made way for another.
        return 0


def test_jqs_words_are_in_the_parked_message_and_in_no_log(route_to, opensearch):
    route = route_to(opensearch)
    route.publish([{"id": 1, "say": 'no "a" Jane 404 b: c: d'}, {"id": 2, "n": "Jane"},
                   Message({"id": 3}, {"n": 2**63 - 1}), Message(b"", {"op": "skip"})])
    program = "if .say then error(.say) else .stock = .n + 1 | .was = $headers.n end"
    admin = Admin(route.start(**QUICK, log__level="debug", mapping__jq=program))
    assert admin.process.wait_for_log("message parked", reason="jq", id=1)["error"] == "jq says: *"
    route.await_documents([{"id": 3, "stock": 1, "was": 2**63 - 1}])
    wait_until(lambda: admin.metric("parked_total", reason="jq") == 2)
    pages = [admin.get(path).text for path in ("/metrics", "/status", "/readyz")]
    wait_until(lambda: route.broker.depth(route.dead) == 2)
    listed = route.command("dead", "list", "--json", "--id", "2", mapping__jq=program).stdout
    assert len(listed.splitlines()) == 1

    parked = route.stop(admin.process)
    assert [message.headers["bulkhop-reason"] for message in parked] == ["jq", "jq"]
    assert all("Jane" in message.headers["bulkhop-error"] for message in parked)
    assert not any("Jane" in text for text in [admin.process.stderr, *pages])


@pytest.mark.plain
@pytest.mark.exclusive  # Each spins for seconds of CPU, which other tests would stretch.
def test_the_consumer_answers_between_messages_that_never_end(route_to, opensearch):
    route = route_to(opensearch)
    admin = Admin(route.start(**QUICK, mapping__jq="until(.spin | not; .)"))
    admin.await_ready()
    with admin.process.frozen():
        route.publish([*({"id": id, "spin": True} for id in range(5)), {"id": 5}])
        route.await_depth(0)
    spent = set()  # The CPU time of its dead children, at each answer.

    def is_done() -> bool:
        assert admin.get("/healthz", timeout=120).status_code == 200
        spent.add(Path(f"/proc/{admin.process.pid}/stat").read_text().split()[15])
        return route.count() == 1

    wait_until(is_done, 120)
    assert len(spent) > 2
    assert ids(route.stop(admin.process)) == list(range(5))


def test_messages_that_run_together_get_their_own_results(route_to, opensearch):
    """Among them are some that end the process, go past it, are skipped, or are alike."""
    route = route_to(opensearch)
    messages = [Message({"id": id // 2, "crash": id % 100 == 51}, {"n": id}) for id in range(400)]
    messages[10:10] = [Message(b"", {"op": "skip"}), Message(b"{", {}), Message(b"[]", {}),
                       Message({"id": 3, "pad": "x" * 100_000}, {"n": -1})]
    route.publish(messages)
    parked = route.run(mapping__jq='objects | if .crash then reduce range(40) as $i ("x"; . + .) '
                                   "else {id, stock: $headers.n} end")
    assert [message.headers["bulkhop-reason"] for message in parked] == [
        "invalid_json", *["jq"] * 4]
    assert route.documents() == {
        str(id): {"id": id, "stock": -1 if id == 3 else 2 * id + (id % 50 != 25)}
        for id in range(200)}


def test_a_killed_jq_costs_no_message_and_none_is_left_behind(route_to, opensearch):
    route = route_to(opensearch)
    process = route.start(mapping__jq=".stock = 1")
    process.wait_for_log("subscribed")
    (first,) = children(process)
    os.kill(first, signal.SIGKILL)
    route.publish(numbered(3))
    route.await_documents({"id": id, "stock": 1} for id in range(3))
    assert route.broker.depth(route.dead) == 0
    (second,) = children(process)
    state = Path(f"/proc/{second}/stat")
    process.kill()
    wait_until(lambda: not state.exists() or ") Z " in state.read_text(), what="its end")


def test_a_jq_that_is_killed_again_and_again_parks_nothing(route_to, opensearch):
    route = route_to(opensearch)
    process = route.start(mapping__jq="until(false; .)")
    process.wait_for_log("subscribed")
    (first,) = children(process)
    os.kill(first, signal.SIGKILL)
    route.publish(numbered(1))

    def busy() -> list[int]:
        """Those that have used 0.7 s of CPU, and so are past compiling."""
        return [pid for pid in children(process) if pid != first
                and int(Path(f"/proc/{pid}/stat").read_text().split()[13]) > 70]

    wait_until(busy)
    os.kill(busy()[0], signal.SIGKILL)
    assert process.wait(10) == 1
    assert "was killed" in process.stderr
    route.await_depth(1)
    assert route.broker.depth(route.dead) == 0


def test_a_reload_reads_both_files_again(route_to, opensearch, tmp_path):
    route, program, data = route_to(opensearch), tmp_path / "a.jq", tmp_path / "a.json"
    program.write_text(".stock = $data")
    data.write_text("1")
    process = route.start(mapping__jq_file=program, mapping__jq_data=data)
    process.wait_for_log("subscribed")
    steps = [(data, "2", "reloaded", 2), (program, ".stock = $data * 3", "reloaded", 6),
             (program, "(", "cannot reload", 6)]
    for id, (path, text, answer, stock) in enumerate(steps):
        path.write_text(text)
        before = len(process.logs(answer))
        process.signal(signal.SIGHUP)
        wait_until(lambda: len(process.logs(answer)) > before, what=answer)
        route.publish([{"id": id}])
        wait_until(lambda: str(id) in route.documents())
        assert route.documents()[str(id)]["stock"] == stock
    assert len(children(process)) == 1
    assert "line 1" in route.command("check", "--offline", mapping__jq_file=program,
                                     expect=2).stderr
    assert route.stop(process) == []


def test_queues_share_a_program_unless_they_have_their_own(bulkhop, broker, opensearch, tmp_path):
    queues, index = [broker.declare_queue("classic") for _ in range(3)], opensearch.create_index()
    (tmp_path / "a.conf").write_text(f"""
        mapping = {{ index = "{index}"; jq = ".stock = 1"; }};
        queues = ( {{ name = "{queues[0]}"; }}, {{ name = "{queues[1]}"; }},
                   {{ name = "{queues[2]}"; mapping = {{ jq = ".stock = 2"; }}; }} );""")
    for id, queue in enumerate(queues):
        broker.publish(queue, [{"id": id}])
    process = bulkhop.start("run", "-c", tmp_path / "a.conf",
                            settings={"broker.url": broker.url, "sink.url": opensearch.url})
    wait_until(lambda: opensearch.count(index) == 3)
    assert [opensearch.documents(index)[id]["stock"] for id in "012"] == [1, 1, 2]
    assert len(children(process)) == 2


def test_it_gives_the_ids_to_fetch(route_to, opensearch, http_proxy):
    route = route_to(opensearch)
    api = http_proxy(opensearch, lambda request: Reply(200, {"name": request.path}))
    route.publish([{"changed": "a,b"}, {"changed": "c"}])
    assert route.run(mapping__jq='{id: .changed | split(",")[]}',
                     mapping__fetch=api.url + "/things/{/id}",
                     mapping__set='({ field = "id"; value = "{/id}"; })') == []
    assert route.documents() == {id: {"name": f"/things/{id}", "id": id} for id in "abc"}


def test_a_source_goes_through_it_and_a_copy_does_not(open_shop, opensearch):
    shop = open_shop(opensearch, 3)
    shop.settings["mapping.jq"] = ".stock += 100"
    expected = {id: {**row, "stock": row["stock"] + 100} for id, row in shop.rows.items()}
    audit, rows = Audit(shop), list(shop.rows.values())
    assert found(audit.run_on(rows, "--no-live", expect=1)) == {"changed": {"0", "1", "2"}}
    shop.reindex("run", "--no-live", "--from", shop.export())
    assert shop.documents() == expected
    shop.reindex("run", "--no-live", "--from", f"index:{shop.index}")
    assert shop.documents() == expected
    assert audit.run_on(rows, "--no-live")["same"] == 3


@pytest.mark.soak(but=["100000"])
@pytest.mark.parametrize("count", [100_000, 1_000_000])
@pytest.mark.plain
def test_memory_is_flat(bulkhop, tmp_path, count, record_property):
    """Most of these fail. libjq loses memory at each ltrimstr of what is no string."""
    bodies = [{"id": 1, "inner": f'{{"n":{2**63},"f":1.5}}'}, {"id": 1, "inner": '{"a":[{"b":'},
              {"id": 1, "inner": 1}, {"id": 1, "inner": f'{{"n":{2**63},"more":1}}'}]
    block = "".join(json.dumps(body) + "\n" for body in bodies) * 250
    program = ('(range(20) | ltrimstr("a") | empty), (.inner |= fromjson'
               "| if .inner.more then .inner.n += 1 else . end)")
    os.mkfifo(tmp_path / "pipe")
    process = bulkhop.start("preview", "--index", "a", tmp_path / "pipe",
                            settings={"mapping.jq": program})
    peaks = []
    with open(tmp_path / "pipe", "w") as pipe:
        for _ in range(count // 1000):
            pipe.write(block)
            pages = sum(resident_pages(pid) for pid in (process.pid, *children(process)))
            peaks.append(pages * os.sysconf("SC_PAGESIZE"))
    assert process.wait(300) == 0
    assert process.stdout.count('"reason":"jq"') == count * 3 // 4
    record_property("peak_mib", max(peaks) // MIB)
    assert max(peaks) <= peaks[2] + 20 * MIB
