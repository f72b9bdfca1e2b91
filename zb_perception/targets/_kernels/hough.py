"""A Hough transform for lines that run down a grid, by adding up shifted rows.

A line's slope is the number of columns that it moves to the right, from the first row to the last. Within a strip of a
few rows, all lines take one of a few paths, whose sums they share. That is ten times as quick as a vote from each cell.
"""

import numpy as np

from zb_perception.targets._kernels import rows
from zb_perception.targets._kernels.compiled import Grid, inner, kernel

_STRIP = 7


@inner
def _shift(slope: int, y: int, height: int) -> int:
    return int(slope * y * (1 / (height - 1)) + 0.5)


@inner
def _sum_paths(strip: np.ndarray, paths: np.ndarray, shifts: np.ndarray) -> None:
    """Sum a strip along each path. Path 1 is its first row. Path n goes on down as 2n, or to the right as 2n + 1."""
    rows.set_to_sum(paths[1], paths[0], strip[0])
    for y in range(1, _STRIP):
        for path in range(1 << y, 2 << y):
            shifts[path] = shifts[path >> 1] + (path & 1)
            rows.set_to_sum(paths[path], paths[path >> 1], strip[y, shifts[path] :])


@inner
def _vote(cells: np.ndarray, height: int, paths: np.ndarray, shifts: np.ndarray, votes: np.ndarray) -> None:
    for top in range(0, height, _STRIP):
        _sum_paths(cells[top : top + _STRIP], paths, shifts)
        for slope in range(height):
            path = 1
            for y in range(top + 1, top + _STRIP):
                path = 2 * path + min(_shift(slope, y, height) - _shift(slope, y - 1, height), 1)
            rows.add(votes[slope + 1, height - _shift(slope, top, height) :], paths[path])


@inner
def _list_peaks(votes: np.ndarray, least: int, peaks: np.ndarray) -> int:
    count = 0
    for slope in range(1, len(votes) - 1):
        line, most = votes[slope], np.int16(0)
        for x in range(len(line)):
            most = max(most, line[x])
        for x in range(1, len(line) - 1 if most > least else 0):
            if line[x] > max(least, line[x - 1], votes[slope - 1, x]) and line[x] >= max(
                line[x + 1], votes[slope + 1, x]
            ):
                peaks[count, 0], peaks[count, 1], peaks[count, 2] = line[x], x - (len(votes) - 2) - _STRIP, slope - 1
                count += 1
    return count


@kernel
def peaks(flags: Grid, least: int) -> np.ndarray:
    """Return the lines through more than `least` flags that no neighbouring line beats.

    A row is a line's votes, its column in the first row, and its slope, which is from 0 up to 45 degrees.
    """
    height, width = flags.shape
    lanes = rows.padded(width + _STRIP)
    cells, paths = np.zeros((height + _STRIP, lanes + _STRIP), np.int16), np.zeros((1 << _STRIP, lanes), np.int16)
    for y in range(height):
        rows.add(cells[y, _STRIP:], flags[y])
    votes = np.zeros((height + 2, height + lanes), np.int16)
    _vote(cells, height, paths, np.zeros(1 << _STRIP, np.int64), votes)
    found = np.empty((votes.size // 2, 3), np.int16)
    return found[: _list_peaks(votes, least, found)]


@kernel
def count_along(flags: Grid, drawn: Grid, hidden: Grid, column: int, slope: int) -> tuple[int, int, int, int]:
    """Count a line's cells that are not `hidden`, and the `flags` among those that are not `drawn`.

    Also return the first and the last row in which it is on the grid. `drawn` may be a finer grid.
    """
    (height, width), scale = flags.shape, len(drawn) // len(flags)
    exposed, new, first, last = 0, 0, height, 0
    for y in range(height):
        x = column + _shift(slope, y, height)
        if 0 <= x < width:
            first, last = min(first, y), y
            if not hidden[y, x]:
                exposed, new = exposed + 1, new + (flags[y, x] > drawn[y * scale + scale // 2, x * scale + scale // 2])
    return exposed, new, first, last
