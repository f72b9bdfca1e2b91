"""Losses. Each is a mean over its input, and 0 for an empty one."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import complete_box_iou_loss, distance_box_iou_loss, generalized_box_iou_loss

from zb_training.model import boxes
from zb_training.recipe import BoxLoss

# Keeps the edge loss and its gradient finite where the predicted mask is flat.
_EDGE_FLOOR = 0.01


def mean(values: Tensor, counted: Tensor | None = None) -> Tensor:
    """Return the mean of `values`, or of those that are `counted`. It is 0 if there are none."""
    if counted is None:
        return values.sum() / max(values.numel(), 1)
    return (values * counted).sum() / counted.sum().clamp(min=1)


def siou_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """SIoU (Gevorgyan, 2022) of each pair: 1 - IoU + (distance + shape) / 2.

    With a the angle of the line between the centres, and c the enclosing box's size:
    distance = sum over x, y of 1 - exp(-(2 - sin 2a) (shift / c)^2)
    shape = sum over w, h of (1 - exp(-|difference| / larger))^4
    """
    (centre, size), (true_centre, true_size) = boxes.centres_and_sizes(predicted), boxes.centres_and_sizes(true)
    shift = (centre - true_centre).abs()
    enclosing = torch.maximum(predicted[:, 2:], true[:, 2:]) - torch.minimum(predicted[:, :2], true[:, :2])
    angle = 2 * shift[:, :1] * shift[:, 1:] / (shift.square().sum(1, keepdim=True) + 1e-7)
    distance = 1 - ((angle - 2) * (shift / enclosing).square()).exp()
    shape = (1 - (-(size - true_size).abs() / torch.maximum(size, true_size)).exp()) ** 4
    return 1 - boxes.iou(predicted, true) + (distance + shape).sum(1) / 2


_IOU_LOSSES = {
    "diou": distance_box_iou_loss,
    "giou": generalized_box_iou_loss,
    "ciou": complete_box_iou_loss,
    "siou": siou_loss,
}


def box_loss(kind: BoxLoss, predicted: Tensor, true: Tensor, references: Tensor) -> Tensor:
    """SmoothL1 on the deltas from `references`, or an IoU loss: DIoU is 1 - IoU + d^2 / c^2 (cluster paper, eq. 1)."""
    if kind in _IOU_LOSSES:
        return mean(_IOU_LOSSES[kind](predicted, true))
    deltas = boxes.encode(predicted, references), boxes.encode(true, references)
    return mean(F.smooth_l1_loss(*deltas, beta=1 / 9, reduction="none").sum(-1))


def mask_loss(logits: Tensor, true: Tensor) -> Tensor:
    """Return the binary cross-entropy of mask logits."""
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


def class_errors(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross entropy of `logits` [..., 1 + classes], background first. A negative label says only "not background"."""
    log_probs = logits.log_softmax(-1)
    named = log_probs.gather(-1, labels.clamp(min=0)[..., None]).squeeze(-1)
    return -torch.where(labels < 0, log_probs[..., 1:].logsumexp(-1), named)
