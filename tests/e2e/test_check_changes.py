"""What `bulkhop check` and `preview` say of partial updates, nested edits and `where`."""

import pytest

WHERE = 'op = "delete"; where = ({ field = "%s"; value = "{/seller}"; });'
VERSIONS = 'version = "{/rev}"; version_field = "%s";'


@pytest.fixture
def check(bulkhop, broker, engine, tmp_path):
    """check(a queue's settings, ...) gives the lines that are not ok."""

    def run(*queues, index=None, expect=0):
        conf = tmp_path / "check.conf"
        listed = ",".join(f'{{ name = "{broker.queue_name()}"; {each} }}' for each in queues)
        conf.write_text(f'sink = {{ tombstones = "{engine.index_name()}"; }}; queues = ({listed});')
        process = bulkhop.run("check", "-c", conf, "--broker", broker.url, "--engine", engine.name,
                              "--sink", engine.url, "--index", index or engine.create_index(),
                              expect=expect)
        return "\n".join(line for line in process.stdout.splitlines() if not line.startswith("ok"))

    return run


@pytest.fixture
def sellers(engine):
    """An index in which `seller.id` can be matched, and `title` cannot."""
    index = engine.create_index()
    if engine.name == "meilisearch":
        path = f"/indexes/{index}/settings/filterable-attributes"
        engine.finished_task(engine.call("PUT", path, ["seller.id"])["taskUid"])
    else:
        engine.call("PUT", f"/{index}/_mapping",
                    {"properties": {"seller.id": {"type": "keyword"}, "title": {"type": "text"}}})
    return index


def mapping(*settings):
    return f'mapping = {{ {" ".join(settings)} }};'


@pytest.mark.engines(only=["opensearch"])
def test_a_field_that_cannot_be_matched_exactly(check, sellers, engine):
    assert check(mapping(WHERE % "seller.id"), index=sellers) == ""
    found = check(mapping(WHERE % "title"), index=sellers, expect=1)
    assert found.startswith("FAIL") and "where cannot match the field title" in found
    assert "does not exist, so where" in check(mapping(WHERE % "title"), index=engine.index_name())


@pytest.mark.soak(but=[
    "meilisearch-ordered = false;-ordered = false", "meilisearch-shards = 2;-shards",
])
@pytest.mark.parametrize("queue, words", [("ordered = false;", "ordered = false"),
                                          ("shards = 2;", "shards")])
def test_a_where_that_has_no_place_in_the_order(check, sellers, broker, queue, words):
    exchange = f'exchange = "{broker.exchange_name()}";'
    found = check(queue + exchange + mapping(WHERE % "seller.id"), index=sellers)
    assert f"with {words}, a where has no place" in found


@pytest.mark.soak(but=[
    "meilisearch--True", "meilisearch-keep = [\"/seller/id\"];-True",
    "meilisearch-keep = [\"stock\"];-False",
])
@pytest.mark.parametrize("keep, warns", [("", True), ('keep = ["/seller/id"];', True),
                                         ('keep = ["stock"];', False)])
def test_a_matched_field_that_updates_change(check, sellers, keep, warns):
    rules = f'rules = ({{ when = "{{/type}}"; is = ["ban"]; {WHERE % "seller.id"} }});'
    found = check(mapping('op = "update";', keep, rules), index=sellers)
    assert ("updates can change seller.id" in found) == warns


def test_publishers_that_share_a_document(check, engine):
    stock = mapping('op = "update";', VERSIONS % "stock_rev")
    assert check(stock) == ""
    found = check(stock, mapping('op = "update";', VERSIONS % "rev"))
    assert found.count("cannot write on a condition") == len(found.splitlines())
    assert bool(found) == (engine.name == "meilisearch")
    whole = mapping('op = "index";', VERSIONS % "rev")
    assert "the op index under rev erases" in check(stock, whole)


@pytest.mark.soak(but=["meilisearch"])
def test_the_losses_of_debezium_that_no_mapping_can_see(check):
    assert "REPLICA IDENTITY FULL" in check(mapping('preset = "debezium";'))


@pytest.mark.soak(but=["meilisearch"])
def test_a_name_that_misses_the_nested_field(check, bulkhop, tmp_path):
    conf = tmp_path / "preview.conf"
    for name in ("seller.email", "seller/email", "/after/seller/email", "/seller/email"):
        warns = name not in ("seller.email", "/seller/email")
        settings = mapping(f'document = "{{/after}}"; drop = ["{name}"];')
        conf.write_text(settings)
        shown = bulkhop.run("preview", "-c", conf, "--index", "i",
                            stdin='{"id":1,"after":{"seller":{"email":"a@example.com"}}}')
        assert ("write a pointer" in check(settings)) == warns
        assert ("write a pointer" in shown.stderr) == warns
        assert ("example.com" in shown.stdout) == warns
