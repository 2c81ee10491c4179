"""What bulkhop relies on in RabbitMQ itself: subscribing and cancelling a spare consumer is a
round trip to a quorum queue's leader, and other calls are not."""

import time

import pytest

from cluster import BYSTANDER, CONNECTED, LEADER, ORDERED
from support.route import numbered
from support.waiting import wait_until

pytestmark = pytest.mark.exclusive

HELD = 200


class Consumer:
    """The active consumer, on pika's asynchronous channel, where a call may stay unanswered."""

    def __init__(self, blocking, queue):
        self._connection, self.queue = blocking.connection, queue
        self.tags, self.answered = [], []
        self.channel = self._connection._impl.channel()
        assert self.listen(lambda: self.channel.is_open)
        self.channel.basic_qos(prefetch_count=HELD)
        self.channel.basic_consume(queue, lambda _, got, *__: self.tags.append(got.delivery_tag))
        assert self.listen(lambda: len(self.tags) == HELD)

    def note(self, name):
        return lambda _: self.answered.append(name)

    def begin_round(self):
        def cancel(reply):
            self.channel.basic_cancel(reply.method.consumer_tag, self.note("round"))

        self.channel.basic_consume(self.queue, lambda *_: self.answered.append("a delivery"),
                                   arguments={"x-priority": -1}, callback=cancel)

    def listen(self, is_enough, seconds=60):
        deadline = time.monotonic() + seconds
        while not is_enough() and time.monotonic() < deadline:
            self._connection.process_data_events(0.01)
        return is_enough()

    def close(self):
        self.channel._consumers.clear()  # Or pika would cancel first, which is one more round.
        self.channel.close()
        assert self.listen(lambda: self.channel.is_closed)


@pytest.fixture
def queue(broker):
    queue = broker.declare_queue("quorum", ORDERED)
    broker.publish(queue, numbered(HELD))
    return queue


@pytest.mark.parametrize("node, frozen", [(CONNECTED, [LEADER]), (LEADER, [CONNECTED, BYSTANDER])],
                         ids=["no-leader", "no-majority"])
def test_only_a_round_waits_for_the_leader(cluster, queue, node, frozen):
    with cluster.through(node).channel() as channel:
        consumer = Consumer(channel, queue)
        cluster.freeze(*frozen)
        try:
            consumer.channel.basic_qos(prefetch_count=HELD, callback=consumer.note("qos"))
            consumer.channel.queue_declare(queue, passive=True, callback=consumer.note("declare"))
            consumer.begin_round()
            assert consumer.listen(lambda: consumer.answered == ["qos", "declare"])
            # Not for longer: the others would elect a leader, who would answer.
            assert not consumer.listen(lambda: "round" in consumer.answered, 1)
        finally:
            cluster.thaw()
        assert consumer.listen(lambda: consumer.answered == ["qos", "declare", "round"])
        consumer.close()


def test_acks_before_two_rounds_survive_a_close(cluster, broker, queue):
    with cluster.through(CONNECTED).channel() as channel:
        consumer = Consumer(channel, queue)
        for tag in consumer.tags:
            consumer.channel.basic_ack(tag)
        for rounds in (["round"], ["round", "round"]):
            consumer.begin_round()
            assert consumer.listen(lambda: consumer.answered == rounds)
        consumer.close()

    # A count of 0 would prove nothing.
    broker.publish(queue, ["the only one"])
    wait_until(lambda: broker.consumers(queue) == 0, what="the consumer to go")
    assert broker.depth(queue) == 1
