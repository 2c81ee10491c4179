"""The way to a server: its name, and a proxy that the environment names."""

import signal
import socket
import subprocess
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from support.admin import QUICK, Admin
from support.route import numbered
from support.waiting import wait_until

NAMED = "http://engine.test"


@pytest.fixture
def dns(bulkhop, tmp_path):
    """The file that says at which local port NAMED is. It starts empty, so lookups hang."""
    source, library = Path(__file__).with_name("support") / "resolver.c", tmp_path / "resolver.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    (tmp_path / "port").touch()
    bulkhop.env |= {"LD_PRELOAD": str(library), "RESOLVER_FILE": str(tmp_path / "port")}
    return tmp_path / "port"


@pytest.mark.plain
def test_a_lookup_that_hangs_is_an_outage(route_to, opensearch, http_proxy, dns):
    route = route_to(opensearch)
    route.publish(numbered(3))
    admin = Admin(route.start(**QUICK, sink__url=NAMED, sink__timeout="300ms"))
    assert "Resolving timed out" in admin.process.wait_for_log(level="warn")["error"]
    assert admin.get("/healthz").status_code == 200
    dns.write_text(str(http_proxy(opensearch).port))
    route.await_documents(numbered(3))
    assert route.stop(admin.process) == []


@pytest.mark.plain
def test_a_signal_ends_a_reload_that_waits_for_the_broker(route_to, opensearch, dns):
    admin = Admin(route_to(opensearch).start(**QUICK, broker__url="amqp://engine.test",
                                             shutdown__timeout="1s"))

    def is_looking_up():
        descriptors = Path(f"/proc/{admin.process.pid}/fd").iterdir()
        with suppress(FileNotFoundError):
            return any(descriptor.readlink() == dns for descriptor in descriptors)

    def has_stopped_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", admin.port)) != 0

    wait_until(is_looking_up)
    admin.process.signal(signal.SIGHUP)
    wait_until(has_stopped_listening)
    assert admin.process.stop(20) == 0
    assert admin.process.logs("stopped without closing")


@pytest.mark.plain
@pytest.mark.soak
def test_a_busy_connection_follows_its_name(route_to, opensearch, http_proxy, dns):
    route, old, new = route_to(opensearch), http_proxy(opensearch), http_proxy(opensearch)
    dns.write_text(str(old.port))
    process = route.start(sink__url=NAMED)
    numbers = count()

    def keep_busy_until_written(proxy):
        wait_until(lambda: route.publish([{"id": next(numbers)}]) or proxy.writes, 150, "a write")

    keep_busy_until_written(old)
    dns.write_text(str(new.port))
    keep_busy_until_written(new)
    route.await_documents(numbered(next(numbers)))
    assert route.stop(process) == []


def test_check_shows_the_proxy_that_requests_take(bulkhop, route, http_proxy):
    proxy = http_proxy(route.engine)
    proxy.hook = lambda request: proxy.forward(
        replace(request, path=request.path.removeprefix(route.engine.url)))
    server = f"127.0.0.1:{proxy.port}"

    bulkhop.env["HTTP_PROXY"] = server
    assert "proxy " not in route.command("check").stdout and not proxy.requests

    bulkhop.env["http_proxy"] = f"http://jane:s3cret@{server}"
    report = route.command("check", mapping__fetch=route.engine.url + "/{/id}").stdout
    assert f"ok   requests to the engine go through the proxy {server}, from http_proxy\n" in report
    assert f"ok   fetches go through the proxy {server}, from http_proxy\n" in report
    assert proxy.requests and "s3cret" not in report

    proxy.requests.clear()
    bulkhop.env["no_proxy"] = "127.0.0.1"
    assert "unless no_proxy names the host" in route.command("check").stdout and not proxy.requests
