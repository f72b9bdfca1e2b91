"""Score thresholds chosen on a validation set."""

import numpy as np

from zb_perception.classes import INTERFERING, RETAINED
from zb_perception.evaluation.matches import Matches

_CANDIDATES = np.arange(10, 96) / 100
_MIN_INSTANCES, _AS_GOOD = 10, 0.01
# A branch that is wrongly called interfering may be cut, and retained wood that is missed protects nothing.
_WEIGHT_OF_RECALL = dict.fromkeys(INTERFERING, 0.5) | {RETAINED: 2.0}


def choose_threshold(name: str, matches: Matches) -> float | None:
    """Return the middle of the thresholds with nearly the best F-score, or None if there are too few instances."""
    passed, weight = matches.scores >= _CANDIDATES[:, None], _WEIGHT_OF_RECALL.get(name, 1.0) ** 2
    right, actual = (passed & matches.right[0]).sum(1), matches.actual.sum()
    if actual < _MIN_INSTANCES or not right.any():
        return None
    scores = (1 + weight) * right / (weight * actual + (passed & matches.counted[0]).sum(1))
    good = _CANDIDATES[scores >= scores.max() - _AS_GOOD]
    return float(good[len(good) // 2])
