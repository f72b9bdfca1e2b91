"""RoIAlign (pruning paper, equation 1): the mean of 2x2 bilinear samples in each bin.

Written as weights, as the double integral is, it needs no TensorRT plugin.
"""

import torch
from torch import Tensor

_SAMPLES = 2


def bin_weights(start: Tensor, end: Tensor, bins: int, cells: int) -> Tensor:
    """Mean of each cell's hat at each bin's samples: limits [...], in cells, to [..., bins, cells]."""
    steps = (torch.arange(bins * _SAMPLES, device=start.device, dtype=start.dtype) + 0.5) / (bins * _SAMPLES)
    samples = (start[..., None] + (end - start)[..., None] * steps - 0.5)[..., None]
    centres = torch.arange(cells, device=start.device, dtype=start.dtype)
    hats = (1 - (samples.clamp(0, cells - 1) - centres).abs()).relu() * ((samples >= -1) & (samples <= cells))
    return hats.unflatten(-2, (bins, _SAMPLES)).mean(-2)
