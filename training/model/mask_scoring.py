"""The MaskIoU head of Mask Scoring R-CNN (Huang et al., 2019).

score = class score * predicted IoU of the mask with the truth
"""

import torch
from torch import Tensor, nn

from zb_training.model.boxes import grid_points
from zb_training.model.layers import conv_relu, start_small
from zb_training.model.pooling import pool_maps
from zb_training.model.types import Pyramid, Truth
from zb_training.recipe import Recipe

SIZE = 14


def mask_iou(logits: Tensor, spans: Tensor, truth: Truth, images: Tensor, instances: Tensor) -> Tensor:
    """IoU of masks [R, h, w], which lie over the rectangles `spans`, with the whole of their true masks."""
    height, width = logits.shape[1:]
    true = truth.masks_at(images, instances, grid_points(spans, height, width))
    cell = (spans[:, 2:] - spans[:, :2]).prod(1) / (height * width)
    predicted, shared = cell * (logits > 0).sum((1, 2)), cell * (true & (logits > 0)).sum((1, 2))
    return (shared / (predicted + truth.areas[images, instances] - shared).clamp(min=1)).clamp(max=1)


class MaskScoring(nn.Module):
    """Predicts a mask's IoU with the truth from the mask and its pooled features."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.config, channels, hidden = recipe.box_head, recipe.mask_head.channels, recipe.box_head.hidden
        self.layers = nn.Sequential(
            conv_relu(recipe.width(self.config.levels[0]) + 1, channels, 3, norm=False),
            conv_relu(channels, channels, 3, norm=False),
            conv_relu(channels, channels, 3, norm=False),
            nn.Conv2d(channels, channels, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(channels * (SIZE // 2) ** 2, hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
        )
        self.predict = nn.Linear(hidden, 1)
        start_small(self.predict)

    def forward(self, pyramid: Pyramid, boxes: Tensor, masks: Tensor) -> Tensor:
        """Predicted IoU [B, R] of mask probabilities [B * R, 1, 14, 14] over `boxes` [B, R, 4]."""
        features = pool_maps(self.config.pooling, pyramid, self.config.levels, boxes, SIZE)
        hidden = self.layers(torch.cat([features, masks.to(features.dtype)], 1))
        return self.predict(hidden).float().sigmoid().reshape(boxes.shape[:2])
