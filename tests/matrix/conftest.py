"""Clusters and other releases, with the fixtures of the end-to-end tests.

Each file needs particular servers, which scripts/test-matrix.sh provides.
"""

from collections.abc import Callable
from typing import Any

import pytest

from cluster import Cluster
from stage import Stage
from support.broker import Broker
from support.engines import Engine
from support.servers import Servers

pytest_plugins = ["e2e.conftest"]


@pytest.fixture
def cluster(cleanup: Any, servers: Servers, broker: Broker) -> Cluster:
    cluster = Cluster(servers, broker)
    cleanup.servers.callback(cluster.heal)
    return cluster


@pytest.fixture
def set_stage(
    cleanup: Any, cluster: Cluster, open_shop: Callable[..., Any], http_proxy: Callable[..., Any]
) -> Callable[..., Stage]:
    """set_stage(engine, settings=None)"""

    def make(engine: Engine, settings: dict[str, Any] | None = None) -> Stage:
        stage = Stage(cluster, open_shop(engine, 1), http_proxy, settings or {})
        cleanup.proxies.callback(stage.close)
        return stage

    return make
