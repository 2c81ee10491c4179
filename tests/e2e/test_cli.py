"""Help, exit statuses, where settings come from, and the shipped examples."""

import json
import re

import pytest

from support.servers import CHECKOUT
from support.waiting import wait_until


def test_every_command_has_help(bulkhop):
    overview = bulkhop.run("--help").stdout
    commands = re.findall(r"^  ([a-z]+) ", overview, re.MULTILINE)
    assert {"run", "check", "preview", "publish", "status", "dead", "settings"} <= set(commands)
    for command in commands:
        process = bulkhop.run(command, "--help")
        assert process.stdout.startswith(f"Usage: bulkhop {command} ")
        assert "--set KEY=VALUE" in process.stdout
        assert max(map(len, process.stdout.splitlines())) <= 100
        assert process.stderr == ""
    assert bulkhop.run("-h").stdout == overview
    assert bulkhop.run(expect=2).stderr == overview


def test_version(bulkhop):
    assert re.fullmatch(r"bulkhop \d+\.\d+\.\d+\n", bulkhop.run("--version").stdout)


@pytest.mark.parametrize("arguments, complaint", [
    ("rnu", "unknown command rnu; the nearest is run"),
    ("run --until-full", "unknown option --until-full (see 'bulkhop run --help')"),
    ("run -x", "unknown option -x"),
    ("run --queue", "--queue needs a value"),
    ("run --until-empty=yes", "--until-empty takes no value"),
    ("run now", "too many arguments"),
    ("run", "broker.url"),
    ("preview --set batch", "--set: expected KEY=VALUE"),
    ("preview --set batch.max_wiat=1s", "batch.max_wait"),
    ("preview --index a --set batch.max_wait=soon", "batch.max_wait"),
    ("preview --index a --engine solr", "meilisearch"),
    ("preview --index a --header op", "--header: expected NAME=VALUE"),
    ("dead", "expected 'dead list'"),
    ("dead list --limit 0", "--limit: expected a whole number"),
    ("dead purge --json", "--json is for 'dead list'"),
    ("dead list --reason refuzed", "--reason: expected one of"),
])
def test_wrong_usage_exits_2(bulkhop, arguments, complaint):
    process = bulkhop.run(*arguments.split(), expect=2)
    assert complaint in process.stderr
    assert process.stdout == ""


def test_publish_needs_a_destination(bulkhop, broker):
    assert "--exchange NAME" in bulkhop.run("publish", "--broker", broker.url, expect=2).stderr


def test_an_error_in_the_file_names_its_line(bulkhop, tmp_path):
    config = tmp_path / "bulkhop.conf"
    assert str(config) in bulkhop.run("check", "--offline", "-c", config, expect=2).stderr
    config.write_text('batch = {\n  max_mesages = 5;\n};\n')
    complaint = bulkhop.run("check", "--offline", "-c", config, expect=2).stderr
    assert f"{config}:2" in complaint and "max_messages" in complaint


def test_flags_win_over_the_environment_which_wins_over_the_file(bulkhop, tmp_path):
    config = tmp_path / "bulkhop.conf"
    config.write_text('mapping = { index = "file"; };')

    def index(*flags, **env):
        process = bulkhop.run("preview", "-c", config, *flags, env=env, stdin='{"id":1}')
        return json.loads(process.stdout)["index"]

    assert index() == "file"
    assert index(BULKHOP_MAPPING_INDEX="environment") == "environment"
    assert index("--index", "flag", BULKHOP_MAPPING_INDEX="environment") == "flag"
    assert index("--set", "mapping.index=set", BULKHOP_MAPPING_INDEX="environment") == "set"


def test_logs_in_json(bulkhop, broker, opensearch):
    queue = broker.declare_queue("classic")
    process = bulkhop.run("run", "--until-empty", "--broker", broker.url, "--queue", queue,
                          "--sink", opensearch.url, "--index", opensearch.index_name(),
                          env={"BULKHOP_LOG_FORMAT": "json"})
    lines = [json.loads(line) for line in process.stderr.splitlines()]
    assert [line["msg"] for line in lines] == ["subscribed", "queue drained", "stopped"]
    assert (lines[0]["queue"], lines[0]["prefetch"]) == (queue, 3000)
    assert process.stdout == ""


@pytest.mark.parametrize("example", ["minimal.conf", "classic.conf"])
def test_the_examples_work(bulkhop, broker, opensearch, tmp_path, example):
    name, exchange = broker.queue_name(opensearch.create_index()), broker.exchange_name()
    text = (CHECKOUT / "config" / example).read_text()
    config = tmp_path / example
    config.write_text(text.replace('"products"', f'"{name}"').replace('"catalog"', f'"{exchange}"'))
    env = {"RABBITMQ_URL": broker.url, "OPENSEARCH_URL": opensearch.url}

    bulkhop.run("check", "-c", config, env=env)
    process = bulkhop.start("run", "-c", config, env=env)
    process.wait_for_log("subscribed")
    broker.publish("product.new", ({"id": id, "revision": 1} for id in range(100)), exchange)
    wait_until(lambda: opensearch.count(name) == 100)
    assert process.stop() == 0
    assert broker.depth(name) == 0
