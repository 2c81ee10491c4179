"""The Spring AMQP and Celery recipes, with the real libraries."""

import subprocess

import celery

from changes import documented
from programs import HERE, java


def drain(bulkhop, broker, queue, engine, recipe, folder):
    (folder / "recipe.conf").write_text(documented(recipe, "libconfig"))
    index = engine.index_name()
    bulkhop.run("run", "--until-empty", "-c", folder / "recipe.conf", "--broker", broker.url,
                "--queue", queue, "--engine", engine.name, "--sink", engine.url, "--index", index)
    return engine.documents(index), broker.drain(f"{queue}.dead")


def test_spring_amqp(bulkhop, broker, opensearch, tmp_path):
    queue = broker.declare_queue("classic")
    subprocess.run(java("spring", HERE / "spring/Shop.java", broker.url, queue),
                   check=True, timeout=120)

    documents, parked = drain(bulkhop, broker, queue, opensearch, "Spring AMQP", tmp_path)

    # A List does not say what it holds, so its removals could not be told from saves.
    assert [message.headers["__ContentTypeId__"] for message in parked] == ["java.lang.Object"]
    assert documents == {
        str(id): {"id": id, "version": version, "name": name, "price": 9.5}
        for id, version, name in [(1, 3, "théière"), (2, 1, "pot"), (4, 1, "jug"), (6, 1, "mug")]
    }


def test_celery(bulkhop, broker, engine, tmp_path):
    queue = broker.queue_name()
    broker.exchange_name(queue)
    with celery.Celery(broker=broker.url, set_as_current=False) as app:
        app.conf.task_default_queue = queue
        app.conf.broker_transport_options = {"confirm_publish": True}
        for id, compression in [(7, None), (8, "gzip"), (9, "zlib")]:
            document = {"id": id, "name": "théière"}
            app.send_task("search.save", [id], {"doc": document}, compression=compression)
        app.send_task("search.remove", kwargs={"pk": 9})
        app.send_task("mail.send", [7])

    documents, parked = drain(bulkhop, broker, queue, engine, "Celery", tmp_path)

    assert documents == {str(id): {"id": id, "name": "théière"} for id in (7, 8)}
    assert [message.headers["task"] for message in parked] == ["mail.send"]
