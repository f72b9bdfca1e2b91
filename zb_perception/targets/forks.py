"""Where a branch leaves its parent, and where it is cut.

With no depth, the fork is taken to lie flat before the camera, at the range at which the branch is 10 mm thick.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.targets.centre_line import CentreLine
from zb_perception.targets.compiled import kernel
from zb_perception.targets.edges import Band, fit_band, normal
from zb_perception.targets.layers import Layers, heading, instance_at
from zb_perception.targets.rods import depth_tolerance, measure_rod, rod_at
from zb_perception.targets.scene import Sample, Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import RefusedError, Rod, above_bark
from zb_perception.targets.triples import across, dot, length, minus, scaled, unit

_ASSUMED_DIAMETER = 0.01
_STRETCH_M, _STRETCH_WIDTHS = 0.06, 6
_NARROWEST = math.sin(math.radians(9))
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
    offset, way = across(minus(rod.point, parent.point), parent.axis), across(rod.axis, parent.axis)
    a, b, c = dot(way, way), dot(offset, way), dot(offset, offset) - (parent.radius + height) ** 2
    return (-b + math.sqrt(max(b * b - a * c, 0))) / a


@kernel
def _counts_in(layers: Layers, band: Band) -> np.ndarray:
    """How often each instance shows on a grid over the band."""
    counts, aside = np.zeros(len(layers.crops)), band.width * normal(band)
    for line in range(16):
        for column in range(-3, 4):
            index = instance_at(layers, band.start + line / 15 * (band.end - band.start) + column / 6 * aside)
            if index >= 0:
                counts[index] += 1
    return counts


class _End:
    """One end of a branch, tried as its base."""

    def __init__(self, scene: Scene, index: int, line: CentreLine) -> None:
        self.scene, self.index, self.line = scene, index, line
        self.width = line.width(0, min(line.length, 8 * line.widest))
        self.flat = not scene.layers.depth_m.size
        self.depth_m = scene.camera.fx * _ASSUMED_DIAMETER / self.width

    def measure_depth(self) -> float | None:
        return self.scene.depth_near(self.index, self.line.at(2.5 * self.width), 1.5 * self.width)

    def is_screened(self) -> bool:
        """It ends behind something."""
        if self.flat or (depth_m := self.measure_depth()) is None:
            return False
        beyond = 2 * self.line.start - self.line.at(self.width)
        (found,) = self.scene.sample(np.array([[beyond.real, beyond.imag]]))
        return found.depth_m < depth_m - 3 * depth_tolerance(depth_m)

    def neighbours(self) -> list[int]:
        """The wood that this end touches or points at, most of it first."""
        tip, inside = self.line.start, self.line.at(3 * self.width)
        reach = (0.7 * self.width + 5 * self.scene.slack_px) * heading(tip - inside)
        ahead = Band((2 * tip + inside) / 3, tip + reach, self.width + 2 * self.scene.slack_px)
        counts = _counts_in(self.scene.layers, ahead).tolist()
        others = [other for other in self.scene.wood if counts[other] and other != self.index]
        return sorted(others, key=lambda other: -counts[other])[:3]

    def _rod(self, index: int, line: CentreLine, first: float, last: float) -> Rod:
        first, last = max(first, 0), min(last, line.length)
        # The slices at a mask's end are cut aslant, so the direction is taken further in.
        near, far = line.at(first + 0.25 * (last - first)), line.at(first + 0.875 * (last - first))
        guess = Band(near - 0.4 * (far - near), far + 0.2 * (far - near), line.width(first, last))
        band = fit_band(self.scene, index, guess) if last - first > 1.2 * guess.width else None
        if band is None:
            raise RefusedError("base_hidden")
        return (
            rod_at(self.scene, band, self.depth_m, self.depth_m) if self.flat else measure_rod(self.scene, index, band)
        )

    def _parent(self, index: int, rod: Rod, first: float, stretch_px: float) -> tuple[Rod, float]:
        """That instance near this end, and by how much the axes miss, if the branch can have grown from it."""
        if (line := self.scene.line(index)) is None:
            raise RefusedError("base_hidden")
        arc = line.nearest(self.line.at(first + (0.5 if first else 0.15) * stretch_px))[1]
        half = max(0.6 * stretch_px, 1.5 * line.width(arc, arc))
        arc = max(min(arc, line.length - half), half)
        parent = self._rod(index, line, arc - half, arc + half)
        parent = parent._replace(axis=scaled(parent.axis, math.copysign(1, dot(parent.axis, rod.axis))))
        way = across(rod.axis, parent.axis)
        if not (length(way) >= _NARROWEST and parent.radius >= 0.7 * rod.radius):
            raise RefusedError("base_hidden")
        miss = length(across(across(minus(rod.point, parent.point), parent.axis), unit(way)))
        if miss > 0.7 * parent.radius + 0.0015 + math.hypot(rod.depth_error, parent.depth_error):
            raise RefusedError("base_hidden")
        return parent, miss

    def _along(self, rod: Rod, steps: Iterable[float]) -> list[tuple[Sample, bool, bool]]:
        """At places along a rod: what is there, whether the depth is that of its bark, and whether it is not nearer."""
        points = [rod.at(step) for step in steps]
        samples = self.scene.sample(self.scene.camera.project(np.array(points)), self.index)
        if self.flat:
            return [(found, False, True) for found in samples]
        bulge = rod.radius / length(across(unit(rod.point), rod.axis))
        tolerance = depth_tolerance(rod.point[2]) + 0.5 * rod.radius
        behind = [found.depth_m - point[2] + bulge for found, point in zip(samples, points, strict=True)]
        return [(found, abs(gap) < tolerance, gap > -tolerance) for found, gap in zip(samples, behind, strict=True)]

    def _passes(self, rod: Rod, parent: Rod, parents: list[Rod]) -> bool:
        """Whether the branch comes out again on the far side, so that it only crosses this wood."""
        first = -_leaving(rod._replace(axis=scaled(rod.axis, -1)), parent, 0.005)
        steps = [first - 0.003 * number for number in range(5)]
        there = sum(
            (found.covered if self.flat else agrees)
            and all(above_bark(other, rod.at(step)) > 0.002 for other in parents)
            for step, (found, agrees, _) in zip(steps, self._along(rod, steps), strict=True)
        )
        return there >= (2 if self.flat else 4)

    def _check_in_view(self, fork: Fork) -> None:
        """The wood must be seen on both sides of the cut, and no gap may part it from the parent."""
        stub = [-fork.stub_length + (fork.stub_length - 0.005) * number / 5 for number in range(6)]
        places = self._along(fork.rod, [*stub, *(-0.003 + 0.0026 * number for number in range(6))])
        if not all(found.in_view for found, _, _ in places):
            raise RefusedError("base_out_of_view")
        parents = dict(fork.parents)
        joined = sum(agrees or found.covered or found.instance in parents for found, agrees, _ in places[:6])
        seen = sum(agrees or (found.covered and unscreened) for found, agrees, unscreened in places[6:])
        if seen < 4 or joined < 4:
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
        return Fork(self.line, rod._replace(point=rod.at(cut)), cut - bark, parents, found[0][2])

    def fork(self, neighbours: list[int], settings: TargetSettings) -> Fork:
        if not self.flat:
            if (depth_m := self.measure_depth()) is None:
                raise RefusedError("poor_depth")
            self.depth_m = depth_m
        stretch_px = max(_STRETCH_M * self.scene.camera.fx / self.depth_m, _STRETCH_WIDTHS * self.width)
        fork = self._measure(neighbours, 0, stretch_px, settings)
        # The limbs of a narrow fork hide each other's edges at first, and a long stub may bend.
        if (first := self.line.nearest(self.scene.project(fork.rod.point))[1] - 0.35 * stretch_px) > 0.1 * stretch_px:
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
    ends = sorted((_End(scene, index, way) for way in (line, line.reversed)), key=lambda end: -end.width)
    forks, refusals = [], []
    for end in ends:
        if (neighbours := end.neighbours()) and not _is_the_tip(scene, end, ends[0]):
            try:
                forks.append(end.fork(neighbours, settings))
            except RefusedError as refusal:
                refusals.append(refusal)
    if not forks:
        start, margin = ends[0].line.start, (1 + 1j) * (ends[0].width + 2 * scene.slack_px)
        framed = scene.sees(start - margin, start + margin)
        hidden = framed or ends[1].is_screened()
        raise refusals[0] if refusals else RefusedError("base_hidden" if hidden else "base_out_of_view")
    girths = [fork.parents[0][1].radius * fork.rod.radius for fork in forks]
    if len(forks) == 2 and min(girths) > 0.7 * max(girths):
        raise RefusedError("base_hidden")
    return forks[girths.index(max(girths))]
