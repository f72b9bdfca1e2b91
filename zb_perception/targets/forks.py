"""Where a branch leaves its parent, and where it is cut.

With no depth, the fork is taken to lie flat before the camera, at the range at which the branch is 10 mm thick.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.targets.centre_line import CentreLine
from zb_perception.targets.edges import Band, fit_band
from zb_perception.targets.rods import depth_tolerance, measure_rod, rod_at
from zb_perception.targets.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import RefusedError, Rod
from zb_perception.vectors import across, length, spaced, unit

_ASSUMED_DIAMETER = 0.01
_STRETCH_M, _STRETCH_WIDTHS = 0.06, 6
_NARROWEST = np.sin(np.radians(9))
_LONGEST_EXTRA_STUB = 0.08


class Fork(NamedTuple):
    line: CentreLine
    """From the base."""
    rod: Rod
    """The branch, with its point at the cut."""
    stub_length: float
    parents: tuple[tuple[int, Rod], ...]
    """What it forks from: the parent, then any sibling. Their axes point the way the branch leans."""
    miss: float
    """How far its axis passes the parent's."""


def _leaving(rod: Rod, parent: Rod, height: float) -> float:
    """How far from its point `rod`'s axis rises to `height` above the parent's bark."""
    offset, way = across(rod.point - parent.point, parent.axis), across(rod.axis, parent.axis)
    a, b, c = way @ way, offset @ way, offset @ offset - (parent.radius + height) ** 2
    return float((-b + max(b * b - a * c, 0) ** 0.5) / a)


