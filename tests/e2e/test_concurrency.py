"""batch.in_flight = "auto"."""

import threading
import time

import pytest

from support.http_proxy import Reply
from support.route import numbered
from support.trial import by_id, rewrites

AUTO = {"batch__in_flight": "auto", "batch__max_messages": 5}


class Distant:
    """Takes a second for a write, and answers 429 above `most` at a time."""

    def __init__(self, most):
        self.most, self.now, self.peak, self.refused = most, 0, 0, 0
        self.lock = threading.Lock()

    def __call__(self, request):
        with self.lock:
            if not request.is_write:
                return None
            if self.now == self.most:
                self.refused += 1
                return Reply(429)
            self.now += 1
            self.peak = max(self.peak, self.now)
        time.sleep(1)
        with self.lock:
            self.now -= 1


@pytest.mark.soak
def test_it_grows_to_eight_at_most_while_the_engine_keeps_up(route_to, opensearch, http_proxy):
    route, engine = route_to(opensearch), Distant(100)
    route.publish(numbered(250))
    assert route.run(sink__url=http_proxy(opensearch, engine).url, **AUTO) == []
    assert route.documents() == by_id(numbered(250))
    assert 5 <= engine.peak <= 8


def test_it_stays_under_what_is_refused_and_keeps_order(route_to, opensearch, http_proxy):
    route, engine, writes = route_to(opensearch), Distant(2), rewrites(80, 30)
    route.publish(writes)
    assert route.run(sink__url=http_proxy(opensearch, engine).url, **AUTO) == []
    assert route.documents() == by_id(writes)
    assert 1 <= engine.refused <= 3


def test_another_word_is_refused(bulkhop):
    process = bulkhop.run("check", "--offline", "--queue", "q", "--index", "i", expect=2,
                          settings={"batch.in_flight": "many"})
    assert "from 1 to 256, or auto" in process.stderr
