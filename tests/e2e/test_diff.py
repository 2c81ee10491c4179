"""`bulkhop diff`."""

import json
import os
import pty
import re
import subprocess
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from support.http_proxy import DROP, Reply, is_later_page
from support.waiting import wait_until

MIB = 1 << 20
OVER_THE_REPLY_LIMIT = b" " * (65 * MIB)


def load(engine, documents, key="id", shards=1, **mappings):
    """A new index of `documents`, which maps ids to JSON as it is to be sent. Not refreshed."""
    index, headers = engine.index_name(), {"Content-Type": "application/x-ndjson"}
    if engine.name == "meilisearch":
        engine.call("POST", "/indexes", {"uid": index, "primaryKey": key})
        engine.call("PATCH", f"/indexes/{index}/settings", {"searchableAttributes": ["none"]})
        reply = engine.request("POST", f"/indexes/{index}/documents", headers=headers,
                               data="\n".join(documents.values()).encode() + b"\n")
        assert engine.finished_task(reply.json()["taskUid"])["status"] == "succeeded"
        return index
    settings = {"number_of_shards": shards, "number_of_replicas": 0, "refresh_interval": -1}
    engine.call("PUT", f"/{index}",
                {"settings": settings, "mappings": {"dynamic": False, **mappings}})
    lines = [f"{json.dumps({'index': {'_id': id}})}\n{text}\n" for id, text in documents.items()]
    if lines:
        reply = engine.request("POST", f"/{index}/_bulk", headers=headers,
                               data="".join(lines).encode())
        assert reply.json()["errors"] is False
    return index


def numbered(ids, **fields):
    return {str(id): json.dumps({"id": id, **fields}) for id in ids}


def counts(report):
    return [report[name] for name in ("same", "missing", "extra", "changed")]


@pytest.fixture
def diff(bulkhop):
    """diff(engine, *arguments, via=None, expect=0): the report, or the process if not --json."""
    def run(engine, *arguments, via=None, **options):
        process = bulkhop.run("diff", *arguments, "--engine", engine.name,
                              "--sink", (via or engine).url, **options)
        return json.loads(process.stdout) if "--json" in arguments else process

    return run


def test_spelling_does_not_count(diff, engine):
    a = load(engine, {"1": '{"id":1,"é":"a/b😀","o":{"x":[{"p":1,"q":2}],"y":1},"n":100}'})
    b = load(engine, {"1": r'{ "n": 1.0e2, "o": {"y": 1, "x": [{"q": 2, "p": 1}]},'
                           r' "\u00e9": "a\/b\ud83d\ude00", "id": 1 }'})
    process = diff(engine, a, b)
    assert process.stdout == (
        f"documents: 1 in {a}, 1 in {b}\nsame: 1\nmissing: 0\nextra: 0\nchanged: 0\n")
    assert process.stderr == ""


def test_a_fraction_may_be_off_in_its_16th_digit(diff, engine):
    a = load(engine, numbered([1, 2], n=0.3))
    b = load(engine, {**numbered([1], n=0.30000000000000004), **numbered([2], n=0.300000000000001)})
    report = diff(engine, a, b, "--json", expect=1)
    assert counts(report) == [1, 0, 0, 1]
    assert report["examples"]["changed"] == [{"id": "2", "fields": ["n"]}]


def test_missing_extra_and_changed(diff, engine):
    a = load(engine, {**numbered(range(1, 5)), **numbered([5], n=2**63 - 1, same=1),
                      **numbered([6], tags=[1, 2], gone=None), **numbered([7])})
    b = load(engine, {**numbered([4, 8]), **numbered([5], n=2**63 - 2, same=1),
                      **numbered([6], tags=[2, 1]), **numbered(["7"])})

    assert diff(engine, a, b, "--json", expect=1) == {
        "a": {"index": a, "documents": 7}, "b": {"index": b, "documents": 5},
        "same": 1, "missing": 3, "extra": 1, "changed": 3,
        "examples": {
            "missing": [{"id": "1"}, {"id": "2"}, {"id": "3"}],
            "extra": [{"id": "8"}],
            "changed": [{"id": "5", "fields": ["n"]}, {"id": "6", "fields": ["gone", "tags"]},
                        {"id": "7", "fields": ["id"]}],
        },
    }
    process = diff(engine, a, b, "--examples", "2", expect=1)
    assert process.stdout.splitlines()[1:] == [
        "same: 1", f"missing: 3 (only in {a})", "  1", "  2", "  and 1 more",
        f"extra: 1 (only in {b})", "  8", "changed: 3", "  5  (n)", "  6  (gone, tags)",
        "  and 1 more",
    ]
    assert process.stderr == ""


