"""Region proposal network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from zb_training.model import boxes, ellipses, nms
from zb_training.model.layers import conv_relu, rows, start_small
from zb_training.model.types import Pyramid, Regions, take
from zb_training.recipe import Recipe

_RARE_LOGIT = -4.0


class RpnOutput(NamedTuple):
    """Values for all N anchors, ordered by level, row, column and shape."""

    anchors: Tensor  # [N, 4]
    logits: Tensor  # [B, N]
    geometry: Tensor  # [B, N, 4], and 5 more for the ellipse if seeded
    cells: Tensor  # [B, N, C] the features of each anchor's cell if seeded, else one row a cell


def grid_anchors(shapes_wh: Tensor, height: int, width: int, stride: int) -> Tensor:
    """Anchors of the given shapes [A, 2] on the centre of every cell: [height * width * A, 4]."""
    y, x = torch.meshgrid(*(torch.arange(n, device=shapes_wh.device) for n in (height, width)), indexing="ij")
    centres = (torch.stack([x, y], -1).reshape(-1, 1, 2) + 0.5) * stride
    return torch.cat([centres - shapes_wh / 2, centres + shapes_wh / 2], -1).reshape(-1, 4)


class Rpn(nn.Module):
    """Scores and regresses anchors.

    A plain RPN learns from the anchors that overlap an object's box. A seeded one learns from cells that lie on its
    mask, and hands on the cell's features and an ellipse, so a proposal says which of the shoots in a box it means.
    """

    anchors: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.config, self.input_size, self.margin = recipe.rpn, recipe.input_size, recipe.box_head.margin
        self.grids = {level: [-(-side // 2**level) for side in self.input_size] for level in self.config.anchor_sizes}
        anchors = []
        for level, sizes in self.config.anchor_sizes.items():
            shapes = [(size / ratio**0.5, size * ratio**0.5) for size in sizes for ratio in self.config.anchor_ratios]
            anchors.append(grid_anchors(torch.tensor(shapes), self.grids[level][0], self.grids[level][1], 2**level))
        self.register_buffer("anchors", torch.cat(anchors), persistent=False)
        self.per_cell, self.channels = len(shapes), recipe.width(level)
        self.geometry_width = 9 if self.config.seeded else 4
        self.conv = conv_relu(self.channels, self.channels, 3, norm=recipe.fpn.refine and len(self.grids) == 1)
        self.objectness = nn.Conv2d(self.channels, self.per_cell, 1)
        self.geometry = nn.Conv2d(self.channels, self.per_cell * self.geometry_width, 1)
        start_small(self.objectness)
        start_small(self.geometry)

    def forward(self, pyramid: Pyramid) -> RpnOutput:
        hidden = [self.conv(pyramid[level]) for level in self.grids]
        logits = torch.cat([rows(self.objectness(level), 1) for level in hidden], 1).float().squeeze(-1)
        geometry = torch.cat([rows(self.geometry(level), self.geometry_width) for level in hidden], 1).float()
        cells = torch.cat([rows(level, self.channels) for level in hidden], 1)
        if self.config.seeded and self.per_cell > 1:
            cells = cells[:, :, None].expand(-1, -1, self.per_cell, -1).flatten(1, 2)
        return RpnOutput(self.anchors, logits + _RARE_LOGIT if self.config.seeded else logits, geometry, cells)

    def regions(self, output: RpnOutput, index: Tensor) -> Regions:
        """Decode the anchors `index` [B, K]."""
        anchors = output.anchors.index_select(0, index.flatten()).unflatten(0, index.shape)
        geometry, scores = take(output.geometry, index), take(output.logits, index).sigmoid()
        if not self.config.seeded:
            return Regions(boxes.decode(geometry, anchors), scores)
        seeds = take(output.cells, index)
        shapes = ellipses.decode(geometry[..., 4:], anchors)
        return Regions(boxes.decode_sides(geometry[..., :4], anchors), scores, shapes, seeds)

    def propose(self, output: RpnOutput) -> tuple[Tensor, Tensor]:
        """Indices [B, proposals] of the best anchors that survive NMS, then of duplicates to fill the slots left.

        Also the weakest candidate's score [B, 1]: no anchor that was left out scores higher.
        """
        index = output.logits.topk(min(self.config.candidates, len(output.anchors))).indices
        candidates = self.regions(output, index)
        kept = nms.suppress(candidates, self.config.nms_iou).scores
        # Ranking the duplicates too leaves no ties, which each back end would break in its own way.
        ranking = torch.where(kept > 0, kept, candidates.scores - 1)
        count = self.config.training_proposals if self.training else self.config.proposals
        return take(index, ranking.topk(min(count, index.shape[1])).indices), candidates.scores[:, -1:]
