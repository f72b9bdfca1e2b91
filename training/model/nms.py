"""Greedy non-maximum suppression as a fixed number of matrix products."""

from dataclasses import replace

import torch
from torch import Tensor

from zb_training.model import boxes, ellipses
from zb_training.model.types import Regions

ROUNDS = 9
# Bhattacharyya distance beyond which two regions are different objects, however alike their boxes.
_SAME_ELLIPSE = 0.4


def greedy_keep(duplicates: Tensor, rounds: int = ROUNDS) -> Tensor:
    """Return which of K items, sorted best first, survive NMS: [..., K, K] bool to [..., K] floats of 0 or 1.

    Greedy NMS is the fixed point of keep <- (keep . A < 0.5), with A the strict upper triangle of `duplicates`. It is
    exact unless a chain of suppressions is longer than `rounds`. Odd rounds give subsets of the fixed point, so with an
    odd count such a chain loses items at its low-scoring end, and two duplicates never both survive.
    """
    rank = torch.arange(duplicates.shape[-1], device=duplicates.device)
    suppresses = (duplicates & (rank[:, None] < rank)).float()
    keep = torch.ones_like(suppresses[..., :1, :])
    for _ in range(rounds):
        keep = (keep @ suppresses < 0.5).float()
    return keep.squeeze(-2)


def suppress(regions: Regions, iou_threshold: float) -> Regions:
    """Zero the scores of duplicates among sorted regions, whatever their class: one branch gets one label."""
    duplicates = boxes.iou(regions.boxes[:, :, None], regions.boxes[:, None]) > iou_threshold
    if regions.ellipses is not None:
        duplicates = duplicates & ellipses.near(regions.ellipses[:, :, None], regions.ellipses[:, None], _SAME_ELLIPSE)
    return replace(regions, scores=regions.scores * greedy_keep(duplicates))
