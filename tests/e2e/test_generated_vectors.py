"""Vectors that an engine makes by itself. No local server does, so a proxy adds them to replies."""

import json
from dataclasses import replace

import pytest

from support.broker import Message
from support.http_proxy import Reply
from support.verifying import Audit

GIVEN = {"embeddings": [[3.0]], "regenerate": False}


def generated(index):
    """A model never gives quite the same numbers twice."""
    return {"embeddings": [[hash(index) % 1000]], "regenerate": True}


def inferred(index):
    return {"text": {"inference": {"chunks": [hash(index) % 1000]}}}


class Inference:
    """A hook that plays Elasticsearch. Each index has a semantic_text field by `model(index)`."""

    def __init__(self, proxy, model=lambda index: "a"):
        self.proxy, self.model, self.written = proxy, model, []

    def __call__(self, request):
        if request.is_write:
            self.written += [json.loads(op.source) for op in request.operations() if op.source]
            return None
        if request.path.endswith("/_mapping"):
            index = request.path.split("/")[1]
            field = {"type": "semantic_text", "inference_id": self.model(index)}
            return Reply(200, {index: {"mappings": {"properties": {"text": field}}}})
        reply = self.proxy.forward(request)
        body = reply.json()
        for hit in body.get("docs", []) + body.get("hits", {}).get("hits", []):
            if "_source" in hit and "rev" in hit["_source"]:
                hit["_source"]["_inference_fields"] = inferred(hit["_index"])
        return Reply(reply.status, body)


class Embedding:
    """A hook that plays Meilisearch. `shown(index)` is the `_vectors` of its documents."""

    def __init__(self, proxy, shown, embedders=lambda index: {}):
        self.proxy, self.shown, self.embedders, self.written = proxy, shown, embedders, []

    def __call__(self, request):
        index = request.path.split("/")[2:3]
        if request.is_write and request.headers["Content-Type"] == "application/x-ndjson":
            documents = [json.loads(line) for line in request.body.splitlines()]
            self.written += [document.pop("_vectors", None) for document in documents]
            del request.headers["Content-Length"]
            body = "\n".join(map(json.dumps, documents)).encode()
            return self.proxy.forward(replace(request, raw_body=body))
        if request.method == "GET" and request.path.endswith("/settings"):
            return Reply(200, {"embedders": self.embedders(*index)})
        if request.method == "PATCH":
            del request.headers["Content-Length"]
            return self.proxy.forward(replace(request, raw_body=b"{}"))
        if "retrieveVectors" in request.path:
            page = self.proxy.forward(replace(request, path=request.path.split("&retrieve")[0]))
            results = [{**at, "_vectors": self.shown(*index)} for at in page.json()["results"]]
            return Reply(200, {**page.json(), "results": results})


def test_what_elasticsearch_inferred_is_no_content(open_shop, opensearch, http_proxy):
    shop, twin, proxy = open_shop(opensearch, 3), opensearch.create_index(), http_proxy(opensearch)
    proxy.hook = Inference(proxy)
    shop.settings["sink.url"] = proxy.url
    opensearch.store(twin, list(shop.rows.values()))
    shop.bulkhop.run("diff", shop.index, twin, settings=shop.settings)
    Audit(shop).run_on(list(shop.rows.values()), "--no-live")


def test_an_update_does_not_write_back_what_was_inferred(route_to, opensearch, http_proxy):
    route, proxy = route_to(opensearch), http_proxy(opensearch)
    proxy.hook = inference = Inference(proxy)
    opensearch.store(route.index, [{"id": 1, "rev": 1, "text": "old"}])
    route.publish([Message({"id": 1, "rev": 2, "text": "new"}, {"op": "update"})])
    assert route.run(sink__url=proxy.url, mapping__version="{/rev}", mapping__version_field="rev",
                     sink__tombstones=opensearch.index_name()) == []
    assert inference.written == [{"id": 1, "rev": 2, "text": "new"}]


@pytest.mark.parametrize("model", ["same", "another"])
def test_a_copy_keeps_what_the_same_model_inferred(open_shop, opensearch, http_proxy, model):
    shop, proxy = open_shop(opensearch, 3), http_proxy(opensearch)
    proxy.hook = inference = Inference(
        proxy, lambda index: model if index.startswith(f"{shop.index}-") else "same")
    shop.reindex("run", "--no-live", "--from", f"index:{shop.index}", sink__url=proxy.url)
    assert ["_inference_fields" in at for at in inference.written] == [model == "same"] * 3


@pytest.mark.parametrize("shown", [lambda index: {}, lambda index: {"e": generated(index)}],
                         ids=["no embedder", "embedder"])
def test_what_meilisearch_added_is_no_content(open_shop, meilisearch, http_proxy, shown):
    """The twin is on an older release, or else has vectors of its own."""
    shop, twin, proxy = open_shop(meilisearch, 3), meilisearch.index_name(), http_proxy(meilisearch)
    embedding = Embedding(proxy, shown)
    proxy.hook = lambda request: None if twin in request.path and not shown(twin) else embedding(
        request)
    meilisearch.store(twin, list(shop.rows.values()))
    shop.bulkhop.run("diff", shop.index, twin, settings=shop.settings | {"sink.url": proxy.url})


def test_a_copy_keeps_only_the_vectors_of_unchanged_embedders(open_shop, meilisearch, http_proxy):
    def embedders(index):
        newer = "new" if index != shop.index else "old"
        return {"same": {"source": "ollama", "model": "m"},
                "model": {"source": "ollama", "model": newer},
                "template": {"source": "ollama", "model": "m", "documentTemplate": newer},
                "given": {"source": "ollama", "model": newer}}

    shop, proxy = open_shop(meilisearch, 3), http_proxy(meilisearch)
    made = generated(shop.index)
    vectors = {"same": made, "model": made, "template": made, "given": GIVEN}
    proxy.hook = embedding = Embedding(proxy, lambda index: vectors, embedders)
    shop.reindex("run", "--no-live", "--from", f"index:{shop.index}", sink__url=proxy.url)
    assert embedding.written == [{"same": made, "given": GIVEN}] * 3
