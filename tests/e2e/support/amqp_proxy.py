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

from .dialects import Dialect
from .listener import Listener, shut_down

PROTOCOL_HEADER_SIZE = 8
FRAME_HEADER = struct.Struct(">BHI")  # type, channel, payload size
READ_SIZE = 1 << 18  # more than a TLS record, so TLS holds nothing back from select()
TICK = 0.05


@dataclass
class Method:
    name: str  # such as "basic.ack"
    fields: dict[str, Any]  # as pika names them: delivery_tag, multiple, requeue, prefetch_count
    connection: int
    channel: int


class _Splitter:
    """Cuts one direction's bytes into whole frames, however they arrive."""

    def __init__(self, preamble: int = 0) -> None:
        self._buffer = bytearray()
        self._preamble = preamble

    def feed(self, data: bytes) -> Iterator[tuple[int | None, int, bytes]]:
        """Each frame's type, channel and bytes. The protocol header has no type."""
        self._buffer += data
        while len(self._buffer) >= (self._preamble or FRAME_HEADER.size):
            kind, channel, size = FRAME_HEADER.unpack_from(self._buffer)
            end = self._preamble or FRAME_HEADER.size + size + 1
            if len(self._buffer) < end:
                return
            yield None if self._preamble else kind, channel, bytes(self._buffer[:end])
            del self._buffer[:end]
            self._preamble = 0


def _decode(frame: bytes) -> Any:
    return pika.frame.decode_frame(frame)[1]


def _encode(channel: int, method: pika.amqp_object.Method) -> bytes:
    return pika.frame.Method(channel, method).marshal()


@dataclass
class _Link:
    number: int
    client: socket.socket
    broker: socket.socket
    to_client: bool = True
    to_broker: bool = True
    in_content: bool = False  # between the frames of a delivery, if its body takes only one


class AmqpProxy(Listener):
    """Without a dialect, bytes pass as they come. With one, whole frames do."""

    def __init__(
        self, upstream: str, tls: ssl.SSLContext | None = None, dialect: Dialect | None = None
    ) -> None:
        self._dialect = dialect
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

    def strand(self) -> None:
        """The broker sees every connection close, while its client hears nothing more."""
        self.silence()
        for link in list(self._links):
            shut_down(link.broker)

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
                self._relay(link)
            self._links.remove(link)
            if self._dialect:
                self._dialect.on_disconnect(number)
            self._hold_silenced(link)

    def _relay(self, link: _Link) -> None:
        said, heard = _Splitter(PROTOCOL_HEADER_SIZE), _Splitter()
        tick = TICK if self._dialect else None
        while True:
            for source in select.select([link.client, link.broker], [], [], tick)[0]:
                data = source.recv(READ_SIZE)
                if not data:
                    return
                if source is link.client:
                    frames = [self._from_client(link, *frame) for frame in said.feed(data)]
                    if link.to_broker:
                        link.broker.sendall(b"".join(frames) if self._dialect else data)
                elif link.to_client:
                    if self._dialect:
                        data = b"".join(self._from_broker(link, *each) for each in heard.feed(data))
                    link.client.sendall(data)
            if self._dialect and link.to_client and not link.in_content:
                for channel, method in self._dialect.interjections(link.number):
                    link.client.sendall(_encode(channel, method))

    def _from_client(self, link: _Link, kind: int | None, channel: int, frame: bytes) -> bytes:
        place = (link.number, channel)
        if kind == pika.spec.FRAME_METHOD:
            method = _decode(frame).method
            self._methods.append(Method(method.NAME.lower(), dict(vars(method)), *place))
            if self._dialect and (changed := self._dialect.from_client(method, place)):
                return _encode(channel, changed)
        elif kind == pika.spec.FRAME_HEADER and self._dialect:
            self._dialect.on_properties(_decode(frame).properties, place)
        return frame

    def _from_broker(self, link: _Link, kind: int | None, channel: int, frame: bytes) -> bytes:
        link.in_content = kind == pika.spec.FRAME_HEADER
        if kind == pika.spec.FRAME_METHOD and self._dialect:
            method = _decode(frame).method
            link.in_content = pika.spec.has_content(method.INDEX)
            if changed := self._dialect.from_broker(method, (link.number, channel)):
                return _encode(0 if changed.NAME.startswith("Connection.") else channel, changed)
        return frame

    def _hold_silenced(self, link: _Link) -> None:
        """A duplicate of its descriptor keeps a side from seeing the close."""
        for side, hears in ((link.client, link.to_client), (link.broker, link.to_broker)):
            if not hears:
                self._held.append(socket.fromfd(side.fileno(), side.family, side.type))
