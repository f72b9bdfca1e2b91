"""The skeleton of a tree, whose trunk stands at the origin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from zb_perception.geometry.vectors import across, length, unit
from zb_training.synth import pruning_rules
from zb_training.synth.pruning_rules import UP

_STEP = 0.025
_HABITS = {"retained": 0.2, "upright": 0.27, "centripetal": 0.25, "competitive": 0.28}


@dataclass(eq=False)
class Branch:
    """One branch's centre line and radii, in metres in the world frame."""

    points: np.ndarray
    """[N, 3] the centre line, evenly spaced. It starts on the parent's."""
    radii: np.ndarray
    role: str
    """trunk, limb (bears shoots), shoot or twig (short, and bears fruit)."""
    parent: "Branch | None" = None
    fork: int = 0
    """Which of the parent's points it starts from."""
    class_name: str = "retained"

    @cached_property
    def arc(self) -> np.ndarray:
        """The distance of each point from the base, along the centre line."""
        return np.r_[0, length(np.diff(self.points, axis=0)).cumsum()]

    @cached_property
    def tangents(self) -> np.ndarray:
        """The unit direction at each point."""
        return unit(np.gradient(self.points, axis=0))

    def at(self, arc: np.ndarray) -> np.ndarray:
        """Return the point that lies `arc` metres along the centre line."""
        return np.stack([np.interp(arc, self.arc, values) for values in self.points.T], -1)

    def radius_at(self, arc: np.ndarray) -> np.ndarray:
        """Return the radius at `arc` metres along the centre line."""
        return np.interp(arc, self.arc, self.radii)


def heading(azimuth: float, degrees_from_up: float) -> np.ndarray:
    """Return the unit vector at `azimuth` radians about the vertical, and `degrees_from_up` from it."""
    tilt = np.radians(degrees_from_up)
    return np.array([np.sin(tilt) * np.cos(azimuth), np.sin(tilt) * np.sin(azimuth), np.cos(tilt)])


