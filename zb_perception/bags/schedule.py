"""When each of a bag's messages is played: by its stamp, whenever it was recorded and wherever it lies in the file."""

from typing import NamedTuple

import numpy as np

_SECOND_NS = 10**9
# The colour image is played this long after its stamp, so that depth which is stamped a little later comes first.
_COLOUR_DELAY_NS = 20 * 10**6
# More than TF is kept for. What is stamped further from every frame has no use, and is played this far from them.
_MARGIN_NS = 11 * _SECOND_NS
_MIN_RISING_SHARE, _MIN_REPEATS = 0.8, 3


class Index(NamedTuple):
    """For each message, in the order of the files: int64 arrays [N]."""

    streams: np.ndarray
    """The number of its topic. The colour image's is the highest."""
    stamps_ns: np.ndarray
    """0 if it has none."""
    recorded_ns: np.ndarray
    checksums: np.ndarray
    """These order the messages of one topic and stamp."""


def _goes_over(earlier_ns: np.ndarray, later_ns: np.ndarray, period_ns: float) -> bool:
    """Return whether `later_ns` has stamps among `earlier_ns`, and not only before them or in their gaps."""
    earlier_ns = np.sort(earlier_ns)
    ends = [
        np.searchsorted(earlier_ns, later_ns + offset) for offset in (-int(period_ns // 2), int(period_ns // 2) + 1)
    ]
    return int(np.count_nonzero(ends[1] > ends[0])) >= _MIN_REPEATS


def _passes(stamps_ns: np.ndarray) -> list[np.ndarray]:
    """Split the indices of frames, in their order of arrival, where the clock goes back over time that it has shown."""
    steps, starts = np.diff(stamps_ns), [0]
    if (steps > 0).sum() > _MIN_RISING_SHARE * len(steps):
        jumps, period_ns = np.flatnonzero(steps <= -_SECOND_NS) + 1, float(np.median(steps[steps > 0]))
        for jump, end in zip(jumps, [*jumps[1:], len(stamps_ns)], strict=False):
            if _goes_over(stamps_ns[starts[-1] : jump], stamps_ns[jump:end], period_ns):
                starts.append(int(jump))
    return np.split(np.arange(len(stamps_ns)), starts[1:])


def _pass_numbers(times_ns: np.ndarray, recorded_ns: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Return to which pass of the clock each message belongs, where a simulator was reset or a bag played in a loop.

    The order of arrival tells them apart: the recorder's clock, or the file's order if that clock went back too.
    """
    numbers = np.zeros(len(times_ns), np.int64)
    for arrivals in (recorded_ns, np.arange(len(times_ns))):
        frames = colour[np.argsort(arrivals[colour], kind="stable")]
        if len(passes := [frames[part] for part in _passes(times_ns[frames])]) == 1:
            continue
        order, errors = np.argsort(arrivals, kind="stable"), np.full(len(times_ns), np.inf)
        edges = [0, 0, *np.searchsorted(arrivals[order], [arrivals[part[0]] for part in passes[1:]]), *[len(order)] * 2]
        for number, part in enumerate(passes):
            # A message near a jump goes with the frames that came when it did, and have a stamp like its own.
            near, part = order[edges[number] : edges[number + 3]], part[np.argsort(times_ns[part])]
            error = np.abs(np.interp(times_ns[near], times_ns[part], arrivals[part]) - arrivals[near])
            numbers[near[error < errors[near]]], errors[near] = number, np.minimum(error, errors[near])
            numbers[part], errors[part] = number, -1
        break
    return numbers


def _on_the_cameras_clock(index: Index, colour: np.ndarray) -> tuple[np.ndarray, int]:
    """Return each message's time on the colour camera's clock, and by how much the recorder's clock is ahead of it.

    That is its stamp. The time of recording stands in where it has none, or where its whole topic is on another clock.
    """
    stamps_ns, stamped = index.stamps_ns, colour[index.stamps_ns[colour] > 0]
    if not len(stamped):
        return index.recorded_ns.copy(), 0
    lead_ns = int(np.sort(index.recorded_ns[stamped] - stamps_ns[stamped])[len(stamped) // 2])
    first_ns, last_ns = stamps_ns[stamped].min() - _MARGIN_NS, stamps_ns[stamped].max() + _MARGIN_NS
    on_clock = np.isin(index.streams, index.streams[(stamps_ns >= first_ns) & (stamps_ns <= last_ns)])
    return np.where(on_clock & (stamps_ns > 0), stamps_ns, index.recorded_ns - lead_ns), lead_ns


def schedule(index: Index, timeless: np.ndarray, answers: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the messages in the order of playing, and the time at which each of them is played.

    The messages that `timeless` [N] marks come first. Times never go back, and are near the recorder's. The
    first `answers` streams answer the camera's frames, so they keep the order of recording and come after those frames.
    """
    late = index.streams < answers
    arrivals = np.argsort(index.recorded_ns, kind="stable")
    streams, checksums = np.where(late, 0, index.streams), np.where(late, np.argsort(arrivals), index.checksums)
    colour = np.flatnonzero(index.streams == index.streams.max())
    times_ns, lead_ns = _on_the_cameras_clock(index, colour)
    numbers = _pass_numbers(times_ns, index.recorded_ns, colour)
    times_ns[colour] += _COLOUR_DELAY_NS
    # An answer follows the last frame that was recorded before it, at whatever rate the two clocks run.
    arrived = arrivals[index.streams[arrivals] == index.streams.max()]
    counts = np.searchsorted(index.recorded_ns[arrived], index.recorded_ns[late], "right")
    answered = arrived[np.maximum(counts - 1, 0)]
    times_ns[late], numbers[late] = times_ns[answered] + np.where(counts, 1, -1), numbers[answered]
    order = np.lexsort((checksums, streams, times_ns, numbers, ~timeless))
    played_ns, start = np.zeros(len(order), np.int64), int(timeless.sum())
    for part in np.split(np.arange(start, len(order)), np.flatnonzero(np.diff(numbers[order[start:]])) + 1):
        own = order[part]
        frames_ns = times_ns[own[index.streams[own] == index.streams.max()]]
        kept_ns = times_ns[own].clip(frames_ns[0] - _MARGIN_NS, frames_ns[-1] + _MARGIN_NS)
        if part[0] > start:
            lead_ns = played_ns[part[0] - 1] - kept_ns[0]
        played_ns[part] = kept_ns + max(lead_ns - _COLOUR_DELAY_NS * (part[0] == start), -kept_ns[0])
    played_ns[:start] = played_ns[start]
    return order, played_ns
