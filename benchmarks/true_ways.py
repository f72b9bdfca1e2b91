"""What truly lies in the tool's way, in a pass of benchmarks/passes.py. It shares no code with the product's rules."""

from typing import Any

import numpy as np

from zb_perception import Target
from zb_perception.geometry.vectors import across, distance_to_line, length, unit
from zb_training.synth import parts
from zb_training.synth.tree import Branch

NEAR_M, STEP_M, CLEARANCE_M = 0.3, 0.001, 0.004
type Pass = dict[str, Any]


def tool_distance(points: np.ndarray, diameter: float) -> np.ndarray:
    """From points in a cut's frame to the space that the default tool sweeps. It shares no code with the product."""
    x, y, z = points.T
    jaws = np.c_[np.abs(x) - 0.004, np.abs(y) - 0.02, np.maximum(-0.06 - z, z - diameter / 2 - 0.005)]
    body = np.c_[np.hypot(x, y) - 0.025, np.maximum(-0.18 - z, z + 0.06)]
    return np.minimum(length(jaws.clip(0)), length(body.clip(0)))


def hardware_near(data: Pass, position: np.ndarray) -> np.ndarray:
    """Rows of x, y, z and radius along the wires, hoses and poles about a place, seen or not."""
    balls = [np.zeros((0, 4))]
    for cone in data["hardware"]:
        ends = np.array([cone[parts.A], cone[parts.B]])
        if distance_to_line(position[None], ends)[0][0] < NEAR_M:
            points = np.linspace(*ends, int(length(ends[1] - ends[0]) / STEP_M))
            balls.append(np.insert(points, 3, cone[parts.C][0], 1))
    return np.vstack(balls)


def gap(balls: np.ndarray, position: np.ndarray, rotation: np.ndarray, diameter: float) -> float:
    """The least distance from the tool, on its way to a cut, to these rows of x, y, z and radius."""
    return float((tool_distance((balls[:, :3] - position) @ rotation, diameter) - balls[:, 3]).min(initial=np.inf))


def touches_hardware(data: Pass, cut: Target) -> bool:
    """Whether the jaws or the tool's body, on their way in, would meet a true wire, hose or pole."""
    return gap(hardware_near(data, cut.position), cut.position, cut.rotation, cut.diameter) < 0


def _bears_retained(data: Pass, branch: Branch) -> bool:
    children = [other for other in data["branches"] if other.parent is branch]
    return any(child.class_name == "retained" or _bears_retained(data, child) for child in children)


def is_approachable(data: Pass, index: int) -> bool:
    """Whether a branch bears no retained wood, and a way from the camera's side clears hardware and all other wood.

    Its parent does not count as an obstacle.
    """
    branch, cut = data["branches"][index], data["cuts"][index]
    balls = [hardware_near(data, cut.position)]
    for other in data["branches"]:
        if other is not branch and other is not branch.parent and length(other.points - cut.position).min() < NEAR_M:
            arcs = np.arange(0, other.arc[-1], STEP_M)
            balls.append(np.c_[other.at(arcs), other.radius_at(arcs)])
    ahead = unit(across(cut.position - data["frames"][-1]["pose"][:3, 3], cut.axis))
    ways = [ahead * np.cos(turn) + np.cross(ahead, cut.axis) * np.sin(turn) for turn in np.radians(range(-75, 76, 15))]
    return not _bears_retained(data, branch) and any(
        gap(np.vstack(balls), cut.position, np.c_[cut.axis, np.cross(way, cut.axis), way], cut.diameter) > CLEARANCE_M
        for way in ways
    )
