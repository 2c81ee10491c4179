"""Standard streams that are closed, or whose other end has stopped or gone."""

import fcntl
import json
import os
import signal
import time

import pytest

from support.broker import Message
from support.route import ids, numbered
from support.trial import by_id
from support.waiting import wait_until


@pytest.fixture
def pipe(tmp_path):
    """A named pipe that holds one page, and the test's own end of it."""
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "pipe", "rb", 0, opener=lambda *to: os.open(to[0], os.O_NONBLOCK)) as end:
        fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 4096)
        os.set_blocking(end.fileno(), True)
        yield end


def park(route, count):
    route.broker.declare_queue("classic", name=route.dead)
    route.broker.publish(route.dead, [{"id": id, "text": "x" * 200} for id in range(count)])


@pytest.mark.threads
def test_a_log_that_nobody_reads_stops_neither_indexing_nor_a_signal(bulkhop, route, pipe):
    bulkhop.redirect = f"2>{pipe.name}"
    route.publish(numbered(60))
    process = route.start(batch__max_messages=1)
    wait_until(lambda: route.documents() == by_id(numbered(60)), what="the documents")
    assert process.stop(15) == 0
    assert 0 < pipe.read().count(b"batch stored") < 60


def test_a_second_signal_does_not_wait_for_the_loop(route, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("key")
    process = route.start(sink__api_key_file=secret)
    process.wait_for_log("subscribed")
    secret.unlink()
    os.mkfifo(secret)
    process.signal(signal.SIGHUP)

    def open_for_writing():
        try:
            return os.open(secret, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None

    with open(wait_until(open_for_writing, what="the reload"), "wb"):
        wait_until(lambda: process.signal(signal.SIGTERM) or process.status, 10, "the end")


def test_a_closed_output_is_not_taken_for_a_socket(bulkhop, route):
    park(route, 100)
    bulkhop.redirect = ">&-"
    process = route.command("dead", "list", expect=1)
    assert process.stderr == "bulkhop: cannot write to standard output: Bad file descriptor\n"
    assert ids(route.broker.drain(route.dead)) == list(range(100))


def test_a_closed_input_is_neither_a_socket_nor_empty(bulkhop, route):
    bulkhop.redirect = "<&-"
    assert "standard input: cannot read it" in route.command("publish", expect=1).stderr


def test_preview_ends_when_its_reader_has_gone(bulkhop, pipe):
    """Were it to run on, it would reach the last line, and complain of that."""
    bulkhop.redirect = f">{pipe.name}"
    process = bulkhop.start("preview", "--index", "a", "--envelope",
                            stdin='{"body":{"id":1}}\n' * 5000 + "{}\n")
    wait_until(lambda: pipe.read(1))
    pipe.close()
    assert process.wait() == 1
    assert process.stderr == "bulkhop: cannot write to standard output\n"


def test_dead_list_ends_when_its_reader_has_gone(bulkhop, route_to, opensearch, pipe):
    route = route_to(opensearch)
    park(route, 100)
    bulkhop.redirect = f">{pipe.name}"
    process = route.launch("dead", "list")
    wait_until(lambda: pipe.read(1))
    pipe.close()
    assert process.wait() == 1 and "Broken pipe" in process.stderr
    assert ids(route.broker.drain(route.dead)) == list(range(100))


@pytest.mark.soak(but=["0"])
@pytest.mark.parametrize("pause", [0, 6])
def test_dead_list_holds_nothing_while_a_pager_waits(bulkhop, route_to, opensearch, pipe, pause):
    route = route_to(opensearch)
    park(route, 1000)
    bulkhop.redirect = f">{pipe.name}"
    process = route.launch("dead", "list", "--json", broker__heartbeat="1s")
    first = wait_until(lambda: pipe.read(1))
    wait_until(lambda: route.broker.depth(route.dead) == 1000, what="the messages to be back")
    time.sleep(pause)
    lines = (first + pipe.read()).splitlines()
    assert [json.loads(json.loads(line)["body"])["id"] for line in lines] == list(range(1000))
    assert process.wait() == 0


def test_a_signal_ends_the_wait_for_a_named_pipe(route_to, opensearch, tmp_path):
    """The source is opened after its command has ended, and nobody ever writes to it."""
    route, source, began = route_to(opensearch), tmp_path / "source", tmp_path / "began"
    os.mkfifo(source)
    process = route.launch("verify", "--no-live", "--from", source, "--", "touch", began)
    wait_until(began.exists)
    time.sleep(0.3)
    assert process.stop(10) == 1 and "stopped by a signal" in process.stderr


def test_no_output_has_a_control_that_a_terminal_obeys(bulkhop, route):
    document = {"id": "a\x9b2J", "stock": "many"}
    route.publish([Message(json.dumps(document, ensure_ascii=False).encode())])
    run = route.drain()
    assert run.logs("message parked", id=document["id"])
    listed = route.command("dead", "list", "--json")
    assert json.loads(listed.stdout)["id"] == document["id"]
    previewed = bulkhop.run("preview", "--index", "a", stdin=json.dumps(document))
    refused = bulkhop.run("preview", "--set", "a\x9b\x1b=1", expect=2)
    for text in (run.stderr, listed.stdout, previewed.stdout, refused.stderr):
        assert "\x9b" not in text and "\x1b" not in text
