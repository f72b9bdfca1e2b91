"""The places from which a camera looks at a plant."""

from typing import NamedTuple

import numpy as np

from zb_perception.geometry.vectors import length, unit
from zb_training.synth.fruit import Cluster
from zb_training.synth.plants import Form
from zb_training.synth.pruning_rules import UP
from zb_training.synth.tree import Branch, heading

_CLEAR_OF_THE_LENS_M, _LOWEST_M = 0.22, 0.18


def looking(eye: np.ndarray, focus: np.ndarray, roll: float) -> np.ndarray:
    """Return world_from_camera, 4x4, for an optical frame at `eye` that looks at `focus`."""
    ahead = unit(focus - eye)
    level = unit(np.cross(ahead, UP))
    right = np.cos(roll) * level + np.sin(roll) * np.cross(ahead, level)
    return np.vstack([np.column_stack([right, np.cross(ahead, right), ahead, eye]), [0, 0, 0, 1]])


class Site(NamedTuple):
    """A place from which a camera looks at part of a tree, in the world frame."""

    focus: np.ndarray
    eye: np.ndarray

    @property
    def sideways(self) -> np.ndarray:
        return unit(np.cross(self.focus - self.eye, UP))

    def passing(self, share: float, travel_m: float) -> np.ndarray:
        """Return world_from_camera at `share` of a pass of `travel_m`, which turns a little towards the focus."""
        shift = (share - 0.5) * travel_m * self.sideways
        lift = 0.08 * travel_m * np.sin(2 * np.pi * share) * UP
        return looking(self.eye + shift + lift, self.focus + 0.6 * shift, 0.05 * np.cos(3 * share))


class SitePicker:
    """Draws sites at one plant, within `distance_m` of what they look at. A row is seen from its -y side."""

    def __init__(
        self, branches: list[Branch], clusters: list[Cluster], form: Form, distance_m: tuple[float, float]
    ) -> None:
        self._trunk, self._clusters, self._form, self._distance_m = branches[0], clusters, form, distance_m
        self._shoots = [branch for branch in branches if branch.role == "shoot"]
        self._points = np.concatenate([branch.points[::2] for branch in branches])
        self._radii = np.concatenate([branch.radii[::2] for branch in branches])

    def draw(self, rng: np.random.Generator, *, trunk: bool) -> Site:
        """Draw a site before the `trunk` or else the crown, with nothing against the lens."""
        for _ in range(50):
            site = self._at_trunk(rng) if trunk else self._at_crown(rng)
            if site.eye[2] > _LOWEST_M and (length(self._points - site.eye) - self._radii).min() > _CLEAR_OF_THE_LENS_M:
                break
        return site

    def _distance(self, rng: np.random.Generator, likeliest_share: float) -> float:
        return rng.triangular(*np.interp([0, likeliest_share, 1], [0, 1], self._distance_m))

    def _at_trunk(self, rng: np.random.Generator) -> Site:
        """Low, and level or looking down, as from a vehicle in the alley."""
        focus = self._trunk.at(np.array(rng.uniform(0.18, 0.65)))
        azimuth = rng.uniform(0, 2 * np.pi) if self._form == "open_centre" else rng.normal(-np.pi / 2, 0.3)
        return Site(focus, focus + heading(azimuth, rng.triangular(50, 87, 97)) * self._distance(rng, 0.45))

    def _at_crown(self, rng: np.random.Generator) -> Site:
        """Mostly side-on to a limb, as a robot stands to prune it."""
        # Few limbs are thin enough to have a competitor, so the camera seeks those out.
        odds = np.array([np.exp(-s.points[0, 2]) * (2.5 if s.class_name == "competitive" else 1) for s in self._shoots])
        if self._form != "open_centre":  # A row has no ends.
            odds *= np.exp(-2 * np.array([shoot.points[0, 0] for shoot in self._shoots]) ** 2)
        shoot = self._shoots[rng.choice(len(odds), p=odds / odds.sum())]
        assert shoot.parent is not None
        focus, tangent = shoot.points[0] + 0.06 * UP, shoot.parent.tangents[shoot.fork]
        if self._clusters:
            gaps = length(np.array([cluster.stalk for cluster in self._clusters]) - focus)
            focus = self._clusters[rng.choice(np.argsort(gaps)[:4])].centre
        if self._form == "open_centre":
            azimuth = np.arctan2(tangent[1], tangent[0]) + rng.choice([-1, 1]) * np.pi / 2
            azimuth += rng.normal(0, 0.3 if rng.random() < 0.85 else 1.2)
            distance = self._distance(rng, 0.1 if self._clusters else 0.25)
        else:
            focus = focus + rng.uniform(0, 0.15) * UP
            azimuth, distance = (
                rng.normal(-np.pi / 2, 0.25),
                self._distance(rng, 0.8 if self._form == "cordon" else 0.55),
            )
        return Site(focus, focus + heading(azimuth, 86 + np.clip(rng.normal(0, 12), -28, 28)) * distance)
