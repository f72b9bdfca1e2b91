"""How long each stage takes."""

import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager


class Timings:
    """The latest of each. Stages may be timed in several threads, and read in another."""

    def __init__(self, most: int = 30) -> None:
        self._most = most
        self.ms: dict[str, deque[float]] = {}

    def add(self, stage: str, seconds: float) -> None:
        self.ms.setdefault(stage, deque(maxlen=self._most)).append(1000 * seconds)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.add(stage, time.perf_counter() - start)

    def medians(self) -> dict[str, float]:
        copies = {stage: values.copy() for stage, values in self.ms.copy().items()}
        return {f"{stage}_ms": round(statistics.median(values), 1) for stage, values in copies.items() if values}
