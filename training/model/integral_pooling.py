"""Double-integral RoI pooling (pruning paper, equation 2).

    pool(bin) = integral of f(x, y) dx dy over the bin / area of the bin

f interpolates the feature map bilinearly, so it is a sum of products of hat functions and the integral separates
into Wy . F . Wx', with each weight a difference of the hat's antiderivative. Nothing is sampled or rounded.
"""

import torch
from torch import Tensor

_MIN_BIN_CELLS = 1e-2


def bin_weights(start: Tensor, end: Tensor, bins: int, cells: int) -> Tensor:
    """Mean of each cell's hat over each bin, zero outside the map: limits [...], in cells, to [..., bins, cells]."""
    step = ((end - start) / bins).clamp(min=_MIN_BIN_CELLS)[..., None, None]
    edges = start[..., None, None] + step * torch.arange(bins + 1, device=start.device, dtype=start.dtype)[:, None]
    t = (edges - (torch.arange(cells, device=start.device, dtype=start.dtype) + 0.5)).clamp(-1, 1)
    antiderivative = t - t * t.abs() / 2
    return (antiderivative[..., 1:, :] - antiderivative[..., :-1, :]) / step
