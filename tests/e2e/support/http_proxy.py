"""An HTTP proxy in front of an engine, which records requests and injects faults.

A test sets `proxy.hook` to a function from a Request to a Reply, or to None to forward it:

    def hook(request):
        if not request.is_write:
            return None
        time.sleep(1)                           # delay
        proxy.stall()                           # wait for proxy.release()
        return Reply(429, {"error": "busy"})    # answer by itself
        return DROP                             # close the connection without a word
        reply = proxy.forward(request)          # let the engine apply it, and then
        return reply.cut()                      # ... send only half of the reply
        return Reply(200, edit(reply.json()))   # ... rewrite the reply

The journal's requests are not recorded, and go to `proxy.journal_hook` instead.
"""

import gzip
import http.client
import json
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from .listener import Listener

# These describe one hop, or would make the engine compress a reply that a hook wants to read.
NOT_FORWARDED = {"host", "connection", "expect", "transfer-encoding", "accept-encoding"}
JOURNAL = b"bulkhop-journal"
# What a reply names, and a later request goes on with.
HANDLE = re.compile(rb'(?:"taskUid":|/tasks/|"_?scroll_id":\[?")([\w=-]+)')


@dataclass
class BulkOperation:
    action: str
    meta: dict[str, Any]
    source: bytes | None  # as sent; None for a delete

    @property
    def id(self) -> str | None:
        return self.meta.get("_id")

    def lines(self) -> bytes:
        action = json.dumps({self.action: self.meta}).encode() + b"\n"
        return action if self.source is None else action + self.source + b"\n"


def parse_bulk(body: bytes) -> list[BulkOperation]:
    assert body.endswith(b"\n"), "a _bulk body must end with a newline"
    lines = iter(body.split(b"\n")[:-1])
    operations = []
    for line in lines:
        ((action, meta),) = json.loads(line).items()
        operations.append(BulkOperation(action, meta, None if action == "delete" else next(lines)))
    return operations


