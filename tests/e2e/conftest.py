"""Fixtures for the end-to-end tests, which need `scripts/servers.sh start` and a built binary.

Tests share the servers and run in parallel, so they take every queue, exchange and index name
from `broker` or an engine, which also delete them afterwards.
"""

import logging
import os
import re
import shlex
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest
from xdist.scheduler import LoadGroupScheduling

from support.amqp_proxy import AmqpProxy
from support.broker import Broker
from support.certificates import Certificates
from support.draining import Drain
from support.engines import Elasticsearch, Engine, Meilisearch, OpenSearch
from support.http_proxy import HttpProxy
from support.rebuilding import Shop
from support.route import Route
from support.runner import Runner
from support.selection import narrow_markers
from support.servers import CHECKOUT, SEARCH_SERVER, Servers, server_url
from support.trial import QUEUES, Trial

STDERR_SHOWN = 8000
RUNNER = pytest.StashKey[Runner]()

# pika raises what matters; its log would bury bulkhop's in the report of a failure.
logging.getLogger("pika").setLevel(logging.CRITICAL)


class Cleanup:
    """Teardown in a fixed order, whatever the order of a test's arguments.

    A bulkhop still running, or a proxy still forwarding, would recreate what had been deleted,
    and nothing can be deleted from a server that is down.
    """

    def __init__(self, stack: ExitStack) -> None:
        # The last one entered is the first to run.
        self.data = stack.enter_context(ExitStack())
        self.servers = stack.enter_context(ExitStack())
        self.proxies = stack.enter_context(ExitStack())
        self.processes = stack.enter_context(ExitStack())


@pytest.fixture
def cleanup() -> Iterator[Cleanup]:
    with ExitStack() as stack:
        yield Cleanup(stack)


@pytest.fixture
def unique_name(request: pytest.FixtureRequest) -> Callable[[], str]:
    """Makes names that are valid everywhere and tell which test they belong to."""
    test = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower())[:40].strip("-")
    return lambda: f"{test}-{uuid.uuid4().hex[:10]}"


@pytest.fixture
def broker(
    request: pytest.FixtureRequest, cleanup: Cleanup, unique_name: Callable[[], str]
) -> Broker:
    is_undisturbed = not request.node.get_closest_marker("exclusive")
    broker = Broker(server_url("rabbitmq"), unique_name, reuse=is_undisturbed)
    cleanup.data.callback(broker.clean_up)
    return broker


@pytest.fixture
def opensearch(cleanup: Cleanup, unique_name: Callable[[], str]) -> OpenSearch:
    """With SEARCH_SERVER=elasticsearch, this is Elasticsearch, and its `name` says so."""
    kind = Elasticsearch if SEARCH_SERVER == "elasticsearch" else OpenSearch
    engine = kind(server_url(kind.name), unique_name)
    cleanup.data.callback(engine.clean_up)
    return engine


@pytest.fixture
def meilisearch(cleanup: Cleanup, unique_name: Callable[[], str]) -> Meilisearch:
    engine = Meilisearch(server_url("meilisearch"), unique_name)
    cleanup.data.callback(engine.clean_up)
    return engine


@pytest.fixture(params=["opensearch", "meilisearch"])
def engine(request: pytest.FixtureRequest) -> Engine:
    return request.getfixturevalue(request.param)


@pytest.fixture
def bulkhop(request: pytest.FixtureRequest, cleanup: Cleanup, tmp_path: Path) -> Runner:
    """BULKHOP names the binary. For a test marked `plain`, PLAIN_BULKHOP wins if it is set."""
    plain = request.node.get_closest_marker("plain") and os.environ.get("PLAIN_BULKHOP")
    binary = Path(plain or os.environ.get("BULKHOP", CHECKOUT / "build/bulkhop")).absolute()
    assert binary.is_file(), f"{binary} is missing: run make, or set BULKHOP"
    runner = request.node.stash[RUNNER] = Runner(binary, tmp_path)
    cleanup.processes.callback(runner.clean_up)
    return runner


@pytest.fixture
def drain(bulkhop: Runner, broker: Broker) -> Drain:
    return Drain(bulkhop, broker)