def test_awkward_ids_and_huge_numbers(diff, opensearch):
    ids = sorted(["\x1b[2Jx", "\x9b", 'a"\\b', "a/b?c#d %", "new\nline", "nul\0x", "😀", "x" * 512])
    a, b = (load(opensearch, {id: f'{{"\\u001bn":{n}}}' for id in ids})
            for n in (10**30, 10**30 + 1))
    report = diff(opensearch, a, b, "--json", expect=1)
    assert report["examples"]["changed"] == [{"id": id, "fields": ["\x1bn"]} for id in ids]
    shown = diff(opensearch, a, b, expect=1).stdout
    assert shown.count("\n") == 5 + len(ids)
    assert not set(shown) & set("\x1b\x9b\0")


def test_an_alias_with_one_id_twice_and_an_empty_index(diff, opensearch):
    one, two = load(opensearch, numbered([1, 2])), load(opensearch, numbered([2, 3]))
    alias, empty = opensearch.index_name() + "x", load(opensearch, {})
    opensearch.call("PUT", f"/{one},{two}/_alias/{alias}")
    assert counts(diff(opensearch, alias, one, "--json", expect=1)) == [2, 2, 0, 0]
    assert counts(diff(opensearch, empty, alias, "--json", expect=1)) == [0, 0, 4, 0]


def test_the_primary_key_is_that_of_the_index(diff, meilisearch):
    a = load(meilisearch, {"k": '{"id":1,"sku":{"code":"k"}}'}, key="sku.code")
    empty = meilisearch.index_name()
    meilisearch.task("POST", "/indexes", {"uid": empty})
    assert diff(meilisearch, a, empty, "--json", expect=1)["examples"]["missing"] == [{"id": "k"}]


@pytest.mark.engines(only=["opensearch"])
def test_several_pages(diff, engine, http_proxy):
    size = 300 if engine.name == "meilisearch" else 5200
    a = load(engine, numbered(range(size)), shards=2)
    b = load(engine, {**numbered(range(size, 0, -1)), **numbered([size - 1], new=True)})
    proxy = http_proxy(engine)
    assert counts(diff(engine, a, b, "--json", via=proxy, expect=1)) == [size - 2, 1, 1, 1]
    assert len(list(filter(is_later_page, proxy.requests))) >= 2
    cleared = [request for request in proxy.requests if request.method == "DELETE"]
    assert len(cleared) == (0 if engine.name == "meilisearch" else 2)


