"""Progress through a schedule of steps or of minutes."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from zb_training.recipe import Schedule

_FINAL_RATE = 0.02


@dataclass
class Clock:
    """Measures a run's progress in steps, or in seconds if it has a budget."""

    schedule: Schedule
    budget_seconds: float | None
    steps: int = 1
    earlier_seconds: float = 0
    """Time spent before the run was resumed."""
    reserve_seconds: float = 0
    """Time kept back for the last validation and checkpoint."""
    started: float = field(default_factory=time.monotonic)

    def seconds(self) -> float:
        """Return the run's age in seconds, with the time before it was resumed."""
        return self.earlier_seconds + time.monotonic() - self.started

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the block's time out of the run's age."""
        since = time.monotonic()
        yield
        self.started += time.monotonic() - since

    def progress(self, step: int) -> float:
        """Return the share of the schedule that is done, from 0 to 1."""
        if self.budget_seconds is None:
            return min(step / self.steps, 1)
        return min(self.seconds() / max(self.budget_seconds - self.reserve_seconds, self.budget_seconds / 2), 1)

    def rate_factor(self, step: int, progress: float) -> float:
        """Return the share of the peak learning rate: a linear warm-up times the decay.

        Loading counts against a budget, so the warm-up also takes at least 20 steps.
        """
        warmup = self.schedule.warmup
        rising = min(max(progress / warmup, 0.01), (step + 1) / 20, 1) if warmup else 1
        if self.schedule.decay == "none":
            return rising
        return rising * (_FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * progress)) / 2)
