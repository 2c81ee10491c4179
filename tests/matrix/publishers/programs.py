"""Databases and Java programs of a test's own. scripts/with-publishers.sh fetches them."""

import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import psycopg2
import pymysql

from support.waiting import wait_until

T = TypeVar("T")
HERE = Path(__file__).parent
HOST = "127.0.0.1"
NOBODY = 65534
# PostgreSQL and MariaDB refuse to run as root.
UNPRIVILEGED: dict[str, Any] = (
    {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
)


class Program:
    """Its output is the test's, which pytest shows on a failure."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process

    def wait_for(self, predicate: Callable[[], T], what: str) -> T:
        def ask() -> T:
            assert self._process.poll() is None, f"it exited before {what}"
            return predicate()

        return wait_until(ask, 60, what)


@contextmanager
def running(command: list[str], stop: int = signal.SIGKILL, **options: Any) -> Iterator[Program]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield Program(process)
        finally:
            process.send_signal(stop)


def java(publisher: str, *arguments: str | Path) -> list[str]:
    folder = f"{os.environ['PUBLISHER_JARS']}/{publisher}"
    options = ["-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8"]
    return ["java", *options, "-cp", f"{folder}/*:{folder}", *map(str, arguments)]


class Database:
    """Each statement is a transaction."""

    def __init__(self, connection: Any, port: int) -> None:
        self._connection = connection
        self.port = port

    def run(self, statement: str, *values: Any) -> list[dict[str, Any]]:
        with self._connection.cursor() as cursor:
            cursor.execute(statement, values or None)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row)) for row in cursor.fetchall()] if names else []


@contextmanager
def _server_home() -> Iterator[tuple[str, int]]:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if UNPRIVILEGED:
            os.chown(folder, NOBODY, NOBODY)
        yield folder, port


def _connect(server: Program, driver: Any, port: int, **login: Any) -> Any:
    def attempt() -> Any:
        try:
            return driver.connect(host=HOST, port=port, **login)
        except driver.OperationalError:
            return None

    return server.wait_for(attempt, "a connection")


@contextmanager
def postgres() -> Iterator[Database]:
    programs = os.environ["POSTGRES_BIN"]
    with _server_home() as (folder, port):
        options = {"cwd": folder, **UNPRIVILEGED}
        subprocess.run(
            [f"{programs}/initdb", "--no-sync", "--auth=trust", "--username=postgres",
             "--encoding=UTF8", "--locale=C", "data"], check=True, **options,
        )
        command = [f"{programs}/postgres", "-D", "data", "-h", HOST, "-p", str(port), "-k", "",
                   "--wal_level=logical", "--fsync=off", "--jit=off"]
        with (
            running(command, signal.SIGQUIT, **options) as server,
            closing(_connect(server, psycopg2, port, user="postgres")) as connection,
        ):
            connection.autocommit = True
            yield Database(connection, port)


@contextmanager
def mariadb(row_image: str) -> Iterator[Database]:
    with _server_home() as (folder, port):
        options = {"cwd": folder, **UNPRIVILEGED}
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        subprocess.run(
            ["mariadb-install-db", *common, "--auth-root-authentication-method=normal",
             "--skip-test-db"], check=True, **options,
        )
        command = [
            "/usr/sbin/mariadbd", *common, f"--bind-address={HOST}", f"--port={port}",
            f"--socket={folder}/socket", f"--pid-file={folder}/pid", "--server-id=1",
            "--log-bin=binlog", "--binlog-format=ROW", f"--binlog-row-image={row_image}",
            "--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0",
            # This Maxwell knows neither the name utf8mb3 nor MariaDB's own events.
            "--old-mode=", "--binlog-annotate-row-events=OFF",
        ]
        with (
            running(command, **options) as server,
            closing(_connect(server, pymysql, port, user="root", autocommit=True)) as connection,
        ):
            yield Database(connection, port)
