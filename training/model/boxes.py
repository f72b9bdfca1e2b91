"""Box geometry on [..., 4] xyxy tensors, in float32: areas overflow float16."""

import torch
from torch import Tensor

_MAX_LOG_SCALE = 4.2


def grow(boxes: Tensor, margin: float) -> Tensor:
    """Add `margin` pixels on every side."""
    return torch.cat([boxes[..., :2] - margin, boxes[..., 2:] + margin], -1)


def clip(boxes: Tensor, size_hw: tuple[int, int], margin: float = 0) -> Tensor:
    """Keep boxes within `margin` of the image."""
    height, width = size_hw
    x, y = boxes[..., 0::2].clamp(-margin, width + margin), boxes[..., 1::2].clamp(-margin, height + margin)
    return torch.stack([x, y], -1).flatten(-2)


def centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the centres [..., 2] as xy, and the sizes [..., 2] as width and height."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def grid_points(boxes: Tensor, height: int, width: int) -> Tensor:
    """Return the centres [R, height, width, 2], as xy, of a grid of cells over each of `boxes` [R, 4]."""
    x, y = ((torch.arange(cells, device=boxes.device) + 0.5) / cells for cells in (width, height))
    corner, far = boxes[:, None, None].split(2, -1)
    return corner + torch.stack(torch.meshgrid(x, y, indexing="xy"), -1) * (far - corner)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the IoU of boxes that broadcast against each other. It is part of the exported graph."""
    ax0, ay0, ax1, ay1 = a.unbind(-1)
    bx0, by0, bx1, by1 = b.unbind(-1)
    width = (torch.minimum(ax1, bx1) - torch.maximum(ax0, bx0)).relu()
    height = (torch.minimum(ay1, by1) - torch.maximum(ay0, by0)).relu()
    shared = width * height
    return shared / ((ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0) - shared).clamp(min=1e-6)


def encode(boxes: Tensor, references: Tensor) -> Tensor:
    """Return R-CNN's deltas: the centre's shift in units of the reference's size, and the log scale."""
    centre, size = centres_and_sizes(boxes)
    origin, unit = centres_and_sizes(references)
    unit = unit.clamp(min=1)
    return torch.cat([(centre - origin) / unit, (size.clamp(min=1e-3) / unit).log()], -1)


def decode(deltas: Tensor, references: Tensor) -> Tensor:
    """Apply deltas to reference boxes. It is the inverse of `encode`."""
    origin, unit = centres_and_sizes(references)
    unit = unit.clamp(min=1)
    centre = origin + deltas[..., :2] * unit
    half = deltas[..., 2:].clamp(max=_MAX_LOG_SCALE).exp() * unit / 2
    return torch.cat([centre - half, centre + half], -1)


def decode_sides(log_reach: Tensor, anchors: Tensor) -> Tensor:
    """Move each side of an anchor on its own, so that its centre may lie anywhere in the box."""
    centre, size = centres_and_sizes(anchors)
    reach = log_reach.clamp(max=_MAX_LOG_SCALE).exp()
    return torch.cat([centre - reach[..., :2] * size / 2, centre + reach[..., 2:] * size / 2], -1)
