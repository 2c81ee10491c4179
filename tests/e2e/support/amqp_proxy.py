"""A TCP proxy in front of the broker, which breaks links and records what the client says."""

import select
import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import pika.frame

from .listener import Listener

PROTOCOL_HEADER_SIZE = 8
FRAME_HEADER = struct.Struct(">BHI")  # type, channel, payload size
READ_SIZE = 1 << 18  # more than a TLS record, so TLS holds nothing back from select()


@dataclass
class Method:
    name: str  # such as "basic.ack"
    fields: dict[str, Any]  # as pika names them: delivery_tag, multiple, requeue, prefetch_count
    connection: int
    channel: int


class _MethodReader:
    """Finds the method frames in a client's bytes, however those are split."""

    def __init__(self, connection: int) -> None:
        self._connection = connection
        self._buffer = bytearray()
        self._start = PROTOCOL_HEADER_SIZE

    def feed(self, data: bytes) -> Iterator[Method]:
        self._buffer += data
        while len(self._buffer) >= self._start + FRAME_HEADER.size:
            kind, channel, size = FRAME_HEADER.unpack_from(self._buffer, self._start)
            end = self._start + FRAME_HEADER.size + size + 1
            if len(self._buffer) < end:
                return
            if kind == pika.spec.FRAME_METHOD:
                method = pika.frame.decode_frame(bytes(self._buffer[self._start:end]))[1].method
                yield Method(method.NAME.lower(), vars(method), self._connection, channel)
            del self._buffer[:end]
            self._start = 0


@dataclass
class _Link:
    number: int
    client: socket.socket
    broker: socket.socket
    to_client: bool = True
    to_broker: bool = True


class AmqpProxy(Listener):
    def __init__(self, upstream: str, tls: ssl.SSLContext | None = None) -> None:
        self._upstream = urlsplit(upstream)
        self._methods: list[Method] = []
        self._links: list[_Link] = []
        self._held: list[socket.socket] = []
        super().__init__(self._serve_client, tls)
        # rabbitmq-c 0.11 matches a certificate against names only, not addresses.
        scheme, host = ("amqps", "localhost") if tls else ("amqp", "127.0.0.1")
        credentials = f"{self._upstream.username}:{self._upstream.password}"
        self.url = f"{scheme}://{credentials}@{host}:{self.port}"

    def methods(self, *names: str) -> list[Method]:
        """What clients have sent, in order: all of it, or the methods of those names."""
        return [method for method in self._methods if not names or method.name in names]

    def silence(
        self, to_client: bool = True, to_broker: bool = True, connection: int | None = None
    ) -> None:
        """On the open connections, or one, discard all that travels that way, a close included.

        So when the client gives up, the broker still holds its unacked messages, until `cut`
        or its own heartbeat time-out. New connections work.
        """
        for link in list(self._links):
            if connection in (None, link.number):
                link.to_client &= not to_client
                link.to_broker &= not to_broker

    def cut(self) -> None:
        """Close every connection, silenced or not, on both sides."""
        for link in list(self._links):
            link.to_client = link.to_broker = True
        super().cut()
        while self._held:
            self._held.pop().close()

    def _serve_client(self, client: socket.socket, number: int) -> None:
        with socket.create_connection((self._upstream.hostname, self._upstream.port)) as broker:
            broker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = _Link(number, client, broker)
            self._links.append(link)
            with suppress(OSError):
                self._relay(link, _MethodReader(number))
            self._links.remove(link)
            self._hold_silenced(link)

    def _relay(self, link: _Link, reader: _MethodReader) -> None:
        while True:
            for source in select.select([link.client, link.broker], [], [])[0]:
                data = source.recv(READ_SIZE)
                if not data:
                    return
                if source is link.client:
                    self._methods.extend(reader.feed(data))
                    if link.to_broker:
                        link.broker.sendall(data)
                elif link.to_client:
                    link.client.sendall(data)

    def _hold_silenced(self, link: _Link) -> None:
        """A duplicate of its descriptor keeps a side from seeing the close."""
        for side, hears in ((link.client, link.to_client), (link.broker, link.to_broker)):
            if not hears:
                self._held.append(socket.fromfd(side.fileno(), side.family, side.type))
