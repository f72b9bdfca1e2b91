"""Cuts that are each sound, but must not both be made."""

import math
from collections.abc import Sequence

from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.vec3 import across, degrees_between, length, minus
from zb_perception.targets.target import Refusal, Target


def _compete(a: Target, b: Target) -> bool:
    one, other = a.cylinder, b.cylinder
    return (
        "competitive" in (a.class_name, b.class_name)
        and math.dist(one.at(-a.size[0]), other.at(-b.size[0])) < limits.SAME_FORK_M
        and degrees_between(one.axis, other.axis) < limits.NARROW_DEGREES + limits.CONTRADICTION_DEGREES
    )


def _on_one_branch(a: Target, b: Target) -> bool:
    """Return whether two cuts are in line, as when a branch has two masks."""
    one, other = a.cylinder, b.cylinder
    offset = minus(other.point, one.point)
    in_line = length(offset) < limits.HABIT_M / 2 and degrees_between(one.axis, other.axis) < limits.SAME_WOOD_DEGREES
    room = one.radius + other.radius + limits.BEND_RADIANS * length(offset)
    return in_line and length(across(offset, one.axis)) < room


def _is_same_limb(target: Target, earlier: Target) -> bool:
    """Return whether a track still follows the limb that it offered, and has not passed to its rival."""
    axis = target.cylinder.axis
    others = [degrees_between(axis, parent.axis) for parent in earlier.parents]
    return target.id == earlier.id and degrees_between(axis, earlier.cylinder.axis) < min(
        limits.SAME_WOOD_DEGREES, *others
    )


def settle_conflicts(targets: Sequence[Target], earlier: Sequence[Target] = ()) -> list[Target]:
    """Allow one cut a branch, and of a competing pair the thinner limb, unless the other was offered `earlier`."""
    result, chosen = list(targets), list[Target]()
    offered = [number for number, target in enumerate(targets) if target.is_cut and not target.refusal]
    for number in sorted(offered, key=lambda number: targets[number].diameter):
        target = targets[number]
        refusal: Refusal | None = None
        if any(_on_one_branch(target, other) for other in chosen):
            refusal = "second_cut"
        elif any(_compete(target, cut) and not _is_same_limb(target, cut) for cut in (*chosen, *earlier)):
            refusal = "rival_chosen"
        else:
            chosen.append(target)
        result[number] = target.refused(refusal)
    return result