def test_big_documents_come_in_small_pages(diff, engine, http_proxy):
    def measure(request):
        reply = proxy.forward(request)
        sizes.append(len(reply.payload()))
        return reply

    index = load(engine, numbered(range(30), text="x" * (MIB // 4)))
    sizes, proxy = [], http_proxy(engine, measure)
    assert counts(diff(engine, index, index, "--json", via=proxy)) == [30, 0, 0, 0]
    assert max(sizes) < 3 * MIB


def test_a_page_over_the_reply_limit_is_read_in_smaller_ones(diff, engine, http_proxy):
    def inflate_once(request):
        if is_later_page(request) and len(list(filter(is_later_page, proxy.requests))) == 1:
            return Reply(200, OVER_THE_REPLY_LIMIT)

    index = load(engine, numbered(range(12), text="x" * (MIB // 4)))
    proxy = http_proxy(engine, inflate_once)
    assert counts(diff(engine, index, index, "--json", via=proxy)) == [12, 0, 0, 0]
    assert len(list(filter(is_later_page, proxy.requests))) > 2


@pytest.mark.engines
def test_a_low_result_window_and_no_right_to_refresh(diff, opensearch, http_proxy):
    index = load(opensearch, numbered(range(50)))
    opensearch.call("PUT", f"/{index}/_settings", {"max_result_window": 20})
    opensearch.call("POST", f"/{index}/_refresh")
    proxy = http_proxy(opensearch, lambda request: "_refresh" in request.path and Reply(403))
    process = diff(opensearch, index, index, via=proxy)
    assert "same: 50" in process.stdout
    assert process.logs("not refreshed", level="warn", index=index)


@pytest.mark.engines(only=["opensearch"])
def test_a_missing_index(diff, engine):
    there, absent = load(engine, numbered([1])), engine.index_name()
    for pair in (there, absent), (absent, there), (absent + "*", absent + "*"):
        process = diff(engine, *pair, expect=1)
        assert process.stdout == ""
        assert re.fullmatch(f"bulkhop: index {absent}.*(index_not_found|invalid_index_uid).*\n",
                            process.stderr)


def test_an_index_without_source(diff, opensearch):
    index = load(opensearch, numbered([1]), _source={"enabled": False})
    process = diff(opensearch, index, index, expect=1)
    assert process.stdout == "" and "_source" in process.stderr


def test_an_incomplete_read_is_a_failure(diff, engine, http_proxy):
    faults = {
        "opensearch": [
            ({"timed_out": True}, "timed out"),
            ({"_shards": {"total": 2, "successful": 1, "failed": 1}}, "1 of 2 shards failed"),
            ({"_shards": {"total": 2, "successful": 1, "failed": 0}}, "1 of 2 shards failed"),
            ({"hits": {"total": {"value": 11}, "hits": []}}, "of 11 documents"),
            (DROP, "127.0.0.1"),
        ],
        "meilisearch": [
            ({"results": []}, "10 of 11 documents"),
            ({"total": 12}, "from 11 to 12 documents"),
            ({"results": [{}]}, "without its primary key"),
        ],
    }

    def spoil(request):
        if is_later_page(request):
            reply = proxy.forward(request)
            return DROP if fault is DROP else Reply(200, {**reply.json(), **fault})

    index = load(engine, numbered(range(11), text="x" * (MIB // 4)))
    proxy = http_proxy(engine, spoil)
    for fault, complaint in faults.get(engine.name, faults["opensearch"]):
        process = diff(engine, index, index, via=proxy, expect=1)
        assert process.stdout == "" and complaint in process.stderr


@pytest.mark.parametrize("arguments, complaint", [
    (["a"], "expected two indexes"),
    (["a", ""], "not the name of an index"),
    (["..", "a"], "not the name of an index"),
    (["a", "b", "--examples", "10001"], "--examples"),
    (["a", "b"], "sink.url"),
])
def test_wrong_usage(bulkhop, arguments, complaint):
    assert complaint in bulkhop.run("diff", *arguments, expect=2).stderr


def play_meilisearch(request, total):
    """Any index has `total` documents with long ids, and says its own name in the first."""
    url = urlsplit(request.path)
    if "offset" not in url.query:
        return Reply(200, {"primaryKey": "id"})
    first, limit = (int(parse_qs(url.query)[name][0]) for name in ("offset", "limit"))
    results = b",".join(b'{"id":"%0400d","in":"%s"}' % (id, b"" if id else url.path.encode())
                        for id in range(first, min(first + limit, total)))
    return Reply(200, b'{"results":[%s],"total":%d}' % (results, total))


@pytest.mark.plain
def test_160_mib_of_ids_take_at_most_48(bulkhop, meilisearch, http_proxy, record_property):
    """The last page of all is held back."""
    def is_last(request):
        query = parse_qs(urlsplit(request.path).query)
        end = sum(int(query.get(name, [0])[0]) for name in ("offset", "limit"))
        return "/b/" in request.path and end >= 200_000

    def hook(request):
        if is_last(request):
            proxy.stall()
        return play_meilisearch(request, 200_000)

    proxy = http_proxy(meilisearch, hook)
    process = bulkhop.start("diff", "a", "b", "--json", "--engine", "meilisearch",
                            "--sink", proxy.url)
    wait_until(lambda: any(map(is_last, proxy.requests)), 120)
    record_property("peak_mib", process.peak_rss() // MIB)
    assert process.peak_rss() <= 48 * MIB
    proxy.release()
    assert process.wait() == 1
    assert counts(json.loads(process.stdout)) == [199_999, 0, 0, 1]


def test_without_temporary_files_there_is_no_report(diff, meilisearch, http_proxy, tmp_path):
    proxy = http_proxy(meilisearch, lambda request: play_meilisearch(request, 5000))
    process = diff(meilisearch, "a", "b", via=proxy, expect=1, env={"TMPDIR": f"{tmp_path}/none"})
    assert process.stdout == "" and f"temporary file in {tmp_path}/none" in process.stderr


def test_progress_is_logged(diff, meilisearch, http_proxy):
    def slow(request):
        time.sleep(3 if is_later_page(request) else 0)
        return play_meilisearch(request, 11 if "/a/" in request.path else 1)

    process = diff(meilisearch, "a", "b", via=http_proxy(meilisearch, slow), expect=1)
    assert process.logs("reading", done=10, total=12)
    assert "\x1b" not in process.stderr


def test_progress_is_a_bar_on_a_terminal(bulkhop, opensearch):
    index = load(opensearch, numbered(range(3)))
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0), open(terminal, "wb"):
        subprocess.run([bulkhop.binary, "diff", index, index, "--sink", opensearch.url], env={},
                       stdout=terminal, stderr=terminal, check=True, timeout=60)
        shown = b""
        while b"changed" not in shown:
            shown += os.read(screen, 65536)
    assert re.match(rb"reading \[ +\] +0% .*\r\x1b\[Kdocuments: ", shown, re.DOTALL)


def test_ignored_fields_do_not_count(diff, engine):
    def document(id, noise, price):
        offers = [{"seen": noise, "price": price}]
        return json.dumps({"id": id, "at": noise, f"tmp_{noise}": 1, "offers": offers})

    a = load(engine, {"1": document(1, 1, 5), "2": document(2, 1, 5)})
    b = load(engine, {"1": document(1, 2, 5), "2": document(2, 2, 6)})
    ignored = ["--ignore", "at", "--ignore", "tmp_*", "--ignore", "/offers/*/seen"]
    report = diff(engine, a, b, "--json", *ignored, expect=1)
    assert counts(report) == [1, 0, 0, 1]
    assert report["examples"]["changed"] == [{"id": "2", "fields": ["offers"]}]
    assert "--ignore: in the pointer" in diff(engine, a, b, "--ignore", "/a~", expect=2).stderr
