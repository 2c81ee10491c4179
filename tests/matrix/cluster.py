"""Three RabbitMQ nodes, known by their numbers."""

import copy
import os
import re
import signal

from support.broker import Broker
from support.servers import Servers, node_urls, servers_script

# A queue is led by the node that declared it. Tests declare through the first, connect bulkhop to
# the second, and look on through the third.
LEADER, CONNECTED, BYSTANDER = NODES = (1, 2, 3)

# As bulkhop declares its own.
UNLIMITED = {"x-delivery-limit": 1_000_000_000}
ORDERED = {**UNLIMITED, "x-single-active-consumer": True}


class Cluster:
    def __init__(self, servers: Servers, broker: Broker) -> None:
        assert len(node_urls("rabbitmq")) == len(NODES), "run this through scripts/test-matrix.sh"
        self._servers, self._broker = servers, broker
        self._frozen: set[int] = set()
        self._drained: set[int] = set()
        self._is_whole = True

    def url(self, node: int) -> str:
        return node_urls("rabbitmq")[node - 1]

    def urls(self, first: int) -> list[str]:
        """Every node's, counting on from that one."""
        return [self.url(node) for node in (*NODES[first - 1:], *NODES[:first - 1])]

    def through(self, node: int) -> Broker:
        """The test's `broker`, which still deletes what is declared through this."""
        broker = copy.copy(self._broker)
        broker.url = self.url(node)
        return broker

    def leader_of(self, queue: str) -> int:
        """Not while a node is frozen: rabbitmqctl would wait a minute for it."""
        name = self._evaluate(BYSTANDER, f"""
            {{ok, Queue}} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"{queue}">>)),
            element(2, amqqueue:get_pid(Queue))""")
        (port,) = re.findall(r"-(\d+)@", name)
        (node,) = (node for node in NODES if self.url(node).endswith(f":{port}"))
        return node

    def has_leader(self, queue: str) -> bool:
        """For a queue with a consumer. Without a leader, every count is 0."""
        return self.through(BYSTANDER).consumers(queue) > 0

    def kill(self, *nodes: int) -> None:
        self._is_whole = False
        self._servers.kill(*(f"rabbitmq.{node}" for node in nodes))

    def restart(self, node: int) -> None:
        self._is_whole = False
        self._servers.restart(f"rabbitmq.{node}")

    def freeze(self, *nodes: int) -> None:
        self._is_whole = False
        pids = [int(servers_script("pid", f"rabbitmq.{node}")) for node in nodes]
        self._frozen.update(pids)
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)

    def thaw(self) -> None:
        while self._frozen:
            os.kill(self._frozen.pop(), signal.SIGCONT)

    def drain(self, node: int) -> None:
        """Maintenance mode, as by `rabbitmq-upgrade drain`."""
        self._is_whole = False
        self._drained.add(node)
        assert self._evaluate(node, "rabbit_maintenance:drain()") == "ok"

    def heal(self) -> None:
        """Returns once every queue has all its members again."""
        self.thaw()
        while self._drained:
            assert self._evaluate(self._drained.pop(), "rabbit_maintenance:revive()") == "ok"
        self._servers.restore()
        if not self._is_whole:
            wait = "rabbit_upgrade_preparation:await_online_quorum_plus_one(90000)"
            assert self._evaluate(BYSTANDER, wait) == "true", "the cluster did not heal"
            self._is_whole = True

    def _evaluate(self, node: int, erlang: str) -> str:
        return servers_script("rabbitmqctl", f"rabbitmq.{node}", "eval", f"{erlang}.").strip()
