"""A cut or a pick, and the reasons for which one is withheld."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from zb_perception.camera import Camera
from zb_perception.classes import CLUSTER
from zb_perception.targets._kernels.vec3 import Cylinder, Vec3, cross, vec3

Refusal = Literal[
    "no_gravity",
    "model_lacks_retained",
    "synthetic_model",
    "base_out_of_view",
    "base_hidden",
    "partly_hidden",
    "poor_depth",
    "misregistered",
    "ambiguous",
    "out_of_range",
    "too_thick",
    "class_unsure",
    "class_contradicted",
    "no_rival",
    "rival_chosen",
    "carries_retained",
    "carries_fruit",
    "second_cut",
    "no_approach",
    "approach_unseen",
    "camera_too_fast",
    "scene_moving",
    "swaying",
    "miscalibrated",
    "unconfirmed",
    "stale",
    "done",
    "skipped",
]
Abort = Literal["way_entered", "moved", "lost", "blind_timeout", "no_input", "unknown_id"]
"""The refusals that only a claimed target has."""
State = Literal["tracked", "blind", "offered", "skipped", "unverified", "removed", "still_there"]


class RefusedError(Exception):
    """Ends a measurement that cannot go on."""

    def __init__(self, reason: Refusal) -> None:
        self.reason = reason


def rotation_from(x: Vec3, z: Vec3) -> np.ndarray:
    """Return the rotation whose columns are the unit vectors x, z cross x, and z."""
    return np.array([x, cross(z, x), z]).T


@dataclass(frozen=True, eq=False)
class Target:
    """A cut or a pick, in metres. Act on it only if `refusal` is None. What could not be measured is NaN."""

    class_name: str
    score: float
    instance: int | None
    """Its index in the frame's instances. None for a track that this frame does not show."""
    refusal: Refusal | Abort | None = None
    position: np.ndarray = field(default_factory=lambda: np.full(3, np.nan))
    """The cut, on the branch's centre line, or the cluster's centre."""
    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
    """Columns X (base to tip, or away from the stalk), Y, and Z (the way the tool moves)."""
    size: np.ndarray = field(default_factory=lambda: np.full(3, np.nan))
    """A cut's stub length, diameter and diameter, or a cluster's extent along X, Y and Z."""
    covariance: np.ndarray = field(default_factory=lambda: np.full((3, 3), np.nan))
    """Of the position."""
    axis_error: float = np.nan
    """Standard deviation of X, in radians."""
    stalk: np.ndarray | None = None
    """Where to cut a cluster off, if that can be told."""
    parents: tuple[Cylinder, ...] = ()
    """The wood that a cut's branch forks from."""
    id: str = ""
    seen_ns: int = 0
    state: State | None = None
    """Of a claimed target or an entry of the inventory, unless it has a refusal."""
    stalk_diameter: float = np.nan
    """Of the twig that bears a cluster, where it enters. NaN unless `stalk` is given."""
    redness: float = np.nan
    """A cluster's (red - green) / (red + green), from -1 to 1. NaN for a cut, or with no colour image."""

    @property
    def is_cut(self) -> bool:
        """Whether it is a cut, and not a pick."""
        return self.class_name != CLUSTER

    @property
    def located(self) -> bool:
        """Whether its position could be measured."""
        return not math.isnan(self.position[0])

    @property
    def axis(self) -> np.ndarray:
        """The unit vector X."""
        return self.rotation[:, 0]

    @property
    def diameter(self) -> float:
        """The branch's diameter in metres, or the cluster's width."""
        return float(self.size[1])

    @property
    def cylinder(self) -> Cylinder:
        """The branch at the cut."""
        return Cylinder(vec3(self.position), vec3(self.axis), self.diameter / 2)

    def replace(self, **changes: Any) -> "Target":
        """Return a copy with these fields changed."""
        return Target(**vars(self) | changes)

    def refused(self, reason: Refusal | Abort | None) -> "Target":
        """Return it with this refusal, unless it has one already."""
        return self if self.refusal or not reason else self.replace(refusal=reason, state=None)

    def transformed(self, matrix: np.ndarray) -> "Target":
        """Return it in another frame. `matrix` is new_from_old, 4x4."""
        if not self.located:
            return self
        turn, shift = matrix[:3, :3].copy(), matrix[:3, 3]
        return self.replace(
            position=turn.dot(self.position) + shift,
            rotation=turn.dot(self.rotation),
            covariance=turn.dot(self.covariance).dot(turn.T),
            stalk=None if self.stalk is None else turn.dot(self.stalk) + shift,
            parents=tuple(parent.transformed(matrix) for parent in self.parents),
        )


class CutPoint(NamedTuple):
    """A cut in the image, for visual servoing. It never authorises a cut."""

    instance: int
    pixel: np.ndarray
    """x and y, where the centre of pixel i is at i."""
    angle: float
    """From base to tip, in radians from the image's x towards its y."""
    width: float
    """The branch's, in pixels."""

    @classmethod
    def of(cls, instance: int, cut: Cylinder, camera: Camera) -> "CutPoint":
        """Project a cut, given in the optical frame, into the image."""
        pixel, ahead = camera.project(np.array([cut.point, cut.at(0.005)]))
        angle = math.atan2(ahead[1] - pixel[1], ahead[0] - pixel[0])
        return cls(instance, pixel, angle, 2 * cut.radius * camera.fx / cut.point[2])
