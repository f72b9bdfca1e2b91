"""The order of stamps: telling a late message from a clock that has started again, as when a bag loops."""

from zb_perception.errors import ZbError

_JUMP_NS, _MAX_LATE_FRAMES = 10**9, 3


def clock_jumped_back(latest_ns: int, stamp_ns: int) -> bool:
    """Return whether `stamp_ns` lies too far before `latest_ns` to be merely late."""
    return latest_ns - stamp_ns >= _JUMP_NS


class FrameOrder:
    """Follows the stamps of one camera's frames."""

    def __init__(self) -> None:
        self._latest_ns: int | None = None
        self._late_frames = 0

    def advance(self, stamp_ns: int) -> bool:
        """Take the next stamp, and return whether the clock has started again.

        Raise `ZbError` for a frame that is repeated or late, since it must not confirm a target.
        """
        restarted = False
        if self._latest_ns is not None and stamp_ns <= self._latest_ns:
            self._late_frames += stamp_ns < self._latest_ns
            restarted = clock_jumped_back(self._latest_ns, stamp_ns) or self._late_frames >= _MAX_LATE_FRAMES
            if not restarted:
                raise ZbError("the image's stamp is no later than the one before")
        self._latest_ns, self._late_frames = stamp_ns, 0
        return restarted
