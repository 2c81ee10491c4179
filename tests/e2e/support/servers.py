"""The local servers, through scripts/servers.sh."""

import functools
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
# As in the script: "elasticsearch" puts that server in the place of OpenSearch.
SEARCH_SERVER = os.environ.get("SEARCH_SERVER") or "opensearch"


def servers_script(*arguments: str) -> str:
    command = [CHECKOUT / "scripts/servers.sh", *arguments]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, f"servers.sh {' '.join(arguments)} failed:\n{result.stderr}"
    return result.stdout


@functools.cache
def node_urls(server: str) -> list[str]:
    """Ask the script, not the environment: tests must use the servers that it kills and starts."""
    return [line.partition("=")[2] for line in servers_script("env", server).splitlines()]


def server_url(server: str) -> str:
    """Of a cluster, the first node's."""
    return node_urls(server)[0]


class Servers:
    """Disturbs a server such as "rabbitmq" or "opensearch", or a node such as "rabbitmq.2".

    Data survives every action.
    """

    def __init__(self) -> None:
        self._disturbed: set[str] = set()

    def kill(self, *servers: str) -> None:
        # RabbitMQ 4.2 keeps a new quorum queue's name in a write cache. Killed before that is
        # flushed, it loses the queue's confirmed messages, and the queue never answers again.
        flush = "[dets:sync(Table) || Table <- dets:all()]."
        for server in servers:
            if server.startswith("rabbitmq"):
                node = server if "." in server else "rabbitmq.1"
                servers_script("rabbitmqctl", node, "eval", flush)
        self._act("kill", *servers)

    def stop(self, server: str) -> None:
        self._act("stop", server)

    def start(self, server: str) -> None:
        self._act("start", server)

    def restart(self, server: str) -> None:
        self._act("restart", server)

    @contextmanager
    def frozen(self, server: str) -> Iterator[None]:
        pid = int(servers_script("pid", server))
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def restore(self) -> None:
        if self._disturbed:
            servers_script("start", *self._disturbed)
            self._disturbed.clear()

    def _act(self, action: str, *servers: str) -> None:
        self._disturbed.update(servers)
        servers_script(action, *servers)
