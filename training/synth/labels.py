"""A view's labels: a mask for each branch and cluster, with a class only where the picture shows it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from zb_perception.classes import CLUSTER
from zb_perception.geometry.vectors import length, transformed
from zb_perception.instances import MaskCrop
from zb_training.synth import pruning_rules
from zb_training.synth.fruit import Cluster
from zb_training.synth.orchard import Orchard, View
from zb_training.synth.parts import FIRST_OBJECT
from zb_training.synth.tree import Branch

type Supervision = Literal["classed", "unclassed", "ignored"]
WORKING_RANGE_M, BACKGROUND_M = 1.4, 2.4
# In pixels of a picture 640 wide.
_MIN_AREA, _MIN_WIDTH, _MIN_LENGTH, _TELLING_LENGTH = 60, 2, 25, 45
_SAMPLE_M = 0.005


class Label(NamedTuple):
    """One object's mask in a view, and how much of it is taught."""

    owner: int
    class_name: str
    crop: MaskCrop
    supervision: Supervision


class Sighting:
    """A stretch of a branch's centre line as a view shows it."""

    def __init__(self, branch: Branch, owner: int, view: View, arcs: np.ndarray) -> None:
        self.points = transformed(np.linalg.inv(view.world_from_camera), branch.at(arcs))
        self.pixels = view.camera.project(self.points)
        self.framed = view.camera.sees(self.pixels) & (self.points[:, 2] > 0.05)
        x, y = (self.pixels * self.framed[:, None]).round().astype(int).T
        self.seen = self.framed & (view.rendering.owners[y, x] == owner)
        self.steps_px = length(np.gradient(self.pixels, axis=0))


def _class_shows(branch: Branch, line: Sighting, arcs: np.ndarray, owners: dict[Branch, int], view: View) -> bool:
    if branch.role in ("trunk", "limb"):
        # Wood shows that it is a limb by its girth, or by a shoot that it bears.
        bearing = [branch.arc[child.fork] for child in owners if child.parent is branch and child.role != "twig"]
        forks_seen = np.abs(arcs[line.seen, None] - np.array(bearing)) < 0.03
        return bool(forks_seen.any() or branch.radius_at(arcs[line.seen]).max() > 0.014)
    assert branch.parent is not None
    parent = Sighting(
        branch.parent, owners[branch.parent], view, branch.parent.arc[branch.fork] + np.linspace(-0.06, 0.06, 13)
    )
    end = min(int(np.searchsorted(arcs, pruning_rules.CHORD)), len(arcs) - 1)
    if not (line.framed[0] and parent.seen.mean() > 0.4 and line.seen[: end + 1].mean() > 0.4):
        return False
    chord, base = line.pixels[end] - line.pixels[0], line.points[0]
    if length(chord) * base[2] / view.camera.fx < 0.5 * arcs[end]:  # It points at the camera, or away.
        return False
    up = view.camera.project(base + 0.01 * view.world_from_camera[2, :3]) - line.pixels[0]
    return pruning_rules.classify_in_picture(chord, parent.pixels[-1] - parent.pixels[0], up) == branch.class_name


def _branch_lesson(branch: Branch, area: float, owners: dict[Branch, int], view: View, scale: float) -> Supervision:
    arcs = np.arange(0, branch.arc[-1], _SAMPLE_M)
    line = Sighting(branch, owners[branch], view, arcs)
    seen_px = line.steps_px[line.seen].sum() / scale
    if seen_px < _MIN_LENGTH or line.seen.sum() < 0.35 * line.framed.sum():
        return "ignored"
    widths = 2 * branch.radius_at(arcs) * view.camera.fx / line.points[:, 2] / scale
    if area < _MIN_AREA or widths[line.seen].mean() < _MIN_WIDTH:
        return "ignored"
    return "classed" if seen_px >= _TELLING_LENGTH and _class_shows(branch, line, arcs, owners, view) else "unclassed"


def _outline(cluster: Cluster, crop: MaskCrop, view: View, first_cluster: int) -> tuple[MaskCrop, float]:
    """The mask as a person draws it, over the gaps between berries, and the share of the cluster that it shows."""
    berries = transformed(np.linalg.inv(view.world_from_camera), cluster.berries)
    radius_px = cluster.berry_radius * view.camera.fx / max(berries[:, 2].mean(), 0.1)
    reach = int(np.clip(round(2.2 * radius_px), 2, 0.012 * view.camera.width))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    closed = cv2.morphologyEx(np.pad(crop.pixels, reach + 1).view(np.uint8), cv2.MORPH_CLOSE, disc)
    filled = ndimage.binary_fill_holes(closed)[reach + 1 : -reach - 1, reach + 1 : -reach - 1]
    behind = view.rendering.depth_m[crop.window] > np.percentile(berries[:, 2], 15)
    pixels = crop.pixels | filled & behind & (view.rendering.owners[crop.window] < first_cluster)
    whole = cv2.contourArea(cv2.convexHull(view.camera.project(berries).astype(np.float32)))
    return MaskCrop(pixels, crop.x, crop.y), np.count_nonzero(pixels) / max(whole, 1)


def label_view(orchard: Orchard, view: View) -> Iterator[Label]:
    """Label a view's objects. Those past BACKGROUND_M get no label, so a model learns to leave the next tree alone."""
    scale, first_cluster = max(view.rgb.shape[:2]) / 640, FIRST_OBJECT + len(orchard.branches)
    owners = {branch: owner for owner, branch in enumerate(orchard.branches, FIRST_OBJECT)}
    for owner, window in enumerate(ndimage.find_objects(view.rendering.owners), 1):
        if window is None or owner < FIRST_OBJECT:
            continue
        crop = MaskCrop(view.rendering.owners[window] == owner, window[1].start, window[0].start)
        depths = view.rendering.depth_m[window][crop.pixels]
        range_m, area = np.median(depths), len(depths) / scale**2
        if range_m > BACKGROUND_M:
            continue
        supervision: Supervision = "ignored"
        if owner >= first_cluster:
            cluster = orchard.clusters[owner - first_cluster]
            name, (crop, share) = CLUSTER, _outline(cluster, crop, view, first_cluster)
            berry_px = 2 * cluster.berry_radius * view.camera.fx / range_m / scale
            if range_m < WORKING_RANGE_M and share > 0.3 and area > _MIN_AREA and berry_px >= _MIN_WIDTH:
                supervision = "classed"
        else:
            branch = orchard.branches[owner - FIRST_OBJECT]
            name = branch.class_name
            if range_m < WORKING_RANGE_M:
                supervision = _branch_lesson(branch, area, owners, view, scale)
            if supervision == "classed" and orchard.plant.form != "open_centre" and branch.role != "trunk":
                supervision = "unclassed"
        yield Label(owner, name, crop, supervision)
