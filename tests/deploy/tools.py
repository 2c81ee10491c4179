"""Running the programs that the checks rely on."""

import shlex
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests


def attempt(*command: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=600,
                          **{"input": "", **options})


def run(*command: str | Path, **options: Any) -> str:
    """The standard output of a command that must succeed."""
    __tracebackhide__ = True
    result = attempt(*command, **options)
    assert result.returncode == 0, (
        f"{shlex.join(map(str, command))}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}")
    return result.stdout


@contextmanager
def daemon(*command: str | Path) -> Iterator[None]:
    """pytest shows its output if the test fails."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def has_ipv6() -> bool:
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def get(url: str, **parameters: str) -> requests.Response | None:
    """True only for a good status, and None while nothing listens."""
    with requests.Session() as session:
        session.trust_env = False  # loopback needs no http_proxy
        try:
            return session.get(url, params=parameters, timeout=10)
        except requests.ConnectionError:
            return None
