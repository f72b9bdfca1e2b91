"""Augmented frames' masks as the tensors that the losses read."""

from collections.abc import Collection, Sequence

import cv2
import numpy as np
import torch

from zb_perception.instances import MaskCrop
from zb_training.data.samples import CROWD, Sample
from zb_training.model.types import Truth

_OUTLINE_POINTS = 64
# A GPU's memory pool and kernels are reused when batches have the same shape.
_SLOTS_MULTIPLE = 8


def _draw_cover(crop: MaskCrop, cells: np.ndarray, stride: int) -> None:
    """Write the share of each cell that a mask covers into `cells` [rows, columns]."""
    x0, y0, x1, y1 = crop.xyxy
    border = y0 % stride, -y1 % stride, x0 % stride, -x1 % stride
    totals = cv2.integral(cv2.copyMakeBorder(crop.pixels.view(np.uint8), *border, cv2.BORDER_CONSTANT))
    counts = np.diff(np.diff(totals[::stride, ::stride]), axis=0)
    cells[y0 // stride :, x0 // stride :][: counts.shape[0], : counts.shape[1]] = counts / stride**2


def to_truth(frames: Sequence[Sample], levels: Collection[int], rng: np.random.Generator) -> Truth:
    """Convert the masks of frames of one size. `levels` are the pyramid levels whose cells learn from masks."""
    size_hw, most = frames[0].image.shape[:2], max(len(frame.labels) - frame.labels.count(CROWD) for frame in frames)
    shape = len(frames), -(-max(most, 1) // _SLOTS_MULTIPLE) * _SLOTS_MULTIPLE
    labels, crops = np.full(shape, CROWD), np.tile([0, 0, 1, 1, 0], (*shape, 1))
    areas, moments = np.zeros(shape, np.float32), np.zeros((*shape, 5), np.float32)
    outlines, ignore = np.zeros((*shape, _OUTLINE_POINTS, 2), np.float32), np.zeros((len(frames), *size_hw), bool)
    cover = {level: np.zeros((*shape, *(-(-side >> level) for side in size_hw)), np.float32) for level in levels}
    pixels, filled = [np.zeros(1, bool)], 1
    for image, frame in enumerate(frames):
        slots = iter(range(most))
        for crop, label in zip(frame.crops, frame.labels, strict=True):
            if label == CROWD:
                ignore[image][crop.window] |= crop.pixels
                continue
            own, mask, origin = (image, next(slots)), crop.pixels.view(np.uint8), np.array([crop.x, crop.y]) + 0.5
            labels[own], crops[own] = label, (crop.x, crop.y, *mask.shape[::-1], filled)
            pixels.append(crop.pixels.ravel())
            filled += mask.size
            m = cv2.moments(mask, binaryImage=True)
            areas[own], moments[own] = m["m00"], [m[key] / m["m00"] for key in ("m10", "m01", "mu20", "mu11", "mu02")]
            moments[own][:2] += origin
            outline = np.concatenate(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
            outlines[own] = outline[rng.integers(len(outline), size=_OUTLINE_POINTS)] + origin
            for level, cells in cover.items():
                _draw_cover(crop, cells[own], 2**level)
    tensor = torch.from_numpy
    return Truth(
        present=tensor(labels != CROWD),
        boxes=tensor(np.concatenate([crops[..., :2], crops[..., :2] + crops[..., 2:4]], -1)).float(),
        labels=tensor(labels),
        moments=tensor(moments),
        outlines=tensor(outlines),
        areas=tensor(areas),
        cover={level: tensor(cells).flatten(2) for level, cells in cover.items()},
        pixels=tensor(np.concatenate(pixels)),
        crops=tensor(crops),
        ignore=tensor(ignore),
    )
