"""Whether one end of a branch grows from the wood that it touches. Only the branch graph asks this.

With no depth, the fork is taken to lie flat before the camera, at the range at which the branch has a nominal diameter.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from zb_perception.classes import RETAINED
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import Cylinder, above_bark, across, dot, length, minus, scaled, unit
from zb_perception.targets.measure.centre_line import CentreLine
from zb_perception.targets.measure.cylinders import Stretch, measure_stretch, stretch_px
from zb_perception.targets.measure.scene import Sample, Scene
from zb_perception.targets.target import RefusedError

_PROBES = 6
_AHEAD, _ASIDE = np.linspace(0, 1, 12)[:, None], 1j * np.linspace(-1, 1, 5)


class Parent(NamedTuple):
    """Wood that a branch forks from. Its axis points the way that the branch leans."""

    instance: int
    cylinder: Cylinder
    miss: float
    """How far, in metres, the branch's axis passes this one's."""


class Fork(NamedTuple):
    """Where a branch leaves other wood."""

    line: CentreLine
    """From the base."""
    stretch: Stretch
    parents: tuple[Parent, ...]
    """The parent, then any sibling that leaves at the same place."""
    open_beyond: bool
    """Whether the parent's far side is in sight, where a branch that only crosses it would come out."""

    @property
    def branch(self) -> Cylinder:
        """The branch, with its point where its axis leaves the parent's bark."""
        own = self.stretch.cylinder
        return own._replace(point=own.at(rise_to(own, self.parents[0].cylinder, 0)))

    @property
    def certain(self) -> bool:
        """Whether depth is good enough to tell this from wood that only touches."""
        own, (_, parent, miss) = self.stretch.cylinder, self.parents[0]
        error = math.hypot(own.depth_error, parent.depth_error)
        touching = own.radius + parent.radius
        return miss < min(touching - limits.SIGMAS * error, limits.MAX_MISS_RATIO * touching)


def rise_to(branch: Cylinder, parent: Cylinder, height: float) -> float:
    """Return how far from its point a branch's axis rises to `height` above the parent's bark."""
    offset, direction = across(minus(branch.point, parent.point), parent.axis), across(branch.axis, parent.axis)
    a, b, c = dot(direction, direction), dot(offset, direction), dot(offset, offset) - (parent.radius + height) ** 2
    return (-b + math.sqrt(max(b * b - a * c, 0))) / a


class Probe(NamedTuple):
    """What the frame shows at a point of a cylinder's axis."""

    sample: Sample
    on_bark: bool
    """The depth is that of the cylinder's bark."""
    occluded: bool


def probes(first: float, last: float) -> list[float]:
    """Return the distances, from `first` to `last`, at which a stretch of wood is looked at."""
    return [first + (last - first) * number / (_PROBES - 1) for number in range(_PROBES)]


def probe(scene: Scene, index: int, cylinder: Cylinder, distances: Iterable[float]) -> list[Probe]:
    """Look at the places that lie these distances along the cylinder of instance `index`."""
    points = [cylinder.at(distance) for distance in distances]
    samples = scene.sample(scene.camera.project(np.array(points)), index)
    bulge = cylinder.radius / max(length(across(unit(cylinder.point), cylinder.axis)), 1e-6)
    tolerance = scene.sensor.tolerance(cylinder.point[2]) + cylinder.radius / 2
    gaps = [sample.depth_m - point[2] + bulge for sample, point in zip(samples, points, strict=True)]
    return [Probe(sample, abs(gap) < tolerance, gap < -tolerance) for sample, gap in zip(samples, gaps, strict=True)]


