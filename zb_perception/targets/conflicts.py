"""Cuts that are each sound, but must not both be made."""

import math

from zb_perception.targets.target import Refusal, Target
from zb_perception.targets.triples import across, degrees_between, length, minus

RIVAL_DEGREES, RIVAL_REACH = 50, 0.06
_SAME_WOOD_DEGREES, _SAME_WOOD_REACH = 15, 0.1


def _compete(a: Target, b: Target) -> bool:
    if "competitive" not in (a.class_name, b.class_name):
        return False
    one, other = a.rod, b.rod
    apart = math.dist(one.at(-a.size[0]), other.at(-b.size[0]))
    return apart < RIVAL_REACH and degrees_between(one.axis, other.axis) < RIVAL_DEGREES


def _on_one_branch(a: Target, b: Target) -> bool:
    """As when a branch has two masks."""
    one, other = a.rod, b.rod
    offset = minus(other.point, one.point)
    in_line = length(offset) < _SAME_WOOD_REACH and degrees_between(one.axis, other.axis) < _SAME_WOOD_DEGREES
    return in_line and length(across(offset, one.axis)) < one.radius + other.radius + 0.05 * length(offset)


def settle_conflicts(targets: list[Target], earlier: list[Target]) -> list[Target]:
    """One cut a branch, and the thinner limb of a competing pair alone, unless the other was offered `earlier`."""
    result: list[Target] = list(targets)
    chosen: list[Target] = []
    offered = [number for number, target in enumerate(targets) if target.is_cut and not target.refusal]
    for number in sorted(offered, key=lambda number: targets[number].diameter):
        target = targets[number]
        refusal: Refusal | None = None
        if any(_on_one_branch(target, other) for other in chosen):
            refusal = "second_cut"
        elif any(_compete(target, other) for other in (*chosen, *(cut for cut in earlier if cut.id != target.id))):
            refusal = "rival_chosen"
        else:
            chosen.append(target)
        result[number] = target.refused(refusal)
    return result
