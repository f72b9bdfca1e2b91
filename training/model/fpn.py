"""Feature pyramid network (Lin et al., 2017), with a width of its own for each level."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from zb_training import recipe
from zb_training.model.layers import conv_relu
from zb_training.model.types import Pyramid


class Fpn(nn.Module):
    """Merges C2 to C5 from the top down into P2 to P6."""

    def __init__(self, inputs: Sequence[int], config: recipe.Fpn) -> None:
        super().__init__()
        widths, self.refine = config.channels, config.refine

        def project(source: int, width: int) -> nn.Module:
            conv = nn.Conv2d(source, width, 1, bias=not config.refine)
            return nn.Sequential(conv, nn.BatchNorm2d(width)) if config.refine else conv

        self.lateral = nn.ModuleList(project(source, width) for source, width in zip(inputs, widths, strict=True))
        self.narrow = nn.ModuleList(
            nn.Identity() if above == width else project(above, width)
            for width, above in zip(widths, widths[1:], strict=False)
        )
        self.smooth = nn.ModuleList(
            conv_relu(width, width, 3, norm=True) if config.refine else nn.Conv2d(width, width, 3, padding=1)
            for width in widths
        )

    def forward(self, features: Sequence[Tensor]) -> Pyramid:
        pyramid, above = {}, None
        for index in (3, 2, 1, 0):
            merged = self.lateral[index](features[index])
            if above is not None:
                merged = merged + F.interpolate(self.narrow[index](above), scale_factor=2.0)
            pyramid[index + 2] = self.smooth[index](merged)
            above = pyramid[index + 2] if self.refine else merged
        pyramid[6] = pyramid[5][:, :, ::2, ::2]
        return pyramid
