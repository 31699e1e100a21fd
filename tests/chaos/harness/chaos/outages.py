"""When something that a job needs was out of order."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Outages:
    def __init__(self) -> None:
        self._one_at_a_time: threading.Lock = threading.Lock()
        self._last_end: float = 0

    @contextmanager
    def during(self) -> Iterator[None]:
        with self._one_at_a_time:
            self._last_end = math.inf
            try:
                yield
            finally:
                self._last_end = time.monotonic()

    @contextmanager
    def held_off(self) -> Iterator[None]:
        with self._one_at_a_time:
            yield

    def any_since(self, moment: float) -> bool:
        return self._last_end >= moment
