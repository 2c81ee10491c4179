"""Many queues in one process, under a limit on open files."""

import json
import resource

import pytest

from support.route import numbered
from support.trial import by_id

pytestmark = pytest.mark.matrix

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
