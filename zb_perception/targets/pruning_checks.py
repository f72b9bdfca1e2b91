"""Whether a branch's geometry bears out its class.

Geometry can contradict any label. It can also raise a doubt, which only a label with a score of 1 outweighs: a model
is never that sure.
"""

import math

from zb_perception.targets.conflicts import RIVAL_DEGREES, RIVAL_REACH
from zb_perception.targets.forks import Fork
from zb_perception.targets.scene import Scene
from zb_perception.targets.target import Refusal
from zb_perception.targets.triples import Vec, across, along, degrees_between, dot, length, minus, scaled, unit

_CHORD_M = 0.2
_SPUR_DIAMETER, _SPUR_LENGTH = 0.008, 0.17


def _chord(scene: Scene, index: int, fork: Fork) -> Vec:
    """From the base to as much of the first 20 cm as can be measured."""
    base, line = fork.rod.at(-fork.stub_length), fork.line
    farthest = min(_CHORD_M * scene.camera.fx / max(base[2], 1e-6), line.length - line.width(line.length, line.length))
    for share in (1, 0.85, 0.6):
        point = scene.bark_at(index, line, share * farthest)
        if point is not None and degrees_between(minus(point, base), fork.rod.axis) < 35:
            return minus(along(point, unit(point), fork.rod.radius), base)
    return scaled(fork.rod.axis, fork.stub_length)


def _rival(scene: Scene, index: int, fork: Fork) -> Vec | None:
    """The direction of other wood that runs on from the fork at a narrow angle to this branch."""
    rod = fork.rod
    ahead = scene.project(rod.at(0.03))
    parents = dict(fork.parents)
    for other in [*parents, *(other for other in scene.touching(index, 0.04 * scene.camera.fx) if other in scene.wood)]:
        if (line := scene.line(other)) is None:
            continue
        arc, reach = line.nearest(ahead)[1], 0.02 * scene.camera.fx / rod.point[2]
        if not reach / 2 < arc < line.length - reach / 2:
            continue
        if other in parents:
            way = parents[other].axis
        else:
            near, far = (scene.bark_at(other, line, place) for place in (arc - reach, arc + reach))
            if near is None or far is None:
                continue
            step = minus(far, near)
            if math.dist(along(near, step, 0.5), rod.point) > RIVAL_REACH + 0.02 or not dot(step, rod.axis):
                continue
            way = scaled(unit(step), math.copysign(1, dot(step, rod.axis)))
        if degrees_between(way, rod.axis) < RIVAL_DEGREES:
            return way
    return None


def check_class(scene: Scene, index: int, fork: Fork, up: Vec) -> Refusal | None:
    name, chord, parent = scene.instances.class_names[index], _chord(scene, index, fork), fork.parents[0][1]
    tilt = degrees_between(chord, up)
    # A short, thin shoot may be a fruiting spur.
    doubt = 2 * fork.rod.radius < _SPUR_DIAMETER and length(chord) < _SPUR_LENGTH
    if name == "upright":
        if tilt > 45:
            return "class_contradicted"
        doubt |= tilt > 28
    elif name == "competitive":
        if (rival := _rival(scene, index, fork)) is None:
            return "no_rival"
        doubt |= (
            degrees_between(chord, rival) > 38
            or tilt > degrees_between(rival, up) - 7
            or fork.rod.radius > 1.1 * parent.radius
        )
    else:
        # Limbs rise outwards, so a limb's lean shows where the tree's centre is.
        rise = dot(parent.axis, up)
        outward = dot(unit(chord), unit(across(parent.axis, up))) * math.copysign(1, rise)
        leans = 0.15 < abs(rise) < 0.95
        if leans and outward > 0.5:
            return "class_contradicted"
        doubt |= not leans or outward > -0.2 or tilt > 105
    return "class_unsure" if doubt and scene.instances.scores[index] < 1 else None
