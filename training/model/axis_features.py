"""Features from along a shoot.

A branch's class depends on its direction and on the fork at its base. Pooling over its box blurs both, as a diagonal
shoot fills little of the box. This reads P3 at even steps along the long axis of the region's ellipse instead.
"""

import torch
from torch import Tensor, nn

from zb_training.model.layers import rows
from zb_training.model.types import take

_STRIDE = 8
# An even rod ends 1.73 standard deviations from its centre.
_REACH = 1.9
_SHAPE_VALUES, _SHAPE_GAIN = 5, 4.0


def sample(features: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Sample `features` [B, C, H, W] bilinearly at the cell coordinates `x` and `y` [B, N], to [B, N, C]."""
    channels, height, width = features.shape[1:]
    x, y = x.clamp(0.0, width - 1.001), y.clamp(0.0, height - 1.001)
    left, top, cells = x.long(), y.long(), rows(features, channels)
    first, right, down = top * width + left, (x - left)[..., None], (y - top)[..., None]
    upper, lower = (take(cells, row) * (1 - right) + take(cells, row + 1) * right for row in (first, first + width))
    return upper * (1 - down) + lower * down


class AxisFeatures(nn.Module):
    """Embeds P3's features along each region's long axis, and its ellipse's shape."""

    steps: Tensor

    def __init__(self, points: int, channels: int, width: int) -> None:
        super().__init__()
        self.register_buffer("steps", torch.linspace(-_REACH, _REACH, points), persistent=False)
        self.embed = nn.Linear(points * channels + _SHAPE_VALUES, width, bias=False)

    def forward(self, p3: Tensor, ellipses: Tensor) -> Tensor:
        """Return embeddings [B, R, width] for `ellipses` [B, R, 5]. The sample points run down the image."""
        x, y, xx, xy, yy = ellipses.detach().split(1, -1)
        half_gap = (xx - yy) / 2
        spread = (half_gap * half_gap + xy * xy + 1).sqrt()
        # The long axis, as long as the ellipse is longer than wide: round ones have no direction to flip.
        dx = torch.where(xy < 0, -1.0, 1.0) * (spread + half_gap).relu().sqrt()
        dy = (spread - half_gap).relu().sqrt()
        places = (((centre + step * self.steps) / _STRIDE - 0.5).flatten(1) for centre, step in ((x, dx), (y, dy)))
        along = sample(p3, *places).reshape(*x.shape[:2], -1)
        mean = (xx + yy) / 2
        girth = (mean - spread).clamp(min=1).log() / 4
        shape = torch.cat([half_gap / mean, xy / mean, spread / mean, mean.log() / 4 - 1.5, girth - 1], -1)
        return self.embed(torch.cat([along, _SHAPE_GAIN * shape], -1))
