"""Whether a branch's geometry bears out its class.

Geometry can contradict any label. It can also raise a doubt, which only a label with a score of 1 outweighs: a model
is never that sure.
"""

import math

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import Vec3, across, along, degrees_between, dot, length, minus, scaled, unit
from zb_perception.targets.measure.forks import Fork
from zb_perception.targets.measure.graph import BranchGraph
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.target import Refusal


def _chord(scene: Scene, index: int, fork: Fork) -> Vec3:
    """Return the vector from a branch's base to as much of its first 20 cm as can be measured."""
    branch, line = fork.branch, fork.line
    tip = line.length - line.width(line.length, line.length)
    farthest = min(limits.HABIT_M * scene.camera.fx / max(branch.point[2], 1e-6), tip)
    for sixths in (6, 5, 4):
        point = scene.bark_at(index, line, farthest * sixths / 6)
        if point is not None and degrees_between(minus(point, branch.point), branch.axis) < limits.GATE_DEGREES:
            return minus(along(point, unit(point), branch.radius), branch.point)
    return scaled(branch.axis, limits.STRETCH_M)


def check_class(graph: BranchGraph, index: int, fork: Fork, up: Vec3) -> Refusal | None:
    """Return why a branch does not look like its class, if it does not. `up` is a unit vector in the optical frame."""
    instances, branch, parent = graph.scene.instances, fork.branch, fork.parents[0].cylinder
    name, chord = instances.class_names[index], _chord(graph.scene, index, fork)
    tilt = degrees_between(chord, up)
    doubt = 2 * branch.radius < limits.SPUR_DIAMETER_M and length(chord) < limits.SPUR_LENGTH_M
    if name == "upright":
        if tilt > limits.UPRIGHT_DEGREES + limits.CONTRADICTION_DEGREES:
            return "class_contradicted"
        doubt |= tilt > limits.UPRIGHT_DEGREES
    elif name == "competitive":
        axes = [sibling.axis for _, sibling in graph.siblings(index, fork)]
        angle, rival = min(((degrees_between(axis, branch.axis), axis) for axis in axes), default=(180, up))
        if angle > limits.NARROW_DEGREES + limits.CONTRADICTION_DEGREES:
            return "no_rival"
        # The limb that is kept is the stouter one, which spreads outwards.
        steeper = tilt < degrees_between(rival, up) - limits.MIN_LEAN_DEGREES / 2
        doubt |= angle > limits.NARROW_DEGREES or not steeper or branch.radius > parent.radius + limits.DEPTH_FLOOR_M
    else:
        # Limbs rise outwards, so a limb's lean shows where the tree's centre is.
        lean, margin = degrees_between(parent.axis, up), limits.MIN_LEAN_DEGREES
        outward = scaled(across(parent.axis, up), math.copysign(1, dot(parent.axis, up)))
        leans, heading = margin < min(lean, 180 - lean) < 90 - margin, degrees_between(chord, outward)
        if leans and heading < 90 - 2 * limits.CONTRADICTION_DEGREES:
            return "class_contradicted"
        doubt |= not leans or heading < 90 + margin or tilt > 90 + limits.CONTRADICTION_DEGREES
    return "class_unsure" if doubt and instances.scores[index] < 1 else None
