"""Keeps a command in the middle of its work for as long as a fault needs to land."""

import re
import threading
import time
from typing import Any

from support.dialects import Dialect

NUMBER = re.compile(rb'"n": ?(\d+)[,}]')
SLOW_RATE = 1000  # messages a second


class Pace:
    """Follows the messages' numbers, and holds back whoever carries one beyond the limit."""

    def __init__(self, limit: int) -> None:
        self.reached = 0
        self._limit: float = limit
        self._is_slow = False
        self._changed = threading.Condition()

    @property
    def is_holding(self) -> bool:
        return self.reached >= self._limit

    def carry(self, numbers: list[int]) -> None:
        with self._changed:
            self.reached = max(self.reached, *numbers)
            self._changed.wait_for(lambda: max(numbers) < self._limit)
        if self._is_slow:
            time.sleep(len(numbers) / SLOW_RATE)

    def carry_documents(self, body: bytes) -> None:
        if numbers := NUMBER.findall(body):
            self.carry([int(number) for number in numbers])

    def creep_to(self, limit: float) -> None:
        self._set(limit, is_slow=True)

    def release(self) -> None:
        self._set(float("inf"), is_slow=False)

    def _set(self, limit: float, is_slow: bool) -> None:
        with self._changed:
            self._limit, self._is_slow = limit, is_slow
            self._changed.notify_all()


class PacedPublishing(Dialect):
    """For a command that writes to the broker, and not to the engine."""

    def __init__(self, pace: Pace) -> None:
        super().__init__()
        self._pace = pace

    def on_properties(self, properties: Any, place: tuple[int, int]) -> None:
        self._pace.carry([self._pace.reached + 1])
