"""The input timeout, after which results are withdrawn."""

import time
from collections.abc import Callable


class Watchdog:
    """Tells whether a frame has been segmented within the last `timeout` seconds, on a steady clock or a bag's."""

    def __init__(self, timeout: float, clock_ns: Callable[[], int] = time.monotonic_ns) -> None:
        self.timeout, self._clock_ns = timeout, clock_ns
        self._fed_ns: int | None = None

    def feed(self) -> None:
        """Start the timeout again."""
        self._fed_ns = self._clock_ns()

    def expire(self) -> None:
        """Time out now, as when the back end has failed."""
        self._fed_ns = None

    @property
    def deadline_ns(self) -> int:
        """The time at which it expires, or 0 if it has not been fed."""
        fed_ns = self._fed_ns
        return 0 if fed_ns is None else fed_ns + int(self.timeout * 1e9)

    @property
    def expired(self) -> bool:
        """Whether the last results must be withdrawn."""
        return self._clock_ns() >= self.deadline_ns