class _Grower:
    def __init__(self, rng: np.random.Generator, open_centred: bool) -> None:
        self.rng, self.open_centred = rng, open_centred
        self.crookedness, self.zigzag = rng.uniform(0.3, 1.3 if open_centred else 2.5), rng.uniform(0, 0.07)
        self.spacing = rng.uniform(0.17 if open_centred else 0.08, 0.34)
        self.branches: list[Branch] = []

    def curve(self, start: np.ndarray, direction: np.ndarray, extent: float, wander: float) -> np.ndarray:
        rng, count = self.rng, max(round(extent / _STEP), 3)
        arc = np.linspace(0, extent, count)[:, None, None]
        waves = np.sin(arc * rng.uniform(2, 13, (3, 3)) + rng.uniform(0, 7, (3, 3))).sum(1)
        kinks = np.repeat(rng.normal(0, self.zigzag, (count, 3)), 3, 0)[:count]
        bend = wander * self.crookedness * waves + kinks + arc[:, 0] / extent * rng.normal(0, 1.5 * wander, 3)
        steps = unit(direction + bend - bend[:4].mean(0)) * extent / count
        return start + np.vstack([np.zeros(3), steps.cumsum(0)])

    def sprout(
        self, parent: Branch, fork: int, role: str, direction: np.ndarray, extent: float, radius: float
    ) -> Branch:
        points = self.curve(parent.points[fork], direction, extent, 0.08 if role == "limb" else 0.055)
        share = np.linspace(0, 1, len(points))
        tip = min(self.rng.uniform(0.0018, 0.003) * (1.5 if role == "limb" else 1), 0.8 * radius)
        return Branch(points, tip + (radius - tip) * (1 - share) ** 0.8, role, parent, fork)

    def forks(self, branch: Branch, first: float, spacing: float, last_share: float) -> list[int]:
        arcs = first + np.r_[0, (spacing * self.rng.uniform(0.5, 1.5, int(2 * branch.arc[-1] / spacing))).cumsum()]
        return np.searchsorted(branch.arc, arcs[arcs < last_share * branch.arc[-1]]).tolist()

    def direction(self, habit: str, parent: Branch, fork: int) -> np.ndarray:
        rng, tangent = self.rng, parent.tangents[fork]
        outward = np.arctan2(tangent[1], tangent[0])
        if not self.open_centred:
            return unit(across(rng.normal(size=3) + 0.7 * UP, tangent) + 0.3 * tangent)
        if habit == "upright":
            return heading(rng.uniform(0, 2 * np.pi), rng.uniform(0, 11))
        if habit == "centripetal":
            return heading(outward + np.pi + rng.normal(0, 0.4), rng.uniform(35, 88))
        if habit == "competitive":
            side = unit(across(UP, tangent) + across(rng.normal(0, 0.4, 3), tangent))
            return unit(tangent + np.tan(np.radians(rng.uniform(17, 28))) * side)
        return heading(outward + rng.normal(0, 0.55), rng.uniform(80, 128))

    def shoot(self, parent: Branch, fork: int) -> None:
        """The habit only aims the shoot. Its class comes from the shape that it then has."""
        rng, room = self.rng, parent.radii[fork]
        for habit in rng.choice(list(_HABITS), 2, p=list(_HABITS.values())):
            radius = min(np.exp(rng.uniform(np.log(0.0025), np.log(0.0095))), 0.75 * room)
            if habit == "competitive":
                if room > 0.019:
                    continue
                radius = room * rng.uniform(0.68, 0.92)
            extent = min((0.22 + 45 * radius) * rng.uniform(0.75, 1.35), 1)
            shoot = self.sprout(parent, fork, "shoot", self.direction(habit, parent, fork), extent, radius)
            chord = shoot.at(np.array(pruning_rules.CHORD)) - shoot.points[0]
            name = pruning_rules.classify(chord, parent.tangents[fork], shoot.points[0], radius / room)
            if name or not self.open_centred:
                shoot.class_name = name if name and self.open_centred else "retained"
                self.branches.append(shoot)
                return

    def limb(self, parent: Branch, fork: int, direction: np.ndarray, extent: float, radius: float) -> None:
        rng, limb = self.rng, self.sprout(parent, fork, "limb", direction, extent, radius)
        self.branches.append(limb)
        taken: list[int] = []
        if parent.role == "trunk":
            taken = self.forks(limb, rng.uniform(0.4, 0.8), rng.uniform(0.7, 1.2) if self.open_centred else 0.45, 0.7)
            for number, at in enumerate(taken):
                azimuth = np.arctan2(direction[1], direction[0]) + (-1) ** number * rng.uniform(0.9, 1.25)
                reach = np.clip(0.5 * (extent - limb.arc[at]), 0.6, 1.5)
                tilt = rng.uniform(58, 74 if self.open_centred else 105)
                self.limb(limb, at, heading(azimuth, tilt), reach, limb.radii[at] * rng.uniform(0.5, 0.7))
        for at in self.forks(limb, rng.uniform(0.15, 0.35), self.spacing, 0.88):
            if all(abs(at - other) > 3 for other in taken):
                self.shoot(limb, at)

    def twigs(self, spacing: float) -> None:
        rng = self.rng
        for bearer in [branch for branch in self.branches[1:] if branch.class_name == "retained"]:
            for at in self.forks(bearer, rng.uniform(0.12, 0.12 + spacing), spacing, 1):
                direction = unit(across(rng.normal(0, 1, 3), bearer.tangents[at])) + 0.4 * bearer.tangents[at]
                extent, radius = rng.uniform(0.06, 0.16) + bearer.radii[at], rng.uniform(0.0015, 0.0025)
                self.branches.append(self.sprout(bearer, at, "twig", unit(direction + 0.3 * UP), extent, radius))


def grow_tree(rng: np.random.Generator, twig_spacing: float, *, open_centred: bool = True) -> list[Branch]:
    """Grow a tree's branches, parents first. Fruiting twigs grow on retained wood, `twig_spacing` metres apart.

    A tree that is not `open_centred` has a central leader or level cordons, to which the pruning rules do not apply.
    """
    grower, height = _Grower(rng, open_centred), 2 + 3 * rng.random() ** 2
    girth = (0.012 + 0.008 * height) * rng.uniform(0.75, 1.25)
    line = grower.curve(
        np.array([0, 0, -0.05]), heading(rng.uniform(0, 7), rng.uniform(0, 8)), rng.uniform(0.5, 0.9), 0.06
    )
    trunk = Branch(line, girth * np.linspace(1.2, 1, len(line)), "trunk")
    grower.branches.append(trunk)
    count, turn = rng.integers(3, 5), rng.uniform(0, 2 * np.pi)
    for number in range(count):
        azimuth, tilt = turn + 2 * np.pi * number / count + rng.normal(0, 0.15), rng.uniform(45, 64)
        fork = len(line) - 1 - (int(rng.integers(7)) if number else 0)
        extent = (height - 0.3 - line[-1, 2]) / np.cos(np.radians(min(tilt, 50)))
        radius = girth * rng.uniform(0.5, 0.75)
        if not open_centred:
            tilt, radius = (
                (rng.uniform(78, 95), radius * rng.uniform(0.7, 1.4)) if number else (rng.uniform(0, 25), girth)
            )
        grower.limb(trunk, fork, heading(azimuth, tilt), extent, radius)
    grower.twigs(twig_spacing)
    return grower.branches
