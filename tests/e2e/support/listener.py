"""What the two proxies share: a loopback port, with a thread for each connection."""

import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress


def shut_down(connection: socket.socket) -> None:
    """Unlike close(), this wakes a thread that is blocked on the socket."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


class Listener:
    """Calls `serve(connection, number)` for each client. Numbers start at 0."""

    def __init__(
        self, serve: Callable[[socket.socket, int], None], tls: ssl.SSLContext | None
    ) -> None:
        self.accepted = 0
        self._serve = serve
        self._tls = tls
        self._open: set[socket.socket] = set()
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Linux frees a port of its own choice when listening stops, but not one asked for.
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(("127.0.0.1", 0))
            self.port: int = probe.getsockname()[1]
            self._socket.bind(("127.0.0.1", self.port))
        self._acceptor: threading.Thread | None = None
        self.accept()

    def accept(self) -> None:
        """Take new connections again, after `refuse`."""
        if not self._acceptor:
            self._socket.listen(128)
            self._acceptor = threading.Thread(target=self._accept_all, daemon=True)
            self._acceptor.start()

    def refuse(self) -> None:
        """New connections get ECONNREFUSED. Those already open carry on."""
        if self._acceptor:
            shut_down(self._socket)
            self._acceptor.join()
            self._acceptor = None

    def cut(self) -> None:
        """Close every open connection."""
        for connection in list(self._open):
            shut_down(connection)

    def close(self) -> None:
        self.refuse()
        self.cut()
        self._socket.close()

    def _accept_all(self) -> None:
        while True:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                return
            number = self.accepted
            self.accepted += 1
            threading.Thread(target=self._run, args=(connection, number), daemon=True).start()

    def _run(self, connection: socket.socket, number: int) -> None:
        try:
            # Clients that hang up or fail the handshake are what the tests are about.
            with suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    connection = self._tls.wrap_socket(connection, server_side=True)
                self._open.add(connection)
                self._serve(connection, number)
        finally:
            self._open.discard(connection)
            connection.close()
