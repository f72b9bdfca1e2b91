"""Losses. Each is a mean over its input, and 0 for an empty one."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import distance_box_iou_loss

from zb_training.model import boxes
from zb_training.recipe import BoxLoss

# Keeps the edge loss and its gradient finite where the predicted mask is flat.
_EDGE_FLOOR = 0.01


def mean(values: Tensor) -> Tensor:
    return values.sum() / max(values.numel(), 1)


def box_loss(kind: BoxLoss, predicted: Tensor, true: Tensor, references: Tensor) -> Tensor:
    """DIoU, 1 - IoU + d^2 / c^2 (cluster paper, equation 1), or SmoothL1 on the deltas from `references`."""
    if kind == "diou":
        return mean(distance_box_iou_loss(predicted, true))
    deltas = boxes.encode(predicted, references), boxes.encode(true, references)
    return mean(F.smooth_l1_loss(*deltas, beta=1 / 9, reduction="none").sum(-1))


def mask_loss(logits: Tensor, true: Tensor) -> Tensor:
    return mean(F.binary_cross_entropy_with_logits(logits, true, reduction="none"))


def dice_loss(logits: Tensor, true: Tensor) -> Tensor:
    """1 - Dice of each mask [R, ...]: unlike cross-entropy, it weighs a twig as much as a trunk."""
    predicted, true = logits.sigmoid().flatten(1), true.flatten(1)
    return mean(1 - (2 * (predicted * true).sum(1) + 1) / (predicted.sum(1) + true.sum(1) + 1))


def _laplacian(grid: Tensor) -> Tensor:
    around = grid[..., :-2, 1:-1] + grid[..., 2:, 1:-1] + grid[..., 1:-1, :-2] + grid[..., 1:-1, 2:]
    return around - 4 * grid[..., 1:-1, 1:-1]


def edge_loss(logits: Tensor, true: Tensor) -> Tensor:
    """Laplacian edge loss on grids [..., h, w] (pruning paper, equation 3).

    -mean(q* ln q + (1 - q*) ln(1 - q)), with q = min(|Laplacian of the predicted mask|, 1), and q* = 1 where the
    true mask's Laplacian is not zero.
    """
    q = _EDGE_FLOOR + (1 - 2 * _EDGE_FLOOR) * _laplacian(logits.sigmoid()).abs().clamp(max=1)
    return mean(-torch.where(_laplacian(true).abs() > 0.5, q, 1 - q).log())


def quality_focal_loss(logits: Tensor, quality: Tensor) -> Tensor:
    """Cross-entropy towards a soft target, weighed by the squared error (Li et al., 2020). Not reduced."""
    return F.binary_cross_entropy_with_logits(logits, quality, reduction="none") * (logits.sigmoid() - quality) ** 2
