"""RabbitMQ through pika, a client that shares no code with bulkhop."""

import json
import socket
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import pika
from pika.adapters.blocking_connection import BlockingChannel

from .certificates import Certificates
from .rights import Rights
from .servers import servers_script

DEFAULT_MEMORY_WATERMARK = "0.6"


@dataclass
class Message:
    """A body of bytes or str is sent as it is, and any other as JSON."""

    body: Any
    headers: dict[str, Any] = field(default_factory=dict)
    properties: dict[str, Any] = field(default_factory=dict)  # named as in pika.BasicProperties
    routing_key: str | None = None
    redelivered: bool = False

    def json(self) -> Any:
        return json.loads(self.payload())

    def payload(self) -> bytes:
        if isinstance(self.body, bytes):
            return self.body
        return (self.body if isinstance(self.body, str) else json.dumps(self.body)).encode()


class Broker:
    """Each call has its own channel, and may come from any thread.

    Connecting costs more than most calls, so `reuse` keeps connections until `clean_up`. Without
    it, each call has its own connection, which a restart or an alarm of the broker cannot spoil.
    """

    def __init__(self, url: str, unique_name: Callable[[], str], reuse: bool = False) -> None:
        self.url = url
        self._unique_name = unique_name
        self._reuse = reuse
        self._idle: list[pika.BlockingConnection] = []
        self._queues: set[str] = set()
        self._exchanges: set[str] = set()
        self._users: set[str] = set()

    @contextmanager
    def channel(self) -> Iterator[BlockingChannel]:
        connection = self._connection()
        try:
            with connection.channel() as channel:
                yield channel
        finally:
            if connection.is_open and self._reuse:
                self._idle.append(connection)
            elif connection.is_open:
                connection.close()

    def queue_name(self, name: str | None = None) -> str:
        """A name, not declared. The queue and its `.dead` queue are deleted after the test."""
        name = name or self._unique_name()
        self._queues |= {name, f"{name}.dead"}
        return name

    def exchange_name(self, name: str | None = None) -> str:
        """A name, not declared. The exchange is deleted after the test."""
        name = name or self._unique_name()
        self._exchanges.add(name)
        return name

    def declare_queue(
        self, kind: str = "quorum", arguments: dict[str, Any] | None = None, name: str | None = None
    ) -> str:
        name = self.queue_name(name)
        arguments = {"x-queue-type": kind, **(arguments or {})}
        with self.channel() as channel:
            channel.queue_declare(name, durable=True, arguments=arguments)
        return name

    def declare_exchange(self, kind: str = "topic") -> str:
        name = self.exchange_name()
        with self.channel() as channel:
            channel.exchange_declare(name, kind, durable=True)
        return name

    def replace_exchange(self, name: str, kind: str = "topic") -> None:
        """Deletes it, with its bindings, and declares it again."""
        with self.channel() as channel:
            channel.exchange_delete(name)
            channel.exchange_declare(name, kind, durable=True)

    def bind(self, queue: str, exchange: str, routing_key: str) -> None:
        with self.channel() as channel:
            channel.queue_bind(queue, exchange, routing_key)

    def publish(
        self,
        routing_key: str,
        messages: Iterable[Any],
        exchange: str = "",
        headers: dict[str, Any] | None = None,
        **properties: Any,
    ) -> None:
        """Send bodies or Messages, persistent and in order; return once the broker has them all.

        Without an exchange, the routing key is the queue. A Message's own fields win.
        """
        with self.channel() as channel:
            publisher = _Publisher(channel)
            for item in messages:
                message = item if isinstance(item, Message) else Message(item)
                merged = pika.BasicProperties(
                    headers={**(headers or {}), **message.headers} or None,
                    **{"delivery_mode": 2, **properties, **message.properties},
                )
                key = routing_key if message.routing_key is None else message.routing_key
                publisher.send(exchange, key, message.payload(), merged)
            publisher.await_confirms()

    def exists(self, queue: str) -> bool:
        return self._inspect(queue) is not None

    def is_exclusive(self, queue: str) -> bool:
        """Whether it exists, and belongs to another connection."""
        try:
            self._inspect(queue)
        except pika.exceptions.ChannelClosedByBroker as error:
            assert error.reply_code == 405
            return True
        return False

    def exchange_exists(self, exchange: str) -> bool:
        with self.channel() as channel:
            try:
                return bool(channel.exchange_declare(exchange, passive=True))
            except pika.exceptions.ChannelClosedByBroker as error:
                assert error.reply_code == 404
                return False

    def depth(self, queue: str) -> int:
        """Ready messages only. A missing queue has none: `.dead` may not be declared yet."""
        found = self._inspect(queue)
        return found.message_count if found else 0

    def consumers(self, queue: str) -> int:
        """A quorum queue does not count its standbys; a classic queue does."""
        found = self._inspect(queue)
        return found.consumer_count if found else 0

    def ready_and_unacked(self, queue: str) -> tuple[int, int]:
        """Takes about a second, and lags a quorum queue by up to five: poll it."""
        columns = ("name", "messages_ready", "messages_unacknowledged")
        rows = json.loads(self.rabbitmqctl("list_queues", "--formatter=json", *columns))
        (row,) = (row for row in rows if row["name"] == queue)
        return row["messages_ready"] or 0, row["messages_unacknowledged"] or 0

    def drain(self, queue: str) -> list[Message]:
        messages = []
        with self.channel() as channel:
            while (delivery := channel.basic_get(queue, auto_ack=True))[0]:
                method, properties, body = delivery
                given = {key: value for key, value in vars(properties).items() if value is not None}
                headers = given.pop("headers", {})
                messages.append(
                    Message(body, headers, given, method.routing_key, method.redelivered)
                )
        return messages

    def delete_queue(self, queue: str) -> None:
        with self.channel() as channel:
            channel.queue_delete(queue)

    def rabbitmqctl(self, *arguments: str) -> str:
        return servers_script("rabbitmqctl", *arguments)

    def add_user(self, rights: Rights, name: str | None = None) -> str:
        """Its password is "password". It is deleted after the test."""
        name = name or f"tester-{uuid.uuid4().hex}"
        self._users.add(name)
        patterns = ", ".join(
            f'<<"{Rights.pattern(names)}">>'
            for names in (rights.configure, rights.write, rights.read)
        )
        # One call, since each takes a second.
        self.rabbitmqctl("eval", f"""
            Users = rabbit_auth_backend_internal,
            ok = Users:add_user(<<"{name}">>, <<"password">>, <<"tests">>),
            ok = Users:set_permissions(<<"{name}">>, <<"/">>, {patterns}, <<"tests">>).""")
        return name

    @contextmanager
    def certificates_only(self, certificates: Certificates) -> Iterator[str]:
        """Offers only SASL EXTERNAL, and yields the URL of a TLS port.

        Nobody can log in by password meanwhile, so the test must be `exclusive`.
        """
        host = urlsplit(self.url).hostname
        with socket.create_server((host, 0)) as probe:
            port = probe.getsockname()[1]
        address = f'{{"{host}", {port}}}'
        self.rabbitmqctl("eval", f"""
            {{ok, Plugins}} = application:get_env(rabbit, plugins_dir),
            [Code] = filelib:wildcard(Plugins ++ "/rabbitmq_auth_mechanism_ssl-*/ebin"),
            true = code:add_patha(Code),
            {{ok, _}} = application:ensure_all_started(ssl),
            Tls = [{{cacertfile, "{certificates.ca.cert}"}},
                   {{certfile, "{certificates.server.cert}"}},
                   {{keyfile, "{certificates.server.key}"}},
                   {{verify, verify_peer}}, {{fail_if_no_peer_cert, false}}],
            ok = rabbit_networking:start_ssl_listener({address}, Tls, 1),
            ok = rabbit_registry:register(
                auth_mechanism, <<"EXTERNAL">>, rabbit_auth_mechanism_ssl),
            persistent_term:put(usual_settings, application:get_all_env(rabbit)),
            ok = application:set_env(rabbit, ssl_options, Tls),
            ok = application:set_env(rabbit, auth_mechanisms, ['EXTERNAL']).""")
        try:
            yield f"amqps://localhost:{port}"
        finally:
            self.rabbitmqctl("eval", f"""
                Usual = persistent_term:get(usual_settings),
                [ok = application:set_env(rabbit, Key, proplists:get_value(Key, Usual))
                 || Key <- [ssl_options, auth_mechanisms]],
                ok = rabbit_registry:unregister(auth_mechanism, <<"EXTERNAL">>),
                ok = rabbit_networking:stop_tcp_listener({address}).""")

    @contextmanager
    def memory_alarm(self) -> Iterator[None]:
        """Blocks every publisher on the broker, so the test must be `exclusive`."""
        self.rabbitmqctl("set_vm_memory_high_watermark", "0")
        try:
            yield
        finally:
            self.rabbitmqctl("set_vm_memory_high_watermark", DEFAULT_MEMORY_WATERMARK)

    def clean_up(self) -> None:
        with self.channel() as channel:
            for queue in self._queues:
                channel.queue_delete(queue)
            for exchange in self._exchanges:
                channel.exchange_delete(exchange)
        while self._idle:
            self._idle.pop().close()
        for user in self._users:
            self.rabbitmqctl("delete_user", user)

    def _connection(self) -> pika.BlockingConnection:
        with suppress(IndexError):
            return self._idle.pop()
        parameters = pika.URLParameters(self.url)
        parameters.heartbeat = 0  # pika sends none while a test is busy elsewhere
        parameters.blocked_connection_timeout = 60
        return pika.BlockingConnection(parameters)

    def _inspect(self, queue: str) -> pika.spec.Queue.DeclareOk | None:
        with self.channel() as channel:
            try:
                return channel.queue_declare(queue, passive=True).method
            except pika.exceptions.ChannelClosedByBroker as error:
                if error.reply_code != 404:
                    raise
                return None


