"""The box head: class and refined box of each region."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from zb_training.model import boxes
from zb_training.model.axis_features import AxisFeatures
from zb_training.model.layers import start_small
from zb_training.model.pooling import pool_pyramid
from zb_training.model.types import Pyramid, Regions
from zb_training.recipe import Recipe

_DELTA_SCALE = (0.1, 0.1, 0.2, 0.2)


class BoxOutput(NamedTuple):
    """The box head's values for each region."""

    logits: Tensor  # [B, R, 1 + classes], background first
    boxes: Tensor  # [B, R, 4]
    hidden: Tensor  # [B, R, hidden]


class BoxHead(nn.Module):
    """Two fully connected layers over pooled features, then class logits and one box for all classes."""

    delta_scale: Tensor

    def __init__(self, recipe: Recipe, classes: int) -> None:
        super().__init__()
        self.config = config = recipe.box_head
        self.embed = nn.Linear(recipe.width(config.levels[0]) * config.pool_size**2, config.hidden)
        seed_width = recipe.width(min(recipe.rpn.anchor_sizes))
        self.embed_seed = nn.Linear(seed_width, config.hidden, bias=False) if recipe.rpn.seeded else None
        points = config.axis_points if recipe.rpn.seeded else 0
        self.axis = AxisFeatures(points, recipe.width(3), config.hidden) if points else None
        self.mix = nn.Linear(config.hidden, config.hidden)
        self.classify = nn.Linear(config.hidden, 1 + classes)
        self.regress = nn.Linear(config.hidden, 4)
        self.register_buffer("delta_scale", torch.tensor(_DELTA_SCALE), persistent=False)
        start_small(self.classify)
        start_small(self.regress, std=0.001)

    def forward(self, pyramid: Pyramid, regions: Regions) -> BoxOutput:
        references = regions.boxes.detach()
        pooled = pool_pyramid(self.config.pooling, pyramid, self.config.levels, references, self.config.pool_size)
        hidden = self.embed(pooled.flatten(2))
        if self.embed_seed is not None:
            hidden = hidden + self.embed_seed(regions.seeds)
        if self.axis is not None:
            hidden = hidden + self.axis(pyramid[3], regions.ellipses)
        hidden = self.mix(hidden.relu()).relu()
        deltas = self.regress(hidden).float() * self.delta_scale
        return BoxOutput(self.classify(hidden).float(), boxes.decode(deltas, references), hidden)
