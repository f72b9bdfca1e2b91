"""Double-integral RoI pooling (pruning paper, equation 2).

    pool(bin) = integral of f(x, y) dx dy over the bin / area of the bin

f interpolates the feature map bilinearly, so it is a sum of products of hat functions and the integral separates
into Wy . F . Wx', with each weight a difference of the hat's antiderivative. Nothing is sampled or rounded.
"""

import torch
from torch import Tensor

_MIN_BIN_CELLS = 1e-2


def bin_weights(start: Tensor, end: Tensor, bins: int, cells: int) -> Tensor:
    """Return the mean of each cell's hat function over each bin, [..., bins, cells]. `start` and `end` are in cells."""
    step = ((end - start) / bins).clamp(min=_MIN_BIN_CELLS)[..., None, None]
    edges = start[..., None, None] + step * torch.arange(bins + 1, device=start.device, dtype=start.dtype)[:, None]
    t = (edges - (torch.arange(cells, device=start.device, dtype=start.dtype) + 0.5)).clamp(-1, 1)
    antiderivative = t - t * t.abs() / 2
    return (antiderivative[..., 1:, :] - antiderivative[..., :-1, :]) / step


def pool(features: Tensor, boxes: Tensor, bins: int, stride: int) -> Tensor:
    """Pool `features` [B, C, H, W] over `boxes` [B, R, 4], in pixels, to [B, R, bins, bins, C]."""
    batch, channels, height, width = features.shape
    x0, y0, x1, y1 = (boxes / stride).unbind(-1)
    along_x = bin_weights(x0, x1, bins, width).flatten(1, 2)
    along_y = bin_weights(y0, y1, bins, height)
    # The width goes first: it is the longer side, so less is left for the second product.
    columns = along_x @ features.permute(0, 3, 2, 1).flatten(2)
    pooled = along_y[:, :, None] @ columns.reshape(batch, boxes.shape[1], bins, height, channels)
    return pooled.transpose(2, 3)
