"""How long each stage takes."""

import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager


class Timings:
    """The last `keep` durations of each stage. Stages may be timed in several threads, and read in another."""

    def __init__(self, keep: int = 30) -> None:
        self._keep = keep
        self.ms: dict[str, deque[float]] = {}

    def add(self, stage: str, seconds: float) -> None:
        """Record one duration of `stage`."""
        self.ms.setdefault(stage, deque(maxlen=self._keep)).append(1000 * seconds)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        """Time the block as one duration of `stage`."""
        start = time.perf_counter()
        yield
        self.add(stage, time.perf_counter() - start)

    def medians(self) -> dict[str, float]:
        """Return each stage's median in milliseconds, under the key `<stage>_ms`."""
        copies = {stage: values.copy() for stage, values in self.ms.copy().items()}
        return {f"{stage}_ms": round(statistics.median(values), 1) for stage, values in copies.items() if values}
