"""Cuts that are each sound, but must not both be made."""

from zb_perception.targets.target import Refusal, Target
from zb_perception.vectors import across, degrees_between, length

RIVAL_DEGREES, RIVAL_REACH = 50, 0.06
_SAME_WOOD_DEGREES, _SAME_WOOD_REACH = 15, 0.1


def _compete(a: Target, b: Target) -> bool:
    apart = length(a.position - a.size[0] * a.axis - b.position + b.size[0] * b.axis)
    narrow = apart < RIVAL_REACH and degrees_between(a.axis, b.axis) < RIVAL_DEGREES
    return bool(narrow and "competitive" in (a.class_name, b.class_name))


def _on_one_branch(a: Target, b: Target) -> bool:
    """As when a branch has two masks."""
    offset = b.position - a.position
    in_line = length(offset) < _SAME_WOOD_REACH and degrees_between(a.axis, b.axis) < _SAME_WOOD_DEGREES
    return bool(in_line and length(across(offset, a.axis)) < (a.diameter + b.diameter) / 2 + 0.05 * length(offset))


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
