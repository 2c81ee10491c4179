"""Many queues in one process, under a limit on open files."""

import json
import resource
from pathlib import Path

import pytest

from support.route import numbered
from support.trial import by_id
from support.waiting import wait_until

HIGH = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 8192)


@pytest.fixture
def queues(broker):
    return [broker.queue_name() for _ in range(100)]


@pytest.fixture
def run(bulkhop, broker, opensearch, queues):
    return lambda index, **options: bulkhop.run(
        "run", "--until-empty", "--broker", broker.url, "--sink", opensearch.url, "--index", index,
        *(word for queue in queues for word in ("--queue", queue)),
        settings={"queue.type": "classic"}, **options,
    )


@pytest.mark.soak(but=["soft"])
@pytest.mark.parametrize("limits", [(1024, 1024), (256, HIGH)], ids=["usual", "soft"])
def test_a_hundred_queues_are_indexed(run, broker, opensearch, queues, limits):
    index = opensearch.create_index()
    with broker.channel() as channel:
        channel.confirm_delivery()
        for queue, document in zip(queues, numbered(100)):
            channel.queue_declare(queue, durable=True, arguments={
                "x-queue-type": "classic", "x-single-active-consumer": True,
            })
            channel.basic_publish("", queue, json.dumps(document))
    process = run(index, open_files=limits)
    assert opensearch.documents(index) == by_id(numbered(100))
    assert "Too many open files" not in process.stderr


def test_a_hard_limit_that_is_too_low_is_named(run, opensearch):
    process = run(opensearch.index_name(), open_files=(256, 256), expect=None)
    assert process.status > 0 and "ulimit -n" in process.stderr


@pytest.mark.soak(but=["1"])
@pytest.mark.threads(only=["1"])
@pytest.mark.parametrize("rests", [1, 2])
def test_a_queue_gives_back_what_it_needed_to_write_and_park(bulkhop, broker, opensearch, rests):
    """It keeps its subscription's connection, and the two ends of that thread's mailbox.

    The other descriptors go after ten idle seconds.
    """
    def descriptors():
        return len(list(Path(f"/proc/{process.pid}/fd").iterdir()))

    queues, index = [broker.declare_queue("classic") for _ in range(20)], opensearch.create_index()
    process = bulkhop.start(
        "run", "--broker", broker.url, "--sink", opensearch.url, "--index", index,
        *(word for queue in queues for word in ("--queue", queue)),
        settings={"queue.type": "classic"})
    for parked in (1, 2):
        for number, queue in enumerate(queues):
            broker.publish(queue, [{"id": number}, "not JSON"])
        wait_until(lambda: all(broker.depth(f"{queue}.dead") == parked for queue in queues))
        if parked <= rests:
            wait_until(lambda: descriptors() <= 3 * len(queues) + 12, 30, "few descriptors")
    assert process.stop() == 0 and opensearch.documents(index) == by_id(numbered(20))


def test_parking_waits_for_a_descriptor(route_to, opensearch):
    route = route_to(opensearch)
    process = route.start()
    process.wait_for_log("subscribed")
    usual = resource.prlimit(process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    route.publish(["not JSON"])
    assert "ulimit -n" in process.wait_for_log("cannot park")["error"]
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, usual)
    process.wait_for_log("message parked")
    assert [message.body for message in route.stop(process)] == [b"not JSON"]
