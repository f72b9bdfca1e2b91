"""Where the true cuts and picks are."""

from typing import Any, NamedTuple

import numpy as np

from zb_perception.geometry.vectors import distance_to_line, transformed, unit
from zb_training.synth.fruit import Cluster
from zb_training.synth.orchard import Orchard
from zb_training.synth.parts import FIRST_OBJECT
from zb_training.synth.tree import Branch

STUB_LENGTH_M = 0.015
BLADE_GAP_M = 0.003


class Cut(NamedTuple):
    """A true cut, in metres in the world frame."""

    position: np.ndarray
    axis: np.ndarray
    diameter: float
    bark_arc: float
    """How far along the branch its centre line leaves the parent's bark."""
    arc: float


def true_cut(branch: Branch, stub_length: float = STUB_LENGTH_M, blade_gap: float = BLADE_GAP_M) -> Cut | None:
    """Return the cut `stub_length` from the parent's bark, or further out if the fork is too narrow for a blade."""
    assert branch.parent is not None
    arcs = np.arange(0, min(branch.arc[-1], 0.25), 0.0002)
    first = max(branch.fork - 4, 0)
    distances, places = distance_to_line(branch.at(arcs), branch.parent.points[first : branch.fork + 14])
    above_bark = distances - np.interp(first + places, np.arange(len(branch.parent.radii)), branch.parent.radii)
    bark_arc = arcs[np.argmax(above_bark > 0)]
    free = (arcs >= bark_arc + stub_length) & (above_bark - branch.radius_at(arcs) >= blade_gap)
    if not free.any():
        return None
    arc = arcs[free.argmax()]
    before, position, after = branch.at(arc + np.array([-0.01, 0, 0.01]))
    return Cut(position, unit(after - before), 2 * float(branch.radius_at(arc)), float(bark_arc), float(arc))


def _rounded(values: Any) -> Any:
    return np.round(values, 6).tolist()


def _pick(cluster: Cluster, frame_from_world: np.ndarray) -> dict[str, Any]:
    size = np.ptp(cluster.berries @ frame_from_world[:3, :3].T, axis=0) + 2 * cluster.berry_radius
    centre, stalk = transformed(frame_from_world, np.array([cluster.centre, cluster.stalk]))
    return {"pick": {"centre": _rounded(centre), "size": _rounded(size), "stalk": _rounded(stalk)}}


def describe(orchard: Orchard, owner: int, frame_from_world: np.ndarray) -> dict[str, Any]:
    """Return the 3D truth of the object `owner` as JSON values, in metres in the given frame."""
    index = owner - FIRST_OBJECT
    if index >= len(orchard.branches):
        return {"object": owner} | _pick(orchard.clusters[index - len(orchard.branches)], frame_from_world)
    branch = orchard.branches[index]
    record: dict[str, Any] = {"object": owner}
    if branch.parent is not None:
        record["parent"] = FIRST_OBJECT + orchard.branches.index(branch.parent)
    if branch.class_name != "retained" and (cut := true_cut(branch)):
        record["cut"] = {
            "position": _rounded(transformed(frame_from_world, cut.position)),
            "axis": _rounded(frame_from_world[:3, :3] @ cut.axis),
            "diameter": _rounded(cut.diameter),
            "stub_length": _rounded(cut.arc - cut.bark_arc),
        }
    return record