class _Publisher:
    """Confirms in windows. BlockingChannel would wait for an fsync after every message."""

    WINDOW = 2000

    def __init__(self, channel: BlockingChannel) -> None:
        self._blocking = channel
        self._channel = channel._impl
        self._sent = 0
        self._unconfirmed: set[int] = set()
        self._problems: list[str] = []
        self._channel.confirm_delivery(self._on_confirm, callback=lambda frame: None)
        self._channel.add_on_return_callback(lambda *_: self._problems.append("unroutable"))
        self._channel.add_on_close_callback(lambda _, why: self._problems.append(repr(why)))

    def send(self, exchange: str, key: str, body: bytes, properties: pika.BasicProperties) -> None:
        self._channel.basic_publish(exchange, key, body, properties, mandatory=True)
        self._sent += 1
        self._unconfirmed.add(self._sent)
        if len(self._unconfirmed) >= self.WINDOW:
            self.await_confirms()

    def await_confirms(self) -> None:
        while self._unconfirmed and not self._problems:
            self._blocking.connection.process_data_events(time_limit=0.005)
        assert not self._problems, f"publishing failed: {self._problems[0]}"

    def _on_confirm(self, frame: pika.frame.Method) -> None:
        confirm = frame.method
        if isinstance(confirm, pika.spec.Basic.Nack):
            self._problems.append("rejected by the broker")
        if confirm.multiple:
            self._unconfirmed = {tag for tag in self._unconfirmed if tag > confirm.delivery_tag}
        else:
            self._unconfirmed.discard(confirm.delivery_tag)
