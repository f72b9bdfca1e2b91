"""Mask R-CNN's 28x28 mask head, with the cluster paper's detail path (its figure 7)."""

import torch.nn.functional as F
from torch import Tensor, nn

from zb_training.model.boxes import grid_points
from zb_training.model.detail_fusion import DetailFusion
from zb_training.model.layers import conv_relu, start_small
from zb_training.model.pooling import pool_maps
from zb_training.model.types import Pyramid, Regions, Truth
from zb_training.recipe import Recipe

_SIZE = 28


def _tower(inputs: int, channels: int) -> nn.Sequential:
    return nn.Sequential(*(conv_relu(width, channels, 3, norm=False) for width in (inputs, *[channels] * 3)))


class _Detail(nn.Module):
    """Pools P2 at one size, passes it through four convolutions and fuses it into the mask features."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.pooling, channels = recipe.box_head.pooling, recipe.mask_head.channels
        self.tower = _tower(recipe.width(2), channels)
        self.fusion = DetailFusion(recipe.mask_head.attention, channels, channels, norm=False)

    def forward(self, features: Tensor, pyramid: Pyramid, boxes: Tensor) -> Tensor:
        return self.fusion(features, self.tower(pool_maps(self.pooling, pyramid, (2,), boxes, features.shape[-1])))


class RoiMaskHead(nn.Module):
    """Predicts 28x28 mask logits from each region's pooled features."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.levels, channels = recipe.box_head.levels, recipe.mask_head.channels
        self.pooling = recipe.box_head.pooling
        self.tower = _tower(recipe.width(self.levels[0]), channels)
        self.upsample = nn.Sequential(nn.ConvTranspose2d(channels, channels, 2, stride=2), nn.ReLU(inplace=True))
        self.details = nn.ModuleList(_Detail(recipe) for _ in range(2 * recipe.mask_head.detail))
        self.predict = nn.Conv2d(channels, 1, 1)
        start_small(self.predict)

    def forward(self, pyramid: Pyramid, regions: Regions, hidden: Tensor) -> Tensor:
        """Logits [B, R, 28, 28] over each region's box."""
        boxes = regions.boxes.detach()
        features = self.tower(pool_maps(self.pooling, pyramid, self.levels, boxes, _SIZE // 2))
        if self.details:
            features = self.details[1](self.upsample(self.details[0](features, pyramid, boxes)), pyramid, boxes)
        else:
            features = self.upsample(features)
        return self.predict(features).float().reshape(*boxes.shape[:2], _SIZE, _SIZE)

    def sample(
        self, logits: Tensor, boxes: Tensor, truth: Truth, images: Tensor, instances: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return R masks for the loss: logits [R, 1, 28, 28] and their pixels [R, 1, 28, 28, 2]."""
        return logits[:, None], grid_points(boxes, _SIZE, _SIZE)[:, None]

    def spans(self, boxes: Tensor) -> Tensor:
        """Return the rectangles that the logits cover, which are the boxes."""
        return boxes

    def within_boxes(self, logits: Tensor, boxes: Tensor, size: int) -> Tensor:
        """Return mask probabilities pooled over each box, [B * R, 1, size, size]."""
        return F.max_pool2d(logits.flatten(0, 1)[:, None].sigmoid(), _SIZE // size)
