"""`check` against all that an index's name can stand for."""

import pytest

from support.route import Route


@pytest.fixture
def route(bulkhop, broker, opensearch):
    return Route(bulkhop, broker, opensearch, None)


def findings(route, label, *arguments, expect=0, **settings):
    lines = route.command("check", *arguments, expect=expect, **settings).stdout.splitlines()
    return "\n".join(line for line in lines if line.startswith(label))


def use_index(route, **definition):
    route.index = route.engine.index_name()
    route.engine.call("PUT", f"/{route.index}", definition)


@pytest.mark.engines(only=["True"])
@pytest.mark.data_streams
@pytest.mark.parametrize("exists", [True, False])
def test_a_data_stream_needs_the_op_create(route, opensearch, exists):
    route.index = name = opensearch.data_stream_name()
    if exists:
        opensearch.call("PUT", f"/_data_stream/{name}")
    assert "data stream" in findings(route, "FAIL", expect=1)
    assert "data stream" not in findings(route, "", mapping__op="create")
    chosen = {"mapping__index": name + "{/t}", "sink__indexes": f"{name}*"}
    assert "data stream" in findings(route, "warn", **chosen)


@pytest.mark.engines
def test_a_pipeline_that_does_not_exist(route, opensearch):
    name = route.index
    assert f"pipeline {name}" in findings(route, "FAIL", expect=1, mapping__pipeline=name)
    assert not findings(route, "FAIL", mapping__pipeline="_none")
    use_index(route, settings={"index.default_pipeline": name})
    assert f"pipeline {name}" in findings(route, "FAIL", expect=1)
    assert not findings(route, "FAIL", mapping__pipeline="_none")
    future = opensearch.index_name()
    opensearch.put_template(future, {"template": {"settings": {"index.default_pipeline": name}}})
    assert f"pipeline {name}" in findings(route, "FAIL", expect=1, mapping__index=future)
    opensearch.put_pipeline(name, [])
    assert not findings(route, "FAIL", mapping__pipeline=name)


def test_a_delete_in_every_index_does_not_reach_a_pattern(route):
    rule = {"mapping__rules": '({ when = "{/gone}"; op = "delete"; index = "*"; })'}
    assert "logs-*" in findings(route, "warn", "--offline", sink__indexes="a,logs-*", **rule)
    assert "logs-*" in findings(route, "FAIL", "--offline", expect=1, sink__indexes="logs-*",
                                **rule)
    assert not findings(route, "warn", "--offline", sink__indexes="a,b", **rule)


def test_an_index_that_requires_routing(route, opensearch):
    use_index(route, mappings={"_routing": {"required": True}})
    assert "mapping.routing" in findings(route, "FAIL", expect=1)
    assert not findings(route, "FAIL", mapping__routing="{/shop}")
    alias = opensearch.index_name()
    opensearch.call("PUT", f"/{route.index}/_alias/{alias}", {"routing": "a"})
    assert not findings(route, "FAIL", mapping__index=alias)
    assert "routing" in findings(route, "warn", mapping__index=alias, mapping__routing="{/shop}")


@pytest.mark.parametrize("source, label", [({"enabled": False}, "FAIL"),
                                           ({"excludes": ["vector"]}, "warn")])
def test_an_update_needs_the_whole_source(route, source, label):
    use_index(route, mappings={"_source": source})
    assert "_source" in findings(route, label, expect=int(label == "FAIL"), mapping__op="update")
    assert "_source" not in findings(route, "")


@pytest.mark.engines
def test_an_alias_of_several_indexes(route, opensearch):
    alias, other = opensearch.index_name(), opensearch.create_index()
    opensearch.call("PUT", f"/{route.index},{other}/_alias/{alias}")
    assert "no write index" in findings(route, "FAIL", expect=1, mapping__index=alias)
    opensearch.call("PUT", f"/{route.index}/_alias/{alias}", {"is_write_index": True})
    assert "several indexes" in findings(route, "warn", mapping__index=alias)


@pytest.mark.exclusive
def test_an_index_that_the_engine_would_not_create(route, opensearch, cleanup):
    name, setting = opensearch.index_name(), "action.auto_create_index"
    cleanup.data.callback(opensearch.call, "PUT", "/_cluster/settings",
                          {"persistent": {setting: None}})
    others = ",".join(f"+other-{n}*" for n in range(100))
    for rules, status in [("false", 1), (f"-{name},+*", 1), (others, 1),
                          (f"{others},{name}*,-*", 0)]:
        opensearch.call("PUT", "/_cluster/settings", {"persistent": {setting: rules}})
        assert (setting in findings(route, "FAIL", expect=status, mapping__index=name)) == status


def test_whole_documents_beside_updates_get_no_advice_to_use_versions(bulkhop, tmp_path):
    def warnings(first, second):
        path = tmp_path / "bulkhop.conf"
        path.write_text(f"""
            broker = {{ url = "amqp://127.0.0.1"; }}; sink = {{ url = "http://127.0.0.1"; }};
            mapping = {{ index = "products"; }};
            queues = ({{ name = "a"; mapping = {{ {first} }}; }},
                      {{ name = "b"; mapping = {{ {second} }}; }});""")
        return bulkhop.run("check", "--offline", "-c", path).stdout

    update, version = 'op = "update";', 'version = "{/rev}";'
    assert "set mapping.version" in warnings("", "")
    for first, second in [("", update), (version, update), (version, version + update)]:
        said = warnings(first, second)
        assert "mix whole documents and updates" in said and "set mapping.version" not in said
    assert "set mapping.version" not in warnings(update, update)
    assert "an update ignores mapping.version" in warnings(update, version + update)
