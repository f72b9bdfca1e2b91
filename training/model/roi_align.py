"""RoIAlign (pruning paper, equation 1): the mean of 2x2 bilinear samples in each bin.

Written as a weighted sum of rows from one table of all levels, it needs no TensorRT plugin, and reads each box from
its own level alone.
"""

import torch
from torch import Tensor

from zb_training.model.layers import rows
from zb_training.model.types import Pyramid, take

_SAMPLES = 2


def _taps(start: Tensor, end: Tensor, bins: int, cells: Tensor) -> tuple[Tensor, Tensor]:
    """The cells that each bin reads along one axis, and their weights: limits [B, R, 1] to [B, R, bins, 4]."""
    steps = (torch.arange(bins * _SAMPLES, device=start.device, dtype=start.dtype) + 0.5) / (bins * _SAMPLES)
    samples, cells = (start + (end - start) * steps - 0.5)[..., None], cells[..., None]
    places = torch.minimum(samples.relu(), cells - 1)
    neighbours = (places.long() + torch.arange(2, device=start.device)).to(start.dtype)
    weights = (1 - (places - neighbours).abs()) * ((samples >= -1) & (samples <= cells)) / _SAMPLES
    index = torch.minimum(neighbours, cells - 1)
    return index.reshape(*start.shape[:2], bins, -1), weights.reshape(*start.shape[:2], bins, -1)


def pool(pyramid: Pyramid, suited: dict[int, Tensor | None], boxes: Tensor, bins: int) -> Tensor:
    """Pool `boxes` [B, R, 4], in pixels, to [B, R, bins, bins, C].

    Each box is read from the last level whose flag in `suited` is true for it. The first level suits all.
    """
    first_row, layout = 0, [boxes[..., :1] * 0] * 4
    for level, suits in suited.items():
        height, width = pyramid[level].shape[2:]
        pairs = zip((2.0**-level, float(first_row), float(width), float(height)), layout, strict=True)
        layout = [old + own if suits is None else torch.where(suits[..., None], own, old) for own, old in pairs]
        first_row += height * width
    scale, start, widths, heights = layout
    x0, y0, x1, y1 = (boxes * scale).split(1, -1)
    (columns, across), (lines, down) = _taps(x0, x1, bins, widths), _taps(y0, y1, bins, heights)
    lines = start[..., None] + lines * widths[..., None]
    index = (lines[:, :, :, None, :, None] + columns[:, :, None, :, None, :]).long()
    weights = down[:, :, :, None, :, None] * across[:, :, None, :, None, :]
    table = torch.cat([rows(pyramid[level], pyramid[level].shape[1]) for level in suited], 1)
    taps = take(table, index.flatten(1)).reshape(len(boxes), -1, (2 * _SAMPLES) ** 2, table.shape[-1])
    return (weights.reshape(len(boxes), -1, 1, taps.shape[2]) @ taps).reshape(*boxes.shape[:2], bins, bins, -1)