class End:
    """One end of a branch's mask, at the start of `line`."""

    def __init__(self, scene: Scene, index: int, line: CentreLine) -> None:
        self.scene, self.index, self.line = scene, index, line
        self.width = line.width(0, min(line.length, limits.STRETCH_WIDTHS * line.widest))
        self.depth_m: float | None = scene.camera.fx * limits.NOMINAL_DIAMETER_M / self.width
        if not scene.flat:
            # Beside nearer wood, or on a twig, a stereo camera has no reading or the background's. So several places
            # are read, and one is taken from further in only if it is much nearer.
            arcs = (2 * self.width + scene.slack_px * 2**power for power in range(6))
            places = [line.at(arc) for arc in arcs]
            depths = list(filter(None, (scene.depth_near(index, at, self.width + scene.slack_px) for at in places)))
            self.depth_m = next((depth for depth in depths if limits.MIN_GIRTH_RATIO * depth < min(depths)), None)

    def neighbours(self) -> list[int]:
        """Return the wood that this end touches or points at, most of it first."""
        scene, tip, inside = self.scene, self.line.start, self.line.at(3 * self.width)
        ahead = (tip - inside) / max(abs(tip - inside), 1e-6)
        lengths = (2 * self.width + limits.REACH_SLACKS * scene.slack_px) * _AHEAD - self.width
        pixels = tip + ahead * (lengths + (self.width / 2 + scene.slack_px) * _ASIDE)
        counts = scene.counts_at(pixels.ravel())
        others = [other for other in scene.wood if counts[other] and other != self.index]
        return sorted(others, key=lambda other: -counts[other])[:3]

    def _parent(self, index: int, branch: Cylinder, pixel: complex, depth_m: float) -> Parent:
        if (line := self.scene.line(index)) is None:
            raise RefusedError("base_hidden")
        arc = line.nearest(pixel)[1]
        half = stretch_px(self.scene, line.width(arc, arc) / 2, depth_m) * 2 / 3
        arc = max(min(arc, line.length - half), half)
        parent = measure_stretch(self.scene, index, line, arc - half, arc + half, depth_m).cylinder
        parent = parent._replace(axis=scaled(parent.axis, math.copysign(1, dot(parent.axis, branch.axis))))
        direction = across(branch.axis, parent.axis)
        miss = length(across(across(minus(branch.point, parent.point), parent.axis), unit(direction)))
        allowed = limits.MAX_MISS_RATIO * (parent.radius + branch.radius)
        if (
            length(direction) < math.sin(math.radians(limits.MIN_FORK_DEGREES))
            or parent.radius < limits.MIN_GIRTH_RATIO * branch.radius
            or miss > max(allowed, limits.SIGMAS * math.hypot(branch.depth_error, parent.depth_error))
        ):
            raise RefusedError("base_hidden")
        return Parent(index, parent, miss)

    def _beyond(self, branch: Cylinder, parent: Cylinder, others: Sequence[Parent]) -> list[Probe]:
        """Look along the branch's axis on the far side of `parent`, where that is clear of all the `others`."""
        bleed_m = limits.BLEED_SLACKS * self.scene.slack_px * branch.point[2] / self.scene.camera.fx
        first = -rise_to(branch._replace(axis=scaled(branch.axis, -1)), parent, bleed_m + limits.DEPTH_FLOOR_M)
        distances = probes(first, first - limits.PROBE_M)
        return [
            found
            for distance, found in zip(distances, probe(self.scene, self.index, branch, distances), strict=True)
            if all(above_bark(other.cylinder, branch.at(distance)) > bleed_m for other in others)
        ]

    def _crosses(self, beyond: list[Probe]) -> bool:
        there = sum(found.sample.covered if self.scene.flat else found.on_bark for found in beyond)
        return there >= limits.MIN_SEEN_SHARE * _PROBES / (1 + self.scene.flat)

    def fork(self, neighbours: Sequence[int], first: float = 0) -> Fork:
        """Return its fork with some of `neighbours`, from the stretch that starts at the arc `first`.

        Raise `RefusedError` if it has none.
        """
        if (depth_m := self.depth_m) is None:
            raise RefusedError("poor_depth")
        extent = stretch_px(self.scene, self.width, depth_m)
        try:
            stretch = measure_stretch(self.scene, self.index, self.line, first, first + extent, depth_m)
        except RefusedError:  # A twig's readings may be too sparse on so short a stretch.
            stretch = measure_stretch(self.scene, self.index, self.line, first, first + 2 * extent, depth_m)
        branch, found, failure = stretch.cylinder, [], None
        for index in neighbours:
            try:
                found.append(self._parent(index, branch, self.line.at(first and first + extent / 2), branch.point[2]))
            except RefusedError as refusal:
                failure = failure or refusal
        beyond = {parent: self._beyond(branch, parent.cylinder, found) for parent in found}
        if not (parents := [parent for parent in found if not self._crosses(beyond[parent])]):
            raise failure or RefusedError("base_hidden")
        names = self.scene.instances.class_names
        parents.sort(key=lambda parent: (names[parent.instance] != RETAINED, -parent.cylinder.radius))
        # Other wood just beyond the parent may be the true parent.
        own, reach_m = {self.index, *(parent.instance for parent in parents)}, branch.point[2] + limits.THICKNESS_M
        others = [seen for seen in beyond[parents[0]] if seen.sample.instance not in own]
        hidden = sum(seen.occluded if seen.sample.instance < 0 else seen.sample.depth_m < reach_m for seen in others)
        return Fork(self.line, stretch, tuple(parents), hidden < (1 - limits.MIN_SEEN_SHARE) * _PROBES)