class _End:
    """One end of a branch, tried as its base."""

    def __init__(self, scene: Scene, index: int, line: CentreLine) -> None:
        self.scene, self.index, self.line = scene, index, line
        self.width = line.width(0, min(line.arc[-1], 8 * line.widths.max()))
        self.flat = scene.depth_m is None
        self.depth_m = scene.camera.fx * _ASSUMED_DIAMETER / self.width

    def measure_depth(self) -> float | None:
        return self.scene.depth_near(self.index, self.line.at(np.array(2.5 * self.width)), 1.5 * self.width)

    def is_screened(self) -> bool:
        """It ends behind something."""
        if self.flat or (depth_m := self.measure_depth()) is None:
            return False
        tip, inside = self.line.at(np.array([0, self.width]))
        return bool(self.scene.depth_at(np.array([2 * tip - inside]))[0] < depth_m - 3 * depth_tolerance(depth_m))

    def neighbours(self) -> list[int]:
        """The wood that this end touches or points at, most of it first."""
        tip, inside = self.line.at(np.array([0, 3 * self.width]))
        reach = (0.7 * self.width + 5 * self.scene.slack_px) * unit(tip - inside)
        ahead = Band((2 * tip + inside) / 3, tip + reach, self.width + 2 * self.scene.slack_px)
        found = self.scene.instance_at(ahead.grid(spaced(0, 1, 16), spaced(-0.5, 0.5, 7) * ahead.width))
        counts = np.bincount(found.ravel() + 1, minlength=len(self.scene.instances) + 1)[1:]
        others = [other for other in self.scene.wood if counts[other] and other != self.index]
        return sorted(others, key=lambda other: -counts[other])[:3]

    def _rod(self, index: int, line: CentreLine, first: float, last: float) -> Rod:
        first, last = max(first, 0), min(last, line.arc[-1])
        # The slices at a mask's end are cut aslant, so the direction is taken further in.
        near, far = line.at(first + (last - first) * np.array([0.25, 0.875]))
        guess = Band(near - 0.4 * (far - near), far + 0.2 * (far - near), line.width(first, last))
        band = fit_band(self.scene, index, guess) if last - first > 1.2 * guess.width else None
        if band is None:
            raise RefusedError("base_hidden")
        return rod_at(self.scene, band, np.full(2, self.depth_m)) if self.flat else measure_rod(self.scene, index, band)

    def _parent(self, index: int, rod: Rod, first: float, stretch_px: float) -> tuple[Rod, float]:
        """That instance near this end, and by how much the axes miss, if the branch can have grown from it."""
        if (line := self.scene.line(index)) is None:
            raise RefusedError("base_hidden")
        arc = line.nearest(self.line.at(np.array(first + (0.5 if first else 0.15) * stretch_px)))[1]
        half = max(0.6 * stretch_px, 1.5 * line.width(arc, arc))
        arc = max(min(arc, line.arc[-1] - half), half)
        parent = self._rod(index, line, arc - half, arc + half)
        parent = parent._replace(axis=parent.axis * np.copysign(1, parent.axis @ rod.axis))
        way = across(rod.axis, parent.axis)
        if length(way) < _NARROWEST or parent.radius < 0.7 * rod.radius:
            raise RefusedError("base_hidden")
        miss = float(length(across(across(rod.point - parent.point, parent.axis), unit(way))))
        if miss > 0.7 * parent.radius + 0.0015 + np.hypot(rod.depth_error, parent.depth_error):
            raise RefusedError("base_hidden")
        return parent, miss

    def _on_its_bark(self, rod: Rod, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At places along a rod, whether the depth is that of its bark, and whether it is not nearer."""
        points = rod.point + steps[:, None] * rod.axis
        bark_m = points[:, 2] - rod.radius / length(across(unit(rod.point), rod.axis))
        behind = self.scene.depth_at(self.scene.camera.project(points)) - bark_m
        tolerance = depth_tolerance(rod.point[2]) + 0.5 * rod.radius
        return np.abs(behind) < tolerance, behind > -tolerance

    def _passes(self, rod: Rod, parent: Rod, parents: list[Rod]) -> bool:
        """Whether the branch comes out again on the far side, so that it only crosses this wood."""
        steps = -_leaving(rod._replace(axis=-rod.axis), parent, 0.005) - spaced(0, 0.012, 5)
        points = rod.point + steps[:, None] * rod.axis
        outside = np.all([other.distance(points) > 0.002 for other in parents], axis=0)
        if self.flat:
            return bool((self.scene.covers(self.index, self.scene.camera.project(points)) & outside).sum() >= 2)
        return bool((self._on_its_bark(rod, steps)[0] & outside).sum() >= 4)

    def _check_in_view(self, fork: Fork) -> None:
        """The wood must be seen on both sides of the cut, and no gap may part it from the parent."""
        rod, camera = fork.rod, self.scene.camera
        steps = np.concatenate([np.linspace(-fork.stub_length, -0.005, 6), spaced(-0.003, 0.01, 6)])
        points = rod.point + steps[:, None] * rod.axis
        pixels = camera.project(points)
        if not camera.sees(pixels).all():
            raise RefusedError("base_out_of_view")
        seen = self.scene.covers(self.index, pixels)
        joined = seen | np.isin(self.scene.instance_at(pixels), [index for index, _ in fork.parents])
        if not self.flat:
            agrees, unscreened = self._on_its_bark(rod, steps)
            seen = agrees | seen & unscreened
            joined |= agrees
        if seen[6:].sum() < 4 or joined[:6].sum() < 4:
            raise RefusedError("base_hidden")

    def _measure(self, neighbours: list[int], first: float, stretch_px: float, settings: TargetSettings) -> Fork:
        """From the stretch of the branch that starts at the arc `first`."""
        rod, found, failure = self._rod(self.index, self.line, first, first + stretch_px), [], None
        for index in neighbours:
            try:
                found.append((index, *self._parent(index, rod, first, stretch_px)))
            except RefusedError as refusal:
                failure = failure or refusal
        rods = [parent for _, parent, _ in found]
        if not (found := [parent for parent in found if not self._passes(rod, parent[1], rods)]):
            raise failure or RefusedError("base_hidden")
        found.sort(key=lambda parent: (self.scene.instances.class_names[parent[0]] != RETAINED, -parent[1].radius))
        bark = _leaving(rod, found[0][1], 0)
        gaps = [_leaving(rod, parent, rod.radius + settings.blade_gap) for _, parent, _ in found]
        cut = max(bark + settings.stub_length, *gaps)
        if cut - bark > settings.stub_length + _LONGEST_EXTRA_STUB:
            raise RefusedError("no_approach")
        parents = tuple((index, parent) for index, parent, _ in found)
        return Fork(self.line, rod._replace(point=rod.point + cut * rod.axis), cut - bark, parents, found[0][2])

    def fork(self, neighbours: list[int], settings: TargetSettings) -> Fork:
        camera = self.scene.camera
        if not self.flat:
            if (depth_m := self.measure_depth()) is None:
                raise RefusedError("poor_depth")
            self.depth_m = depth_m
        stretch_px = max(_STRETCH_M * camera.fx / self.depth_m, _STRETCH_WIDTHS * self.width)
        fork = self._measure(neighbours, 0, stretch_px, settings)
        # The limbs of a narrow fork hide each other's edges at first, and a long stub may bend.
        if (first := self.line.nearest(camera.project(fork.rod.point))[1] - 0.35 * stretch_px) > 0.1 * stretch_px:
            with suppress(RefusedError):
                fork = self._measure(list(dict(fork.parents)), first, stretch_px, settings)
        self._check_in_view(fork)
        return fork


def _is_the_tip(scene: Scene, end: _End, wider: _End) -> bool:
    """It is clearly thinner, and not just farther from the camera."""
    if end.width >= 0.75 * wider.width:
        return False
    depths = (None, None) if end.flat else (end.measure_depth(), wider.measure_depth())
    return depths[0] is None or depths[1] is None or end.width * depths[0] < 0.75 * wider.width * depths[1]


def find_fork(scene: Scene, index: int, settings: TargetSettings) -> Fork:
    """The base is the end that forks from other wood. If both do, one must be clearly the stouter."""
    if (line := scene.line(index)) is None:
        raise RefusedError("base_hidden")
    ends = sorted((_End(scene, index, way) for way in (line, line.reversed())), key=lambda end: -end.width)
    forks, refusals = [], []
    for end in ends:
        if (neighbours := end.neighbours()) and not _is_the_tip(scene, end, ends[0]):
            try:
                forks.append(end.fork(neighbours, settings))
            except RefusedError as refusal:
                refusals.append(refusal)
    if not forks:
        margin = np.array([[-1], [1]]) * (ends[0].width + 2 * scene.slack_px)
        framed = scene.camera.sees(ends[0].line.points[0] + margin).all()
        hidden = framed or ends[1].is_screened()
        raise refusals[0] if refusals else RefusedError("base_hidden" if hidden else "base_out_of_view")
    girths = [fork.parents[0][1].radius * fork.rod.radius for fork in forks]
    if len(forks) == 2 and min(girths) > 0.7 * max(girths):
        raise RefusedError("base_hidden")
    return forks[int(np.argmax(girths))]
