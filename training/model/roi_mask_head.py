"""Mask R-CNN's 28x28 mask head, with the cluster paper's detail path (its figure 7)."""

import torch
from torch import Tensor, nn

from zb_training.model.integral_pooling import pool_pyramid
from zb_training.model.layers import conv_relu, start_small
from zb_training.model.sk_attention import DetailFusion
from zb_training.model.types import Pyramid, Regions, Truth
from zb_training.recipe import Recipe

_SIZE = 28


def _tower(inputs: int, channels: int) -> nn.Sequential:
    return nn.Sequential(*(conv_relu(width, channels, 3, norm=False) for width in (inputs, *[channels] * 3)))


def _pool(pyramid: Pyramid, levels: tuple[int, ...], boxes: Tensor, bins: int) -> Tensor:
    return pool_pyramid(pyramid, levels, boxes, bins).flatten(0, 1).permute(0, 3, 1, 2)


class _Detail(nn.Module):
    """Pools P2 at one size, passes it through four convolutions and fuses it into the mask features."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.tower = _tower(inputs, channels)
        self.fusion = DetailFusion(channels, channels, norm=False)

    def forward(self, features: Tensor, pyramid: Pyramid, boxes: Tensor) -> Tensor:
        return self.fusion(features, self.tower(_pool(pyramid, (2,), boxes, features.shape[-1])))


class RoiMaskHead(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.levels, channels = recipe.box_head.levels, recipe.mask_head.channels
        self.tower = _tower(recipe.width(self.levels[0]), channels)
        self.upsample = nn.Sequential(nn.ConvTranspose2d(channels, channels, 2, stride=2), nn.ReLU(inplace=True))
        self.details = nn.ModuleList(_Detail(recipe.width(2), channels) for _ in range(2 * recipe.mask_head.detail))
        self.predict = nn.Conv2d(channels, 1, 1)
        start_small(self.predict)

    def forward(self, pyramid: Pyramid, regions: Regions, hidden: Tensor) -> Tensor:
        """Logits [B, R, 28, 28] over each region's box."""
        boxes = regions.boxes.detach()
        features = self.tower(_pool(pyramid, self.levels, boxes, _SIZE // 2))
        if self.details:
            features = self.details[1](self.upsample(self.details[0](features, pyramid, boxes)), pyramid, boxes)
        else:
            features = self.upsample(features)
        return self.predict(features).float().reshape(*boxes.shape[:2], _SIZE, _SIZE)

    def sample(self, logits: Tensor, boxes: Tensor, truth: Truth, matches: Tensor) -> tuple[Tensor, Tensor]:
        """Where one image's R masks are judged: logits [R, 1, 28, 28] and their places [R, 1, 28, 28, 2]."""
        steps = (torch.arange(_SIZE, device=boxes.device) + 0.5) / _SIZE
        unit = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
        corner, far = boxes[:, None, None, None].split(2, -1)
        return logits[:, None], corner + unit * (far - corner)
