"""What there is to do in the work area, from the truth alone: no camera or rule of the node has a say."""

from collections.abc import Iterator

import numpy as np

from zb_perception.geometry.vectors import across, length, unit
from zb_training.sim.solids import Kind, Solids
from zb_training.sim.tool import BODY_RADIUS_M, STROKE_M
from zb_training.sim.world import WORK_AREA_M, World, held

THINNEST_M, THICKEST_M = 0.004, 0.025
EXTRA_STUB_M = 0.05
"""A cut that lies further than this beyond the true one has not removed its branch."""
_AHEAD, _MAX_DEGREES = np.array([1.0, 0, 0]), 75
"""The robot stands on one side of the tree, so its tool points at most this far from straight ahead."""
_TURNS = np.radians(sorted(range(-70, 71, 10), key=abs))


def backed(pose: np.ndarray, distance_m: float) -> np.ndarray:
    """Return a tool's pose, drawn back along its own axis."""
    return pose - np.outer(pose[:, 2], (0, 0, 0, distance_m))


def _pose(position: np.ndarray, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.vstack([np.column_stack([x, np.cross(z, x), z, position]), (0, 0, 0, 1)])


def _ways(position: np.ndarray, axis: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the poses at `position` that point at right angles to `axis`, and away from the robot."""
    ahead = unit(across(_AHEAD, axis))
    for turn in _TURNS:
        direction = np.cos(turn) * ahead + np.sin(turn) * np.cross(ahead, axis)
        if direction @ _AHEAD > np.cos(np.radians(_MAX_DEGREES)):
            yield _pose(position, axis, direction)


def _cuttable(world: World, solids: Solids, number: int) -> bool:
    branch = world.tree.branches[number]
    cut, parent = world.tree.cuts[number], world.tree.numbers[branch.parent or branch]
    if not THINNEST_M <= cut.diameter <= THICKEST_M:
        return False
    for arc in cut.arc + np.linspace(0, EXTRA_STUB_M, 3):
        before, position, after = branch.at(arc + np.array([-0.01, 0, 0.01]))
        for pose in _ways(position, unit(after - before)):
            touched = solids.touched(world.tool, backed(pose, STROKE_M), pose)
            brushed = (touched.owners == parent) & (world.tool.distance_to_body(touched.in_frame(pose)) > touched.radii)
            alone = [taken.number for taken in held(world.tool, solids, pose)] == [number]
            if alone and ((touched.owners == number) | brushed).all():
                return True
    return False


def _reachable(world: World, solids: Solids, number: int) -> bool:
    cluster = world.tree.clusters[number - len(world.tree.branches)]
    others = solids.where(solids.owners != number)
    others = others.where((others.kinds != Kind.WOOD) | (others.owners != world.tree.numbers[cluster.bearer]))
    offsets = cluster.berries - cluster.centre
    for tilt in _TURNS[np.isclose(np.degrees(_TURNS).round() % 20, 0)]:
        for pose in _ways(cluster.centre, np.array([np.sin(tilt), 0, np.cos(tilt)])):
            ahead = offsets[length(across(offsets, pose[:3, 2])) < BODY_RADIUS_M] @ pose[:3, 2]
            mouth = backed(pose, -ahead.min(initial=0))
            if not len(others.touched(world.tool, backed(mouth, STROKE_M), mouth).kinds):
                return True
    return False


def work_to_do(world: World) -> dict[int, bool]:
    """Return the interfering branches or the clusters in the work area, each with whether the tool can take it.

    A branch is cuttable if it is 4 to 25 mm thick, and on some straight way the tool touches nothing else, except that
    a blade may brush the parent, and then holds that branch alone. A cluster is reachable if on some straight way the
    picker touches nothing but it and its twig, not even a leaf.
    """
    tree, solids = world.tree, world.solids()
    if world.tool.has_jaws:
        places, can_take = {number: cut.position for number, cut in tree.cuts.items()}, _cuttable
    else:
        clusters = enumerate(tree.clusters, len(tree.branches))
        places, can_take = {number: cluster.centre for number, cluster in clusters}, _reachable
    return {
        number: can_take(world, solids.near(place, 3 * STROKE_M), number)
        for number, place in places.items()
        if (abs(place) <= WORK_AREA_M / 2).all()
    }
