"""A replay's inventory, tree by tree, as a page and two CSV files."""

import csv
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from zb_perception.classes import CLUSTER, INTERFERING
from zb_perception.geometry.vectors import length
from zb_perception.targets.target import Target
from zb_perception.viz.pages import write_page

TREE_GAP_M = 1.0
"""Targets on one crown lie closer together than this, and most crowns further apart."""
_CLASSES = (CLUSTER, *INTERFERING)
_OUTCOMES = ("removed", "still_there", "unverified", "skipped", "offered", "withheld")
_PAGE_TREES, _PAGE_TARGETS = 500, 5000


class _Row(NamedTuple):
    """A line of inventory.csv. What was not measured is None."""

    tree: int
    id: str
    class_name: str
    outcome: str
    refusal: str | None
    diameter_mm: float | None
    stalk_diameter_mm: float | None
    redness: float | None
    x_m: float
    y_m: float
    z_m: float


_TARGET_COLUMNS = [name.removesuffix("_name") for name in _Row._fields]
_TREE_COLUMNS = ["tree", "x_m", "y_m", *_CLASSES, *_OUTCOMES, "median_redness", "median_branch_diameter_mm"]


def group_by_place(positions: np.ndarray, gap_m: float) -> list[list[int]]:
    """Return the groups of `positions` [N, n] that no gap over `gap_m` divides, in the order of their first members."""
    left, groups = np.ones(len(positions), bool), []
    for first in range(len(positions)):
        if left[first]:
            group, left[first] = [first], False
            for member in group:
                near = np.flatnonzero(left & (length(positions - positions[member]) <= gap_m))
                left[near] = False
                group += near.tolist()
            groups.append(sorted(group))
    return groups


def _measured(value: float, digits: int) -> float | None:
    return round(float(value), digits) if math.isfinite(value) else None


def _row(tree: int, target: Target) -> _Row:
    sizes = _measured(1000 * target.diameter, 1), _measured(1000 * target.stalk_diameter, 1)
    x, y, z = target.position.round(4).tolist()
    outcome = target.state or "withheld"
    return _Row(
        tree, target.id, target.class_name, outcome, target.refusal, *sizes, _measured(target.redness, 3), x, y, z
    )


def _spread(values: Iterable[float | None], digits: int) -> tuple[float, float, float] | None:
    """Return the least, the median and the greatest of the values that were measured."""
    known = [value for value in values if value is not None]
    return (min(known), round(median(known), digits), max(known)) if known else None


def _totals(rows: list[_Row]) -> dict[str, Any]:
    """Return a tree's line of trees.csv."""
    counts = Counter(name for row in rows for name in (row.class_name, row.outcome))
    redness = _spread((row.redness for row in rows), 3)
    diameter = _spread((row.diameter_mm for row in rows if row.class_name != CLUSTER), 1)
    place = np.median([(row.x_m, row.y_m) for row in rows], 0).round(2).tolist()
    values = [counts[name] for name in (*_CLASSES, *_OUTCOMES)] + [redness and redness[1], diameter and diameter[1]]
    return dict(zip(_TREE_COLUMNS, [rows[0].tree, *place, *values], strict=True))


def _by_class(rows: list[_Row]) -> dict[str, Any]:
    return {
        name: {
            "outcomes": Counter(row.outcome for row in own),
            "count": len(own),
            "diameters": _spread((row.diameter_mm for row in own), 1),
            "redness": _spread((row.redness for row in own), 3),
        }
        for name in _CLASSES
        if (own := [row for row in rows if row.class_name == name])
    }


class Trees:
    """Writes inventories into `folder`. What it keeps for the page does not grow beyond a limit.

    A tree is what was found between two resets, with no level gap wider than `gap_m` in it. With None for that, as when
    there is no world frame to be level in, resets alone divide trees.
    """

    def __init__(self, folder: Path, gap_m: float | None) -> None:
        self._folder, self._gap_m = folder, gap_m
        self.count = self._targets = 0
        self._shown: list[dict[str, Any]] = []
        self._append("inventory.csv", [_TARGET_COLUMNS])
        self._append("trees.csv", [_TREE_COLUMNS])

    def _append(self, name: str, lines: Iterable[Iterable[Any]]) -> None:
        with (self._folder / name).open("a", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(lines)

    def add(self, inventory: Sequence[Target]) -> None:
        """Take the inventory as it is before a reset, or at the end."""
        places = np.array([target.position[:2] for target in inventory])
        for group in group_by_place(places, math.inf if self._gap_m is None else self._gap_m):
            self.count, self._targets = self.count + 1, self._targets + len(group)
            rows = [_row(self.count, inventory[index]) for index in group]
            totals = _totals(rows)
            self._append("inventory.csv", rows)
            self._append("trees.csv", [totals.values()])
            if self.count <= _PAGE_TREES:
                listed = rows if self._targets <= _PAGE_TARGETS else []
                self._shown.append({"totals": totals, "classes": _by_class(rows), "rows": listed})

    def write_page(self, bag: str, frame_id: str) -> None:
        """Write trees.html. `frame_id` is the world frame, if there is one."""
        names = {"bag": bag, "frame_id": frame_id, "classes": _CLASSES, "outcomes": _OUTCOMES}
        write_page(
            self._folder / "trees.html", "trees.html", trees=self._shown, count=self.count, gap_m=self._gap_m, **names
        )
