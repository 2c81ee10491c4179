"""Counts and leases where the leader's answer is slow, refused or not to be had."""

import json

import pytest
from pika.spec import Basic, Channel, Connection, Queue

from support.broker import Message
from support.dialects import Dialect, Distant, GuardedLooks
from support.rights import Rights
from support.route import ids, numbered


def test_a_distant_broker_can_still_count_an_empty_queue(route_to, opensearch, amqp_proxy):
    route = route_to(opensearch, "quorum")
    link = amqp_proxy(dialect=Distant(0.25, Channel.OpenOk, Queue.DeclareOk))
    (queue,) = json.loads(route.command("status", "--json", broker__url=link.url).stdout)["queues"]
    assert (queue["depth"], queue["parked"]) == (0, 0)


def test_a_leader_too_slow_for_the_lease_is_reported(route_to, opensearch, amqp_proxy):
    route, dialect = route_to(opensearch), Distant(0, Queue.DeclareOk)
    process = route.start(broker__url=amqp_proxy(dialect=dialect).url)
    process.wait_for_log("subscribed")
    dialect.seconds = 1.1
    route.publish(numbered(1))
    process.wait_for_log("waiting for the lease", level="warn")
    assert route.count() == 0
    dialect.seconds = 0
    route.await_documents(numbered(1))


def test_counting_cancels_no_consumer(route_to, opensearch, amqp_proxy):
    """A cancel would let a standby pass a message that had come just then."""
    route, link = route_to(opensearch, "quorum", {"x-single-active-consumer": True}), amqp_proxy()
    (queue,) = json.loads(route.command("status", "--json", broker__url=link.url).stdout)["queues"]
    assert (queue["depth"], queue["consumers"]) == (0, 0)
    assert link.methods("basic.consume") and not link.methods("basic.cancel")


class Electing(Dialect):
    """Answers the first get from such a queue as a broker does whose leader has just died."""

    def __init__(self, part_of_name):
        super().__init__()
        self.part_of_name, self.asked, self.has_failed = part_of_name, None, False

    def from_client(self, method, place):
        if isinstance(method, Basic.Get) and self.part_of_name in method.queue:
            self.asked = place
        return super().from_client(method, place)

    def from_broker(self, method, place):
        if place == self.asked and not self.has_failed:
            self.has_failed = True
            return Connection.Close(541, "INTERNAL_ERROR - nodedown", 60, 70)
        return super().from_broker(method, place)


def test_a_rebuild_counts_again_after_an_election(open_shop, opensearch, amqp_proxy):
    shop, dialect = open_shop(opensearch), Electing("catchup")
    shop.go_live()
    shop.reindex("run", "--from", shop.export(), broker__url=amqp_proxy(dialect=dialect).url)
    assert dialect.has_failed and shop.status()["state"] == "finished"
    shop.await_rows()


@pytest.mark.parametrize("command", ["check", "status", "dead list", "publish --max-depth 5"])
def test_every_command_counts_again_after_an_election(route_to, opensearch, amqp_proxy, tmp_path,
                                                      command):
    route, words = route_to(opensearch), command.split()
    dialect = Electing(route.queue)
    if words[0] == "publish":
        (tmp_path / "one").write_text('{"id": 1}')
        words.append(tmp_path / "one")
    route.command(*words, broker__url=amqp_proxy(dialect=dialect).url)
    assert dialect.has_failed and route.broker.depth(route.queue) == (words[0] == "publish")


def test_a_stream_can_be_the_dead_queue(route_to, opensearch, broker):
    route, stream = route_to(opensearch), broker.declare_queue("stream")
    for command in ("status", "check"):
        assert route.queue in route.command(command, failure__dead_queue=stream).stdout


def test_a_dead_queue_that_may_not_be_looked_at_is_read_whole_and_in_order(
    route_to, opensearch, broker, amqp_proxy
):
    class Stalling(GuardedLooks):
        stall = Distant(1, Basic.Deliver)

        def from_broker(self, method, place):
            if getattr(method, "delivery_tag", 0) == 2:
                self.stall.from_broker(method, place)
            return super().from_broker(method, place)

    route, dead = route_to(opensearch), broker.declare_queue("quorum")
    broker.publish(dead, [Message(body, {"bulkhop-reason": "refused"}) for body in numbered(40)])
    rights = Rights(read=[dead], write=["amq.default"])
    settings = {
        "broker__url": amqp_proxy(dialect=Stalling("4.2.6", rights)).url,
        "broker__username": broker.add_user(rights),
        "broker__password": "password",
        "failure__dead_queue": dead,
    }
    assert route.command("dead", "list", "--json", **settings).stdout.count("\n") == 40
    replay = route.command("dead", "replay", "--allow-gaps", **settings)
    assert replay.stdout == "replayed 40 messages\n"
    assert ids(broker.drain(route.queue)) == list(range(40))
