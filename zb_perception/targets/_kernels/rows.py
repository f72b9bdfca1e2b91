"""Arithmetic on whole rows, in place, for other kernels. Each stops at the end of the shorter row."""

import numpy as np

from zb_perception.targets._kernels.compiled import inner, row_loop


@inner
def padded(length: int) -> int:
    """Return the next length of row that a vectorised loop covers with no remainder, which it would take singly."""
    return (length + 63) // 64 * 64


@row_loop
def add(totals: np.ndarray, values: np.ndarray) -> None:
    for x in range(min(len(totals), len(values))):
        totals[x] += values[x]


@row_loop
def set_to_sum(totals: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    for x in range(min(len(totals), len(first), len(second))):
        totals[x] = first[x] + second[x]


@row_loop
def keep_least(least: np.ndarray, values: np.ndarray) -> None:
    for x in range(min(len(least), len(values))):
        least[x] = values[x] if values[x] < least[x] else least[x]


@row_loop
def keep_greatest(greatest: np.ndarray, values: np.ndarray) -> None:
    for x in range(min(len(greatest), len(values))):
        greatest[x] = max(greatest[x], values[x])
