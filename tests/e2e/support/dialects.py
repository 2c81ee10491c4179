"""Makes the local broker, behind an AmqpProxy, speak as other products and versions do."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from pika.amqp_object import Method
from pika.spec import Basic, BasicProperties, Channel, Connection, Exchange, Queue

from .rights import Rights

Place = tuple[int, int]  # connection, channel


@dataclass
class Delivery:
    consumer: str
    at: float = field(default_factory=time.monotonic)


class Dialect:
    """Watches both directions, and changes only the broker's name for itself, if given one.

    `from_client` and `from_broker` return a method to send instead, or None to pass it on.
    """

    def __init__(self, product: str | None = None, version: str | None = None) -> None:
        self.closes: list[str] = []  # the broker's reasons for closing a channel
        self.published: list[tuple[str, BasicProperties]] = []  # with the routing key
        self.held: dict[Place, dict[int, Delivery]] = {}
        self._identity = {"product": product, "version": version} if product else {}
        self._routing_keys: dict[Place, str] = {}

    def unacked(self) -> int:
        return sum(map(len, list(self.held.values())))

    def from_client(self, method: Method, place: Place) -> Method | None:
        if isinstance(method, Basic.Publish):
            self._routing_keys[place] = method.routing_key
        elif isinstance(method, (Basic.Ack, Basic.Nack)):
            last = method.delivery_tag
            self.held[place] = {
                tag: delivery for tag, delivery in self.held.get(place, {}).items()
                if tag > last or (tag < last and not method.multiple)
            }
        elif isinstance(method, Channel.Close):
            self.held.pop(place, None)
        return None

    def from_broker(self, method: Method, place: Place) -> Method | None:
        if isinstance(method, Connection.Start) and self._identity:
            method.server_properties |= self._identity
            return method
        if isinstance(method, Basic.Deliver):
            self.held.setdefault(place, {})[method.delivery_tag] = Delivery(method.consumer_tag)
        elif isinstance(method, Channel.Close):
            self.closes.append(method.reply_text)
            self.held.pop(place, None)
        return None

    def on_properties(self, properties: BasicProperties, place: Place) -> None:
        self.published.append((self._routing_keys[place], properties))

    def on_disconnect(self, connection: int) -> None:
        for place in self._places(connection):
            del self.held[place]

    def interjections(self, connection: int) -> Iterator[tuple[int, Method]]:
        """Channels and methods that the client is to get unasked. It is called often."""
        return iter(())

    def _places(self, connection: int) -> list[Place]:
        return [place for place in list(self.held) if place[0] == connection]


class Distant(Dialect):
    """The broker's answers of these kinds come late."""

    def __init__(self, seconds: float, *kinds: type[Method]) -> None:
        super().__init__()
        self.seconds = seconds
        self._kinds = kinds

    def from_broker(self, method: Method, place: Place) -> Method | None:
        if isinstance(method, self._kinds):
            time.sleep(self.seconds)
        return super().from_broker(method, place)


class CancelOnTimeout(Dialect):
    """RabbitMQ 4.3 cancels a consumer that is late with an ack, and leaves its channel open."""

    def __init__(self, seconds: float) -> None:
        super().__init__("RabbitMQ", "4.3.0")
        self._seconds = seconds
        self._cancelled: set[Place] = set()

    def from_client(self, method: Method, place: Place) -> Method | None:
        if isinstance(method, Channel.Open):
            self._cancelled.discard(place)
        return super().from_client(method, place)

    def interjections(self, connection: int) -> Iterator[tuple[int, Method]]:
        for place in set(self._places(connection)) - self._cancelled:
            oldest = next(iter(self.held[place].values()), None)
            if oldest and time.monotonic() - oldest.at > self._seconds:
                self._cancelled.add(place)
                yield place[1], Basic.Cancel(oldest.consumer, nowait=True)


class GuardedLooks(Dialect):
    """A passive declare needs the configure right on RabbitMQ 4.2.6, and some right after it.

    One that lacks it is made a real declare, which the broker refuses with its own 403.
    """

    def __init__(self, version: str, rights: Rights) -> None:
        super().__init__("RabbitMQ", version)
        self._allowed = rights.configure
        if version != "4.2.6":
            self._allowed = rights.configure + rights.write + rights.read

    def from_client(self, method: Method, place: Place) -> Method | None:
        if isinstance(method, (Queue.Declare, Exchange.Declare)) and method.passive:
            name = method.queue if isinstance(method, Queue.Declare) else method.exchange
            if not Rights.covers(self._allowed, name):
                method.passive = False
                return method
        return super().from_client(method, place)