@dataclass
class Request:
    method: str
    path: str  # with the query
    headers: Message  # looked up in any case
    raw_body: bytes = field(repr=False)
    connection: int
    concurrency: int = 0  # requests unanswered when this one arrived, itself included
    arrived: float = field(default_factory=time.monotonic)

    @property
    def body(self) -> bytes:
        zipped = self.headers.get("Content-Encoding") == "gzip"
        return gzip.decompress(self.raw_body) if zipped else self.raw_body

    @property
    def is_write(self) -> bool:
        """Whether it adds, changes or deletes documents, on either engine."""
        path = urlsplit(self.path).path
        endings = ("/_bulk", "/documents", "/documents/delete-batch")
        return self.method in ("POST", "PUT") and path.endswith(endings)

    @property
    def is_harmless(self) -> bool:
        """Whether it is the write by which bulkhop tries an index."""
        return b"bulkhop-probe" in self.body

    def operations(self) -> list[BulkOperation]:
        return parse_bulk(self.body)


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any = b""  # bytes as they are, anything else as JSON
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})
    cut_after: int | None = None

    def payload(self) -> bytes:
        return self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()

    def json(self) -> Any:
        return json.loads(self.payload())

    def cut(self) -> "Reply":
        """The same reply, but the connection closes halfway through its body."""
        return replace(self, cut_after=len(self.payload()) // 2)


DROP = Reply(0)
THROTTLED = {"status": 429, "error": {"type": "rejected_execution_exception", "reason": "busy"}}
MAPPING_CONFLICT = {"status": 400, "error": {"type": "mapper_parsing_exception", "reason": "no"}}
Hook = Callable[[Request], Reply | None]


def fail_writes(request: Request) -> Reply | None:
    """A hook."""
    return Reply(503) if request.is_write else None


def is_later_page(request: Request) -> bool:
    """Whether it goes on with a scan of an index, on either engine."""
    return request.method != "DELETE" and bool(re.search("/scroll|offset=[1-9]", request.path))


class HttpProxy(Listener):
    def __init__(
        self, upstream: str, hook: Hook | None = None, tls: ssl.SSLContext | None = None
    ) -> None:
        self.hook = hook
        self.journal_hook: Hook | None = None
        self._journal_handles: set[bytes] = set()
        self.requests: list[Request] = []
        self._upstream = urlsplit(upstream).netloc
        self._released = threading.Event()
        self._lock = threading.Lock()
        self.unanswered = 0
        self._closed = False
        super().__init__(self._serve_client, tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.is_write]

    @property
    def changes(self) -> list[Request]:
        """The writes, but for the harmless ones."""
        return [request for request in self.writes if not request.is_harmless]

    def forward(self, request: Request) -> Reply:
        """The engine's reply, or DROP if the engine is down."""
        if self._closed:  # a stalled write must not recreate an index after the test
            return DROP
        headers = {k: v for k, v in request.headers.items() if k.lower() not in NOT_FORWARDED}
        try:
            # A new connection each time: Meilisearch can hang on one that has seen an error.
            with closing(http.client.HTTPConnection(self._upstream, timeout=120)) as engine:
                engine.request(request.method, request.path, request.raw_body or None, headers)
                response = engine.getresponse()
                kind = response.getheader("Content-Type", "application/json")
                return Reply(response.status, response.read(), {"Content-Type": kind})
        except (OSError, http.client.HTTPException):
            return DROP

    def forward_except(self, request: Request, fails: Callable[[BulkOperation], Any]) -> Reply:
        """Forward part of a _bulk. `fails` returns an item's status and error, or None to send."""
        operations = request.operations()
        failures = [fails(operation) for operation in operations]
        body = b"".join(op.lines() for op, failure in zip(operations, failures) if not failure)
        headers = Message()
        headers["Content-Type"] = "application/x-ndjson"
        reply = Reply(200, {"items": []})
        if body:
            reply = self.forward(replace(request, headers=headers, raw_body=body))
        if reply.status != 200:
            return reply
        answered = iter(reply.json()["items"])
        return Reply(200, {"errors": True, "items": [
            {operation.action: {"_id": operation.id, **failure}} if failure else next(answered)
            for operation, failure in zip(operations, failures)
        ]})

    def stall(self) -> None:
        """For hooks: block until `release`, and never again after it."""
        self._released.wait()

    def stall_writes(self, request: Request) -> None:
        """A hook."""
        if request.is_write:
            self.stall()

    def release(self) -> None:
        self._released.set()

    def close(self) -> None:
        self._closed = True
        super().close()
        self.release()

    def _is_for_journal(self, request: Request) -> bool:
        start = request.path.encode() + b" " + request.body[:500]
        return JOURNAL in start or not self._journal_handles.isdisjoint(HANDLE.findall(start))

    def _answer_for_journal(self, request: Request) -> Reply:
        hook = self.journal_hook
        reply = (hook and hook(request)) or self.forward(request)
        self._journal_handles.update(HANDLE.findall(reply.payload()[:1000]))
        return reply

    def answer(self, request: Request) -> Reply:
        if self._is_for_journal(request):
            return self._answer_for_journal(request)
        with self._lock:
            self.unanswered += 1
            request.concurrency = self.unanswered
            self.requests.append(request)
        try:
            hook = self.hook
            return (hook and hook(request)) or self.forward(request)
        finally:
            with self._lock:
                self.unanswered -= 1

    def _serve_client(self, connection: socket.socket, number: int) -> None:
        _Handler(connection, self, number)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, connection: socket.socket, proxy: HttpProxy, number: int) -> None:
        self._proxy = proxy
        self._number = number
        super().__init__(connection, ("127.0.0.1", 0), None)

    def do_GET(self) -> None:
        assert "Transfer-Encoding" not in self.headers, "the proxy needs a Content-Length"
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError("the client left in the middle of its request")
        request = Request(self.command, self.path, self.headers, body, self._number)
        self._send(self._proxy.answer(request))

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _send(self, reply: Reply) -> None:
        if reply is DROP or reply.cut_after is not None:
            self.close_connection = True
        if reply is DROP:
            return
        payload = reply.payload()
        self.send_response_only(reply.status)
        for name, value in {"Content-Length": str(len(payload)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(payload[:reply.cut_after])
