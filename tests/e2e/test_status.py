"""`bulkhop status`."""

import json

import pytest

from support.http_proxy import Reply
from support.route import Route, numbered


@pytest.mark.brokers
def test_depth_consumers_and_parked(bulkhop, broker):
    busy, missing = broker.declare_queue("classic"), broker.queue_name()
    broker.publish(busy, numbered(4))
    broker.publish(broker.declare_queue("classic", name=f"{busy}.dead"), numbered(2))
    command = ["status", "--broker", broker.url, "--queue", busy, "--queue", missing]

    with broker.channel() as channel:
        channel.basic_qos(prefetch_count=1)
        next(channel.consume(busy))
        report = json.loads(bulkhop.run(*command, "--json").stdout)
        table = bulkhop.run(*command).stdout

    assert report == {"engine": None, "queues": [
        {"name": busy, "exists": True, "depth": 3, "consumers": 1, "parked": 2},
        {"name": missing, "exists": False, "depth": 0, "consumers": 0, "parked": 0},
    ]}
    assert [line.split(None, 4) for line in table.splitlines()] == [
        ["QUEUE", "DEPTH", "CONSUMERS", "PARKED"],
        [busy, "3", "1", "2"],
        [missing, "0", "0", "0", "(does not exist)"],
    ]
    assert not broker.exists(missing)


def test_an_engine_without_tasks(bulkhop, broker, opensearch):
    route = Route(bulkhop, broker, opensearch)
    report = json.loads(route.command("status", "--json").stdout)
    assert report["engine"] == {"answers": True, "task_backlog": None}


def test_it_names_the_index_that_stalls_a_queue_and_why(bulkhop, broker, opensearch):
    route = Route(bulkhop, broker, opensearch)
    with opensearch.blocked(route.index, "write"):
        table = route.command("status", expect=1).stdout
        (problem,) = json.loads(route.command("status", "--json", expect=1).stdout)["engine"][
            "problems"]
    assert f"index {route.index} takes no writes: 403 cluster_block_exception" in problem
    assert problem in table and "The engine answers" not in table
    assert "The engine answers" in route.command("status").stdout
    table = route.command("status", expect=1, mapping__pipeline=route.index).stdout
    assert f"the pipeline {route.index}, of {route.queue}, does not exist" in table


def test_the_backlog_of_meilisearch(bulkhop, broker, meilisearch, http_proxy):
    def seven_tasks(request):
        if "statuses=enqueued,processing" not in request.path:
            return None
        return Reply(200, {**proxy.forward(request).json(), "total": 7})

    route, proxy = Route(bulkhop, broker, meilisearch), http_proxy(meilisearch, seven_tasks)
    assert json.loads(route.command("status", "--json").stdout)["engine"]["task_backlog"] >= 0
    assert "has 7 unfinished tasks" in route.command("status", sink__url=proxy.url).stdout


def test_the_queues_are_shown_while_the_engine_is_down(bulkhop, broker, engine, http_proxy):
    queue, closed = broker.queue_name(), http_proxy(engine)
    closed.refuse()
    process = bulkhop.run("status", "--json", "--broker", broker.url, "--queue", queue,
                          "--engine", engine.name, "--sink", closed.url, expect=1)
    report = json.loads(process.stdout)
    assert report["queues"][0]["name"] == queue
    assert report["engine"] == {"answers": False, "task_backlog": None}
    assert "is the engine running" in process.stderr


def test_without_the_broker_there_is_no_report(bulkhop, amqp_proxy):
    closed = amqp_proxy()
    closed.refuse()
    process = bulkhop.run("status", "--broker", closed.url, "--queue", "any", expect=1)
    assert process.stdout == ""
    assert f"127.0.0.1:{closed.port}: cannot connect" in process.stderr
