"""What a withheld target lacks, and where the camera must look for it."""

from typing import NamedTuple

import numpy as np

from zb_perception.geometry.vectors import length, unit
from zb_perception.loop import thresholds as limits
from zb_perception.targets._kernels.rays import LINE
from zb_perception.targets.measure.centre_line import CentreLine
from zb_perception.targets.measure.forks import End
from zb_perception.targets.measure.graph import BranchGraph
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.target import Refusal, Target
from zb_perception.targets.thresholds import LINE_CELLS, STRETCH_M

SOUND: tuple[Refusal, ...] = ("unconfirmed", "camera_too_fast")
"""The refusals of a sighting that was good, so that the same view, held still, may lift them."""


class Doubt(NamedTuple):
    """A withheld target, in the optical frame of the frame that withholds it."""

    target: Target
    refusal: str
    point: np.ndarray
    """The target, or else the best guess at its fork or centre."""
    radius_m: float
    """What lies nearer the point than this is taken to be its own."""
    axes: tuple[np.ndarray, ...]
    """Of a cut's branch and of its parent, as far as they are known."""
    behind_wire: bool
    """Whether a line that depth has not placed crosses the tool's way."""

    @property
    def focus(self) -> np.ndarray:
        """Where to aim. For a cut that is some way along the shoot, whose class is judged by its length and slope."""
        return self.point + limits.FOCUS_M * self.axes[0] if self.axes else self.point


def _place(scene: Scene, pixel: complex, depth_m: float) -> np.ndarray:
    return np.array(scene.rays(pixel)[0]) * depth_m


def _axis(scene: Scene, index: int, line: CentreLine, arc: float, depth_m: float) -> np.ndarray:
    """Return the direction of wood from `arc` on. Where depth does not show its slope, it is taken to lie flat."""
    extent = min(STRETCH_M * scene.camera.fx / depth_m, line.length)
    arcs = min(arc, line.length - extent) + np.array([0, extent])
    ends = [np.array(bark) for at in arcs if (bark := scene.bark_at(index, line, at))]
    if len(ends) < 2 or length(ends[1] - ends[0]) > 2 * STRETCH_M:
        ends = [_place(scene, line.at(at), depth_m) for at in arcs]
    return unit(ends[1] - ends[0])


def _guess_fork(graph: BranchGraph, index: int, up: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...]] | None:
    """Return where a branch that could not be measured seems to start, and the axes there."""
    scene, (line, parent) = graph.scene, graph.base(index)
    if line is None:
        return None
    if parent is None:  # Shoots that are pruned rise, and a thin mask shows no taper.
        line = min(line, line.reversed, key=lambda way: float(up @ unit(_place(scene, way.start, 1))))
    end = End(scene, index, line)
    # Stereo misses a thin shoot more often than the wood at its foot.
    beside = (scene.depth_near(other, line.start, end.width + 5 * scene.slack_px) for other in end.neighbours())
    depth_m = end.depth_m or next(filter(None, beside), limits.WORK_RANGE_M)
    axes = [_axis(scene, index, line, 0, depth_m)]
    if parent is not None and (other := scene.line(parent)):
        axes.append(_axis(scene, parent, other, other.nearest(line.start)[1], depth_m))
    return _place(scene, line.start, depth_m), tuple(axes)


def _guess_cluster(scene: Scene, index: int) -> tuple[np.ndarray, float]:
    """Return the likely centre and radius of a cluster that could not be measured."""
    x0, y0, x1, y1 = scene.instances.crops[index].xyxy
    middle, radius_px = complex(x0 + x1 - 1, y0 + y1 - 1) / 2, max(x1 - x0, y1 - y0) / 2
    # The edge of the image has no depth, and turning to what lies there needs none.
    depth_m = scene.depth_near(index, middle, radius_px) or limits.WORK_RANGE_M
    return _place(scene, middle, depth_m), radius_px * depth_m / scene.camera.fx


def _behind_wire(evidence: Evidence, point: np.ndarray, settings: TargetSettings) -> bool:
    """Return whether an unplaced line shows in the disc that the tool's straight way covers."""
    nearest_m = max(point[2] - settings.jaw_length - settings.approach_length, settings.tool_radius)
    offsets = evidence.rays.reshape(-1, 3).take(np.flatnonzero(evidence.proof.kinds == LINE), 0) - point / max(
        point[2], settings.tool_radius
    )
    inside = length(offsets) < (settings.tool_radius + settings.clearance) / nearest_m
    return bool(np.count_nonzero(inside) >= LINE_CELLS)


def _doubt(
    target: Target, graph: BranchGraph, evidence: Evidence, up: np.ndarray, settings: TargetSettings
) -> Doubt | None:
    if target.instance is None or target.refusal is None or target.refusal not in limits.SETTLED_SHARES:
        return None
    point, radius_m, axes = target.position, settings.jaw_opening, tuple[np.ndarray, ...]()
    if target.located and target.is_cut:
        axes = target.axis, *(np.array(parent.axis) for parent in target.parents[:1])
    elif target.located:
        radius_m = float(target.size.max()) / 2
    elif not target.is_cut:
        point, radius_m = _guess_cluster(graph.scene, target.instance)
    elif guess := _guess_fork(graph, target.instance, up):
        point, axes = guess
        point = point - (target.refusal == "base_out_of_view") * limits.BASE_BEYOND_M * axes[0]
    else:
        return None
    return Doubt(target, target.refusal, point, radius_m, axes, _behind_wire(evidence, point, settings))


def find_doubts(targets: list[Target], evidence: Evidence, up: np.ndarray, settings: TargetSettings) -> list[Doubt]:
    """Return the doubts of a frame's targets, the nearest first. The targets and `up` are in its optical frame."""
    graph = BranchGraph(evidence.scene)
    doubts = filter(None, (_doubt(target, graph, evidence, up, settings) for target in targets))
    return sorted(doubts, key=lambda doubt: float(length(doubt.point)))[: limits.MAX_DOUBTS]
