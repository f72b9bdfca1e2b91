"""What a tool can touch, as one table of small balls."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from zb_perception.geometry.poses import interpolate
from zb_perception.geometry.vectors import length, transformed
from zb_training.sim.tool import Tool
from zb_training.synth import parts as columns

SPACING_M = 0.002
"""Between the balls of a branch or a wire, and between the poses of a motion."""
_TOOL_REACH_M = 0.19


class Kind(IntEnum):
    """What a ball is part of. Wires, hoses, poles and the gloves that the generator leaves are hardware."""

    WOOD, BERRY, LEAF, HARDWARE, GLOVE = range(5)


class Solids(NamedTuple):
    """Balls in the world frame, a row to a ball."""

    centres: np.ndarray
    radii: np.ndarray
    kinds: np.ndarray
    owners: np.ndarray
    """The number of the branch or cluster, or of the branch that bears a leaf. Otherwise -1."""
    arcs: np.ndarray
    """How far along that branch."""

    @classmethod
    def of(
        cls,
        centres: np.ndarray,
        radii: np.ndarray | float,
        kind: Kind,
        owners: np.ndarray | int = -1,
        arcs: np.ndarray | float = 0.0,
    ) -> Self:
        """Return balls of one kind."""
        return cls(centres, *(np.broadcast_to(values, len(centres)) for values in (radii, kind, owners, arcs)))

    @classmethod
    def of_cones(cls, rows: np.ndarray, kind: Kind) -> Self:
        """Return the balls that fill the generator's cones."""
        starts, spans = rows[:, columns.A], rows[:, columns.B] - rows[:, columns.A]
        counts = (length(spans) / SPACING_M).astype(int) + 2
        shares = np.concatenate([np.zeros(0), *(np.linspace(0, 1, count) for count in counts)])
        row = np.repeat(np.arange(len(rows)), counts)
        first, last, _ = rows[row, columns.C].T
        return cls.of(starts[row] + shares[:, None] * spans[row], first + shares * (last - first), kind)

    @classmethod
    def joined(cls, *tables: Self) -> Self:
        """Return the balls of all `tables`."""
        return cls(*map(np.concatenate, zip(*tables, strict=True)))

    def where(self, rows: np.ndarray) -> Self:
        """Return the balls that the mask `rows` selects."""
        return type(self)(*(column[rows] for column in self))

    def near(self, point: np.ndarray, reach_m: float) -> Self:
        """Return the balls that come within `reach_m` of `point`."""
        return self.where(length(self.centres - point) < reach_m + self.radii)

    def in_frame(self, pose: np.ndarray) -> np.ndarray:
        """Return the centres in the frame that has this 4x4 pose."""
        return transformed(np.linalg.inv(pose), self.centres)

    def touched(self, tool: Tool, start: np.ndarray, end: np.ndarray) -> Self:
        """Return the balls that the tool touches as it moves straight from the pose `start` to `end`."""
        travel_m = float(length(end[:3, 3] - start[:3, 3]))
        near = self.near((start[:3, 3] + end[:3, 3]) / 2, travel_m / 2 + _TOOL_REACH_M)
        # No point of the tool moves further than this.
        furthest_m = travel_m + _TOOL_REACH_M * np.linalg.norm(end[:3, :3] - start[:3, :3])
        hit = np.zeros(len(near.radii), bool)
        # A ball that is far from the tool need not be looked at until the tool can have got there.
        safe_until, count = np.zeros(len(hit)), int(furthest_m / SPACING_M) + 2
        for share in np.linspace(0, 1, count):
            rows = np.flatnonzero(~hit & (safe_until <= share * furthest_m))
            if len(rows):
                points = transformed(np.linalg.inv(interpolate(start, end, share)), near.centres[rows])
                gaps = tool.distance(points) - near.radii[rows]
                hit[rows], safe_until[rows] = gaps <= 0, share * furthest_m + gaps
        return near.where(hit)
