"""The branch graph of one frame: what grows from what. Every pruning rule reads it, and nothing else decides that."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from zb_perception.classes import CLUSTER
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import Cylinder, Vec3, above_bark, dot, minus, unit
from zb_perception.targets.measure.centre_line import CentreLine
from zb_perception.targets.measure.cylinders import measure_stretch, stretch_px
from zb_perception.targets.measure.forks import End, Fork
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.target import Refusal, RefusedError


class Branch(NamedTuple):
    """A piece of wood, in metres in the camera's optical frame. If it has a parent, it is listed from its base."""

    instance: int
    points: np.ndarray
    """[N, 3] on its centre line."""
    diameters: np.ndarray
    """[N]"""
    parent: int | None
    """The instance that it grows from, if the fork shows."""


class BranchGraph:
    """Each part is measured when it is first asked for, so wood that decides nothing costs nothing."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._ends: dict[int, list[End]] = {}
        self._forks: dict[int, Fork | Refusal] = {}

    def _ends_of(self, index: int) -> list[End]:
        """Return the ends of a mask that may be its base, the wider first. A clearly thinner one is the tip."""
        if index not in self._ends:
            line = self.scene.line(index)
            ends = [End(self.scene, index, way) for way in (line, line.reversed)] if line else []
            depths = [end.depth_m or 0 for end in ends]
            # Perspective may make the far end look the thinner, but no branch spans half of its own range.
            in_metres = not self.scene.flat and 2 * min(depths, default=0) > max(depths, default=0)
            girths = {end: end.width * (depth if in_metres else 1) for end, depth in zip(ends, depths, strict=True)}
            least = limits.MIN_GIRTH_RATIO * max(girths.values(), default=0)
            self._ends[index] = sorted((end for end in ends if girths[end] >= least), key=lambda end: -girths[end])
        return self._ends[index]

    def _find_fork(self, index: int) -> Fork | Refusal:
        forks, refusals = [], list[Refusal]()
        for end in self._ends_of(index):
            margin = (1 + 1j) * (end.width + 2 * self.scene.slack_px)
            if neighbours := end.neighbours():
                try:
                    forks.append(end.fork(neighbours))
                except RefusedError as error:
                    refusals.append(error.reason)
            elif not self.scene.sees(end.line.start - margin, end.line.start + margin):
                refusals.append("base_out_of_view")
        if not forks:
            return min(refusals, key=lambda reason: reason == "base_out_of_view", default="base_hidden")
        # If both ends fork from other wood, one must be clearly the stouter.
        girths = [fork.parents[0].cylinder.radius * fork.stretch.cylinder.radius for fork in forks]
        if len(forks) == 2 and min(girths) > limits.MIN_GIRTH_RATIO * max(girths):
            return "base_hidden"
        return forks[girths.index(max(girths))]

    def fork(self, index: int) -> Fork | Refusal:
        """Return where a branch leaves its parent, or the reason why that does not show."""
        if index not in self._forks:
            self._forks[index] = self._find_fork(index)
        return self._forks[index]

    def fork_measured_from(self, index: int, fork: Fork, arc: float) -> Fork:
        """Return `fork` measured again on the stretch that starts at `arc` pixels, or as it is if that fails."""
        with suppress(RefusedError):
            return End(self.scene, index, fork.line).fork([parent.instance for parent in fork.parents], arc)
        return fork

    def siblings(self, index: int, fork: Fork) -> Iterator[tuple[int, Cylinder]]:
        """Yield the other wood that runs on from a branch's fork, each with its axis pointing the branch's way."""
        base, known = fork.branch, {index, *(parent.instance for parent in fork.parents)}
        ahead = self.scene.project(base.at(limits.SAME_FORK_M / 2))
        for instance, cylinder, _ in fork.parents:
            line = self.scene.line(instance)
            if line and 0 < line.nearest(ahead)[1] < line.length:
                yield instance, cylinder
        for other in self.scene.touching(index, limits.SAME_FORK_M * self.scene.camera.fx / base.point[2]):
            if other in self.scene.wood and other not in known and isinstance(own := self.fork(other), Fork):
                shared = any(parent.instance in known for parent in own.parents)
                if shared and math.dist(own.branch.point, base.point) < limits.SAME_FORK_M:
                    yield other, own.branch

    def _may_hang_on(self, pixel: complex, radius_px: float, depth_m: float | None, index: int, first: float) -> bool:
        """Return whether something touches a branch beyond the arc `first` in the image, and depth does not deny it."""
        scene, fork = self.scene, self.fork(index)
        line = fork.line if isinstance(fork, Fork) else scene.line(index)
        if line is None:
            return False
        distance, arc = line.nearest(pixel)
        reach_px = line.width(arc, arc) / 2 + radius_px
        if arc < first or distance > reach_px + limits.BLEED_SLACKS * scene.slack_px:
            return False
        # Where the branch has no depth at that place, its middle stands in, with room for any slope up to 60 degrees.
        for place in (arc, line.length / 2):
            if depth_m and (bark := scene.bark_at(index, line, place)):
                room_m = (reach_px + math.sqrt(3) * abs(place - arc)) * depth_m / scene.camera.fx
                return abs(bark[2] - depth_m) < room_m + scene.sensor.tolerance(depth_m)
        return True

    def _runs_into(self, end: End, index: int, first: float = 0) -> bool:
        """Return whether an end touches a branch. If it points at the camera, only its tip has the fork's depth."""
        tip_m = self.scene.depth_near(end.index, end.line.start, end.width / 2 + self.scene.slack_px)
        depths = {end.depth_m, tip_m or end.depth_m}
        return any(self._may_hang_on(end.line.start, end.width / 2, depth_m, index, first) for depth_m in depths)

    def _may_grow_from(self, other: int, index: int, first: float) -> bool:
        scene = self.scene
        if scene.instances.class_names[other] == CLUSTER:
            x0, y0, x1, y1 = scene.instances.crops[other].xyxy
            middle, radius_px = complex(x0 + x1, y0 + y1) / 2, max(x1 - x0, y1 - y0) / 2
            return self._may_hang_on(middle, radius_px, scene.depth_near(other, middle, radius_px), index, first)
        own, line = scene.line(other) if other in scene.wood else None, scene.line(index)
        if not (own and line) or own.length < limits.REACH_SLACKS * scene.slack_px:
            return False
        ends = [
            end
            for end in self._ends_of(other)
            if limits.MIN_GIRTH_RATIO * end.width < line.widest and self._runs_into(end, index, first)
        ]
        if ends and isinstance(fork := self.fork(other), Fork) and fork.certain:
            return any(parent.instance == index for parent in fork.parents)
        return bool(ends)

    def descendants(self, index: int, fork: Fork, first: float) -> Iterator[int]:
        """Yield the wood and the clusters that grow, or may grow, from a branch beyond the arc `first`."""
        seen, bearers = {index, *(parent.instance for parent in fork.parents)}, [(index, first)]
        for bearer, arc in bearers:
            for other in self.scene.touching(bearer, limits.REACH_SLACKS * self.scene.slack_px):
                if other not in seen and self._may_grow_from(other, bearer, arc):
                    seen.add(other)
                    bearers += [(other, 0)] * (other in self.scene.wood)
                    yield other

    def base(self, index: int) -> tuple[CentreLine | None, int | None]:
        """Return a branch's centre line from its base, and its parent.

        Crooked wood has no fork that a cut could rest on. Its parent is the stoutest wood that an end runs into.
        """
        if isinstance(fork := self.fork(index), Fork):
            return fork.line, fork.parents[0].instance
        contacts = [
            (girth * end.width, end.line, other)
            for end in self._ends_of(index)
            for other in end.neighbours()
            if end.depth_m and (line := self.scene.line(other))
            if (girth := line.width(arc := line.nearest(end.line.start)[1], arc)) > limits.MIN_GIRTH_RATIO * end.width
            if self._runs_into(end, other)
        ]
        return max(contacts, key=lambda contact: contact[0], default=(0, self.scene.line(index), None))[1:]

    def stalks(self, index: int, centre: Vec3, radius: float) -> Iterator[Cylinder]:
        """Yield the thin wood that ends at a cluster and points into it."""
        scene = self.scene
        scale, middle = scene.camera.fx / centre[2], scene.project(centre)
        for other in scene.touching(index, limits.STALK_REACH_M * scale):
            if other not in scene.wood or (line := scene.line(other)) is None:
                continue
            line = max(line, line.reversed, key=lambda way: abs(way.start - middle))
            if abs(line.at(line.length) - middle) > (radius + limits.STALK_REACH_M) * scale:
                continue
            with suppress(RefusedError):
                twig = measure_stretch(scene, other, line, line.length - limits.STRETCH_M * scale, line.length).cylinder
                aims = above_bark(twig, centre) + twig.radius < limits.MAX_MISS_RATIO * radius
                if aims and 3 * twig.radius < radius and dot(unit(minus(centre, twig.point)), twig.axis) > 0:
                    yield twig

    def _cylinders(self, index: int, line: CentreLine) -> Iterator[tuple[float, Cylinder, float]]:
        """Yield overlapping stretches along a centre line: the arc of each, its cylinder and its half length."""
        depth_m = next(filter(None, (end.depth_m for end in self._ends_of(index))), 1.0)
        extent = min(stretch_px(self.scene, line.width(0, line.length) / 3, depth_m), line.length)
        for first in np.linspace(0, line.length - extent, math.ceil(2 * line.length / extent) - 1).tolist():
            with suppress(RefusedError):
                cylinder, band, depths_m = measure_stretch(self.scene, index, line, first, first + extent)
                ends = np.array(self.scene.rays(band.start, band.end)) * np.array(depths_m)[:, None]
                yield first, cylinder, math.dist(*ends) / 2

    def branch(self, index: int) -> Branch | None:
        """Return the whole of a piece of wood, or None if no stretch of it can be measured."""
        line, parent = self.base(index)
        if not (stretches := list(self._cylinders(index, line)) if line else []):
            return None
        (_, first, before), (_, last, after) = stretches[0], stretches[-1]
        cylinders = [first._replace(point=first.at(-before)), *(own for _, own, _ in stretches)]
        cylinders.append(last._replace(point=last.at(after)))
        points, radii = np.array([own.point for own in cylinders]), np.array([own.radius for own in cylinders])
        return Branch(index, points, 2 * radii, parent)
