"""The deployment checks use the fixtures of the end-to-end tests. Run `make test-deploy`."""

from collections.abc import Iterator

import pytest

from api_server import Cluster, start_cluster

pytest_plugins = ["e2e.conftest"]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with start_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started
