"""A rebuild's lock ends with the node that its owner was connected to."""

import os

import pytest

from cluster import BYSTANDER, CONNECTED, ORDERED
from support.waiting import wait_until

pytestmark = pytest.mark.exclusive


@pytest.mark.parametrize("verb", ["run", pytest.param("abort", marks=pytest.mark.soak)])
def test_a_rebuild_goes_on_while_its_node_is_down(open_shop, opensearch, broker, cluster, verb):
    shop = open_shop(opensearch)
    broker.declare_queue("quorum", ORDERED, shop.queue)
    shop.go_live()
    os.mkfifo(pipe := shop.folder / "pipe")
    elsewhere = {"broker__url": cluster.url(BYSTANDER)}

    first = shop.start("run", "--from", pipe, broker__url=cluster.url(CONNECTED))
    with open(pipe, "w"):
        wait_until(lambda: shop.status()["state"] == "loading", what="the load")
        shop.change()
        assert "another process" in shop.reindex("abort", expect=1, **elsewhere).stderr
        cluster.kill(CONNECTED)
        first.kill()

    if verb == "run":
        shop.rows["new"] = {"id": "new"}
        shop.reindex("run", "--from", shop.export(), **elsewhere)
    else:
        shop.reindex("abort", **elsewhere)
    assert shop.status()["state"] == {"run": "finished", "abort": "aborted"}[verb]
    shop.await_rows()
    shop.assert_tidy()
