"""The skeleton of a tree, whose trunk stands at the origin."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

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
        return np.concatenate([[0], length(self.points[1:] - self.points[:-1]).cumsum()])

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


class Segments(NamedTuple):
    """The straight pieces of all branches as one table, a row to a piece."""

    starts: np.ndarray
    ends: np.ndarray
    radii: np.ndarray
    """[N, 2] at the start and at the end."""
    arcs: np.ndarray
    """[N, 2] how far along their branch those lie."""
    branch: np.ndarray
    """The index of that branch."""

    @classmethod
    def of(cls, branches: list[Branch], stride: int = 1) -> Self:
        """Return the pieces between every `stride`th point of `branches`."""
        points, radii, arcs = (
            np.concatenate([getattr(branch, name)[::stride] for branch in branches])
            for name in ("points", "radii", "arc")
        )
        index = np.repeat(np.arange(len(branches)), [len(branch.radii[::stride]) for branch in branches])
        pairs = np.flatnonzero(index[1:] == index[:-1])[:, None] + (0, 1)
        return cls(points[pairs[:, 0]], points[pairs[:, 1]], radii[pairs], arcs[pairs], index[pairs[:, 0]])

    @property
    def tangents(self) -> np.ndarray:
        return unit(self.ends - self.starts)

    def nodes(self, spacing: float) -> np.ndarray:
        """Return the rows in which a node lies, if there is one every `spacing` metres."""
        return np.flatnonzero(np.diff(self.arcs // spacing)[:, 0])


def sideways_of(tangents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a random unit vector at right angles to each of `tangents`."""
    return unit(across(rng.normal(size=tangents.shape), tangents))


def heading(azimuth: float, degrees_from_up: float) -> np.ndarray:
    """Return the unit vector at `azimuth` radians about the vertical, and `degrees_from_up` from it."""
    tilt = np.radians(degrees_from_up)
    return np.array([np.sin(tilt) * np.cos(azimuth), np.sin(tilt) * np.sin(azimuth), np.cos(tilt)])


class Grower:
    """The growth habit of one tree, and the branches that it has grown so far."""

    def __init__(self, rng: np.random.Generator, crookedness: float) -> None:
        self.rng, self.crookedness, self.zigzag = rng, crookedness, rng.uniform(0.02, 0.09) * max(crookedness, 1)
        self.sweep = rng.uniform(0.1, 0.7)
        self.branches: list[Branch] = []

    def curve(
        self, start: np.ndarray, direction: np.ndarray, extent: float, wander: float, rise: float = 0
    ) -> np.ndarray:
        """Return a centre line that wanders, kinks at its nodes, and turns up at its tip by `rise`, or droops."""
        rng, count = self.rng, max(round(extent / _STEP), 3)
        share = np.arange(count)[:, None] / (count - 1)
        waves = np.sin(share[..., None] * extent * rng.uniform(2, 13, (3, 3)) + rng.uniform(0, 7, (3, 3))).sum(1)
        kinks = np.repeat(rng.normal(0, self.zigzag, (count, 3)), rng.integers(2, 5), 0)[:count]
        bend = wander * self.crookedness * waves + kinks + share * rng.normal(0, 2 * wander, 3) + rise * share**2 * UP
        steps = unit(direction + bend - bend[:3].sum(0) / 3) * extent / count
        return start + np.concatenate([[(0, 0, 0)], steps.cumsum(0)])

    def sprout(
        self, parent: Branch, fork: int, role: str, direction: np.ndarray, extent: float, radius: float
    ) -> Branch:
        """Return a tapering branch from point `fork` of `parent`."""
        rng, limb = self.rng, role == "limb"
        rise = 0 if limb else rng.normal(0.5, 0.8) * self.sweep
        points = self.curve(parent.points[fork], direction, extent, 0.08 if limb else 0.075, rise)
        tip = min(rng.uniform(0.0018, 0.003) * (1.5 if limb else 1), 0.8 * radius)
        left = np.arange(len(points))[::-1] / (len(points) - 1)
        return Branch(points, tip + (radius - tip) * left**0.8, role, parent, fork)

    def forks(self, branch: Branch, first: float, spacing: float, last_share: float) -> list[int]:
        """Return points of `branch` about `spacing` metres apart, from `first` metres to `last_share` of it."""
        arcs = first + np.r_[0, (spacing * self.rng.uniform(0.5, 1.5, int(2 * branch.arc[-1] / spacing))).cumsum()]
        return np.searchsorted(branch.arc, arcs[arcs < last_share * branch.arc[-1]]).tolist()

    def twigs(self, spacing: float) -> None:
        """Grow fruiting twigs on retained wood, `spacing` metres apart."""
        rng = self.rng
        for bearer in [branch for branch in self.branches if branch.parent and branch.class_name == "retained"]:
            for at in self.forks(bearer, rng.uniform(0.12, 0.12 + spacing), spacing, 1):
                direction = unit(across(rng.normal(0, 1, 3), bearer.tangents[at])) + 0.4 * bearer.tangents[at]
                extent, radius = rng.uniform(0.06, 0.16) + bearer.radii[at], rng.uniform(0.0015, 0.0025)
                self.branches.append(self.sprout(bearer, at, "twig", unit(direction + 0.3 * UP), extent, radius))


class _OpenCentre(Grower):
    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__(rng, rng.uniform(0.4, 1.4))
        self.spacing = rng.uniform(0.17, 0.34)

    def direction(self, habit: str, parent: Branch, fork: int) -> np.ndarray:
        rng, tangent = self.rng, parent.tangents[fork]
        outward = np.arctan2(tangent[1], tangent[0])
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
            if name:
                shoot.class_name = name
                self.branches.append(shoot)
                return

    def limb(self, parent: Branch, fork: int, direction: np.ndarray, extent: float, radius: float) -> None:
        rng, limb = self.rng, self.sprout(parent, fork, "limb", direction, extent, radius)
        self.branches.append(limb)
        taken: list[int] = []
        if parent.role == "trunk":
            taken = self.forks(limb, rng.uniform(0.4, 0.8), rng.uniform(0.7, 1.2), 0.7)
            for number, at in enumerate(taken):
                azimuth = np.arctan2(direction[1], direction[0]) + (-1) ** number * rng.uniform(0.9, 1.25)
                reach = np.clip(0.5 * (extent - limb.arc[at]), 0.6, 1.5)
                tilt = rng.uniform(58, 74)
                self.limb(limb, at, heading(azimuth, tilt), reach, limb.radii[at] * rng.uniform(0.5, 0.7))
        for at in self.forks(limb, rng.uniform(0.15, 0.35), self.spacing, 0.88):
            if all(abs(at - other) > 3 for other in taken):
                self.shoot(limb, at)


def grow_tree(rng: np.random.Generator, twig_spacing: float) -> list[Branch]:
    """Grow an open-centred tree's branches, parents first, with fruiting twigs `twig_spacing` metres apart."""
    grower, height = _OpenCentre(rng), 2 + 3 * rng.random() ** 2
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
        grower.limb(trunk, fork, heading(azimuth, tilt), extent, radius)
    grower.twigs(twig_spacing)
    return grower.branches
