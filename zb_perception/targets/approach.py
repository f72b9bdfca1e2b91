"""A way to a target, at right angles to its X, that has been seen to be clear."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from zb_perception.targets.compiled import Table, inner, kernel
from zb_perception.targets.obstacles import LEAST_AREA_M2, Obstacles
from zb_perception.targets.rods import depth_tolerance
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import Rod, Target, above_bark, frame
from zb_perception.targets.triples import Vec, across, along, cross, dot, minus, row, scaled, unit

# About the camera's line of sight, which is the one way that is known to be free. Nearest first.
_TURNS = [math.radians(degrees) for degrees in (0, 15, -15, 30, -30, 45, -45, 60, -60, 75, -75)]
_OVERSHOOT_M = 0.005


class Sweep(NamedTuple):
    """The space that the tool takes on its way in, in the target's frame: a cylinder, and before it the jaws' box."""

    radius: float
    body_from: float
    body_to: float
    half_thickness: float
    half_opening: float
    jaws_from: float
    jaws_to: float

    @classmethod
    def of(cls, target: Target, settings: TargetSettings, margin: Any) -> "Sweep":
        """`margin` may be an array, with a value for each point that is to be tested."""
        front = settings.jaw_length if target.is_cut else target.size[2] / 2 + margin
        body = settings.tool_radius + margin, -front - settings.approach_length, margin - front
        jaws = settings.jaw_thickness / 2 + margin, settings.jaw_opening / 2 + margin
        return cls(*body, *jaws, -front, target.diameter / 2 + _OVERSHOOT_M + margin if target.is_cut else -front)


@inner
def in_sweep(x: Any, y: Any, z: Any, sweep: Sweep) -> Any:
    body = (x * x + y * y < sweep.radius**2) & (z > sweep.body_from) & (z < sweep.body_to)
    jaws = (abs(x) < sweep.half_thickness) & (abs(y) < sweep.half_opening)
    return body | jaws & (z >= sweep.jaws_from) & (z < sweep.jaws_to)


@kernel
def _blocks(patches: Table, x: Vec, y: Vec, z: Vec, sweep: Sweep) -> bool:
    area = 0.0
    for index in range(len(patches)):
        offset = row(patches, index)
        if in_sweep(dot(offset, x), dot(offset, y), dot(offset, z), sweep):
            area += patches[index, 3]
            if area >= LEAST_AREA_M2:
                return True
    return False


@kernel
def _clear_of(parent: Rod, cut: Rod, way: Vec, jaw_length: float, body_radius: float) -> bool:
    """The jaws may come as near the parent as the cut is, but no nearer. The body keeps its clearance."""
    for step in range(9):
        back = jaw_length * step / 6 if step < 6 else jaw_length + 0.02 * (step - 6)
        if not above_bark(parent, along(cut.point, way, -back)) >= (cut.radius if step < 6 else body_radius):
            return False
    return True


@kernel
def _in_view(bounds: Table, way: Vec, front: float, back: float, radius: float) -> bool:
    """Whether the tool's body stays inside the view. Just outside it there may be a wire."""
    for plane in range(len(bounds)):
        slope = dot(row(bounds, plane), way)
        if not bounds[plane, 3] - max(front * slope, back * slope) > radius * math.sqrt(1 - slope**2):
            return False
    return True


def with_approach(target: Target, frames: Sequence[Obstacles], eye: Vec, settings: TargetSettings) -> Target:
    """Turned about its X to the first way that no frame shows blocked and some frame shows whole, or else refused."""
    rod = target.rod
    ahead = unit(across(minus(rod.point, eye), rod.axis))
    aside = cross(ahead, rod.axis)
    # Far away, a wire is seen less well and in fewer places.
    sweep = Sweep.of(target, settings, max(settings.clearance, depth_tolerance(math.dist(rod.point, eye)) - 0.002))
    front = settings.jaw_length if target.is_cut else target.size[2] / 2
    body = front, front + settings.approach_length, settings.tool_radius
    for turn in _TURNS:
        way = along(scaled(ahead, math.cos(turn)), aside, math.sin(turn))
        axes, showing = (rod.axis, cross(way, rod.axis), way), [s for s in frames if _in_view(s.bounds, way, *body)]
        if (
            showing
            and all(_clear_of(parent, rod, way, front, body[2] + settings.clearance) for parent in target.parents)
            and not any(_blocks(seen.solid, *axes, sweep) for seen in reversed(frames))
            and not all(_blocks(seen.screened, *axes, sweep) for seen in showing)
        ):
            return target.but(rotation=frame(rod.axis, way))
    return target.refused("no_approach")
