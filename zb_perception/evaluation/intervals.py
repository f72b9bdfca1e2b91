"""Bootstrap intervals: how far the figures would move on other photos of the same kind."""

from typing import Any

import numpy as np

from zb_perception.evaluation.matches import Matches, interval, resamples


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)


def bootstrap(kind: str, matches: dict[str, Matches], confusions: np.ndarray) -> dict[str, Any]:
    """Return 95% `intervals`, overall and under `classes`. `confusions` has a matrix for each photo."""
    draws = []
    for weights in resamples(len(confusions)):
        levels = np.array([[own.precisions(weights, level).mean() for level in range(10)] for own in matches.values()])
        total = np.tensordot(weights, confusions, 1)
        right, actual, detected = total.diagonal()[:-1], total.sum(1)[:-1], total.sum(0)[:-1]
        rates = _ratio(right, detected), _ratio(right, actual), _ratio(2 * right, actual + detected)
        draws.append([levels.mean(1), levels[:, 0], *rates])
    names = f"{kind}_ap", f"{kind}_ap50", "precision", "recall", "f1"
    by_figure = dict(zip(names, np.transpose(draws, (1, 0, 2)), strict=True))
    overall = {name: _ratio(np.nansum(by_figure[name], 1), (by_figure[name] >= 0).sum(1)) for name in names[:2]}
    return {
        "intervals": {name: interval(values) for name, values in overall.items()},
        "classes": {
            class_name: {"intervals": {name: interval(values[:, index]) for name, values in by_figure.items()}}
            for index, class_name in enumerate(matches)
        },
    }
