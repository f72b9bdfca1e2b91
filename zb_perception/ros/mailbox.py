"""A queue of one, in which the newest item wins."""

import threading
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Mailbox(Generic[_T]):
    """Hands the newest item from one thread to another, and counts those that were overtaken."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._item: _T | None = None
        self.closed = False
        self.received = self.overtaken = 0

    def put(self, item: _T) -> None:
        """Store an item in place of any that was not taken."""
        with self._changed:
            self.received += 1
            self.overtaken += self._item is not None
            self._item = item
            self._changed.notify()

    def take(self, timeout_seconds: float) -> _T | None:
        """Remove and return the newest item. Return None after the timeout, or once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self._item is not None, timeout_seconds)
            item, self._item = self._item, None
            return None if self.closed else item

    def close(self) -> None:
        """Wake the taker, and give it nothing more."""
        with self._changed:
            self.closed = True
            self._changed.notify()
