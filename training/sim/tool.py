"""The simulated tool, and where the camera sits on it.

In the tool's frame, +Z points out of the tool and +X lies along the branch that the jaws hold. The origin is at the
middle of a pruner's jaws, or of a picker's mouth.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zb_training.synth.parts import HARDWARE, Parts, Surface
from zb_training.synth.textures import MOTTLE

BODY_RADIUS_M, BODY_LENGTH_M = 0.025, 0.12
JAW_WIDTH_M, JAW_THICKNESS_M, JAW_LENGTH_M, JAW_TIP_M, BLADE_M = 0.04, 0.008, 0.06, 0.01, 0.003
BLADE_GAP_M = 0.012
"""The room that these jaws need between a branch and its parent, since they always open fully."""
SUCTION_M = 0.025
"""How far before its mouth a picker takes hold of berries."""
STROKE_M = 0.12
"""The straight way on which a tool comes in."""

WRIST_FROM_CAMERA = np.eye(4)
"""The camera sits 80 mm above the tool's axis and 160 mm behind its origin, and looks 8° down.

The wrist's frame is the tool's, but for the last joint, which turns the jaws about Z and leaves the camera as it is.
"""
WRIST_FROM_CAMERA[:3, :3] = Rotation.from_euler("ZX", (90, -8), degrees=True).as_matrix()
WRIST_FROM_CAMERA[:3, 3] = 0.08, 0, -0.16


def _outside(*excesses: np.ndarray) -> np.ndarray:
    """Return the distance from a solid, given by how far points lie beyond each pair of its faces."""
    return np.sqrt(sum(np.maximum(excess, 0) ** 2 for excess in excesses))


def _beyond(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.maximum(low - values, values - high)


class Tool(NamedTuple):
    """A pruner, which is a pair of open jaws on a cylinder, or a picker, which is the cylinder alone."""

    has_jaws: bool

    @property
    def body_front_m(self) -> float:
        return -JAW_LENGTH_M * self.has_jaws

    def distance_to_body(self, points: np.ndarray) -> np.ndarray:
        """Return the distance from the cylinder to `points` [..., 3], in the tool's frame."""
        x, y, z = np.moveaxis(points, -1, 0)
        front = self.body_front_m
        return _outside(np.hypot(x, y) - BODY_RADIUS_M, _beyond(z, front - BODY_LENGTH_M, front))

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Return the distance from the whole tool to `points` [..., 3]. The gap between the jaws is part of it."""
        if not self.has_jaws:
            return self.distance_to_body(points)
        x, y, z = np.moveaxis(points, -1, 0)
        jaws = _outside(abs(x) - JAW_THICKNESS_M / 2, abs(y) - JAW_WIDTH_M / 2, _beyond(z, -JAW_LENGTH_M, JAW_TIP_M))
        return np.minimum(jaws, self.distance_to_body(points))

    def holds(self, points: np.ndarray) -> np.ndarray:
        """Return which of `points` [N, 3] lie between the blades, or within the suction of a picker."""
        x, y, z = points.T
        if self.has_jaws:
            between = (abs(x) < BLADE_M / 2) & (abs(y) < JAW_WIDTH_M / 2 - BLADE_M)
            return between & (_beyond(z, -JAW_LENGTH_M, JAW_TIP_M) < 0)
        return (np.hypot(x, y) < BODY_RADIUS_M) & (abs(z) < SUCTION_M)

    def outline(self) -> np.ndarray:
        """Return points [N, 3] whose convex hull holds the tool, however the jaws are turned."""
        rings = [(BODY_RADIUS_M, self.body_front_m), (BODY_RADIUS_M, self.body_front_m - BODY_LENGTH_M)]
        rings += [(JAW_WIDTH_M / 2, JAW_TIP_M)] * self.has_jaws
        turns = np.linspace(0, 2 * np.pi, 48)
        return np.array([(radius * np.cos(turn), radius * np.sin(turn), z) for radius, z in rings for turn in turns])

    def parts(self) -> Parts:
        """Return the tool as the camera sees it."""
        parts, steel, front = Parts(), Surface(MOTTLE, 1500, 0.6), self.body_front_m
        turns, rings = np.linspace(0, 2 * np.pi, 25), ((0, 0), (BODY_RADIUS_M, 0), (BODY_RADIUS_M, BODY_LENGTH_M))
        skin = [[(radius * np.cos(turn), radius * np.sin(turn), front - z) for turn in turns] for radius, z in rings]
        parts.add_sheet(np.array(skin), np.array([0.5, 0.12, 0.02]), steel, HARDWARE)
        for side in (-1, 1) if self.has_jaws else ():
            y = side * (JAW_WIDTH_M / 2 - BLADE_M)
            blade = np.array([(0, y / 3, front), (0, y, front / 2), (0, y, JAW_TIP_M - BLADE_M)])
            parts.add_tube(blade, BLADE_M * np.array([1.3, 1, 0.6]), np.full(3, 0.35), steel, HARDWARE)
        return parts
