"""The order of stamps: telling a late message from a clock that has started again, as when a bag loops."""

from zb_perception.errors import ZbError

_JUMP_NS, _MAX_LATE_FRAMES, _FIRST_FRAMES = 10**9, 3, 1000


def clock_jumped_back(latest_ns: int, stamp_ns: int) -> bool:
    """Return whether `stamp_ns` lies too far before `latest_ns` to be merely late."""
    return latest_ns - stamp_ns >= _JUMP_NS


class FrameOrder:
    """Follows the stamps of one camera's frames. A bag that starts again is told by stamps that repeat exactly."""

    def __init__(self) -> None:
        self._latest_ns: int | None = None
        self._late: list[int] = []
        """The stamps, in a row, that lie before the latest but advance among themselves."""
        self._first_stamps: set[int] = set()
        self._repeats = 0
        self.jumps = 0
        """How often the clock has gone back."""

    def advance(self, stamp_ns: int) -> bool:
        """Take the next stamp, and return whether a bag has started again.

        Raise `ZbError` for a frame that is repeated or late, since it must not confirm a target.
        """
        if self._latest_ns is not None and stamp_ns <= self._latest_ns:
            self._late = [*self._late, stamp_ns] if self._late[-1:] < [stamp_ns] else [stamp_ns]
            lasting = stamp_ns < self._latest_ns and len(self._late) >= _MAX_LATE_FRAMES
            if not (lasting or clock_jumped_back(self._latest_ns, stamp_ns)):
                raise ZbError("the image's stamp is no later than the one before")
            self.jumps, self._repeats = self.jumps + 1, 0
        stamps = self._late if stamp_ns in self._late else [stamp_ns]
        self._latest_ns, self._late = stamp_ns, []
        self._repeats += sum(stamp in self._first_stamps for stamp in stamps)
        if restarted := self._repeats >= _MAX_LATE_FRAMES:
            self._first_stamps, self._repeats = set(), 0
        if len(self._first_stamps) < _FIRST_FRAMES:
            self._first_stamps.update(stamps)
        return restarted