@pytest.fixture
def route(bulkhop: Runner, broker: Broker, opensearch: OpenSearch) -> Route:
    """A ready-made classic queue, into OpenSearch. Some files have a `route` of their own."""
    return Route(bulkhop, broker, opensearch)


@pytest.fixture
def route_to(bulkhop: Runner, broker: Broker) -> Callable[..., Trial]:
    """route_to(engine, kind="classic", arguments=None)"""
    return lambda *arguments, **options: Trial(bulkhop, broker, *arguments, **options)


@pytest.fixture
def route_through(route_to: Callable[..., Trial]) -> Callable[..., Trial]:
    """route_through(engine, queue, more=None), with a key of QUEUES and more arguments for it."""

    def make(engine: Engine, queue: str, more: dict[str, int] | None = None) -> Trial:
        kind, arguments = QUEUES[queue]
        route = route_to(engine, kind, {**arguments, **(more or {})})
        if queue.startswith("own"):
            route.settings["queue.type"] = kind
            pairs = "".join(f"{name} = {value}; " for name, value in (more or {}).items())
            route.settings["queue.arguments"] = f"{{ {pairs}}}" if pairs else None
        return route

    return make


@pytest.fixture
def open_shop(
    cleanup: Cleanup, bulkhop: Runner, broker: Broker, tmp_path: Path
) -> Callable[..., Shop]:
    """open_shop(engine, size=200, kind=None, versions=False, concrete=False)"""
    def make(engine: Engine, *arguments: Any, **options: Any) -> Shop:
        shop = Shop(bulkhop, broker, engine, tmp_path, *arguments, **options)
        cleanup.data.callback(shop.clean_up)
        return shop
    return make


@pytest.fixture
def http_proxy(cleanup: Cleanup) -> Callable[..., HttpProxy]:
    """http_proxy(engine, hook=None, tls=None)"""

    def make(engine: Engine, *arguments: Any, **options: Any) -> HttpProxy:
        return cleanup.proxies.enter_context(closing(HttpProxy(engine.url, *arguments, **options)))

    return make


@pytest.fixture
def stalled(http_proxy: Callable[..., HttpProxy], opensearch: OpenSearch) -> HttpProxy:
    """A proxy in front of OpenSearch, at which every write waits for `release`."""
    proxy = http_proxy(opensearch)
    proxy.hook = proxy.stall_writes
    return proxy


@pytest.fixture
def amqp_proxy(cleanup: Cleanup, broker: Broker) -> Callable[..., AmqpProxy]:
    """amqp_proxy(tls=None, dialect=None)"""

    def make(**options: Any) -> AmqpProxy:
        return cleanup.proxies.enter_context(closing(AmqpProxy(broker.url, **options)))

    return make


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Certificates:
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def servers(request: pytest.FixtureRequest, cleanup: Cleanup) -> Servers:
    assert request.node.get_closest_marker("exclusive"), "mark this test `exclusive`"
    servers = Servers()
    cleanup.servers.callback(servers.restore)
    return servers


@pytest.hookimpl(hookwrapper=True)
def pytest_pycollect_makeitem() -> Iterator[None]:
    made = (yield).get_result()
    if isinstance(made, list):
        narrow_markers(made)


def pytest_xdist_make_scheduler(config: pytest.Config, log: Any) -> LoadGroupScheduling:
    """Hands tests out one by one. The default gives a worker dozens, and the others end idle."""
    return LoadGroupScheduling(config, log)


def pytest_itemcollected(item: pytest.Function) -> None:
    """Lets -k "not meilisearch" leave out also the tests whose names do not say so."""
    if "meilisearch" in item.fixturenames:
        item.extra_keyword_matches.add("meilisearch")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("exclusive") and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.fail('an exclusive test cannot run under -n: add -m "not exclusive"', pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Iterator[None]:
    """Show what each bulkhop said when a test fails."""
    report = (yield).get_result()
    if report.failed and report.when == "call" and RUNNER in item.stash:
        for process in item.stash[RUNNER].processes:
            text = f"$ {shlex.join(process.command)}\n{process.stderr[-STDERR_SHOWN:]}"
            report.sections.append((f"stderr of bulkhop (status {process.status})", text))
