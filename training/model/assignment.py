"""Which anchors and RoIs learn from which instance.

Every function takes a whole batch and reads no value back, so a GPU never waits for Python between images.
"""

import torch
from torch import Tensor

from zb_training.model import boxes, ellipses
from zb_training.model.rpn import Rpn
from zb_training.model.types import Regions, Truth

BACKGROUND, IGNORED = -1, -2
_SEEDS_AN_INSTANCE = 8
_MATCHING_ELLIPSE = 1.0


def unmatched(candidates: Tensor, truth: Truth) -> Tensor:
    """Return [B, N]: BACKGROUND for each of the boxes [B, N, 4] or [N, 4], or IGNORED if it is centred on a crowd."""
    x, y = truth.pixel_indices(boxes.centres_and_sizes(candidates)[0])
    images = torch.arange(len(truth.ignore), device=x.device)[:, None]
    return torch.where(truth.ignore[images, y, x], IGNORED, BACKGROUND)


def sample(chosen: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Draw up to `limit` true entries of each row. Return indices [B, limit], true ones first, and which are true."""
    index = (chosen + torch.rand(chosen.shape, device=chosen.device) / 2).topk(min(limit, chosen.shape[1])).indices
    return index, chosen.gather(1, index)


def match_anchors(anchors: Tensor, truth: Truth) -> Tensor:
    """Return each anchor's instance by Faster R-CNN's rule.

    An anchor matches from IoU 0.7, or if it is an instance's best. Below 0.3 it is BACKGROUND, and between IGNORED.
    """
    rows = []
    # The overlaps of a whole batch with a large input's anchors would take gigabytes.
    for true, present, matches in zip(truth.boxes, truth.present, unmatched(anchors, truth), strict=True):
        overlaps = boxes.iou(true[:, None], anchors) * present[:, None]
        best, instance = overlaps.max(0)
        favourite = ((overlaps == overlaps.amax(1, keepdim=True)) & (overlaps > 0)).any(0)
        rows.append(torch.where((best >= 0.7) | favourite, instance, torch.where(best < 0.3, matches, IGNORED)))
    return torch.stack(rows)


def match_seeds(rpn: Rpn, predicted: Regions, truth: Truth) -> Tensor:
    """Return each anchor's instance.

    An instance takes the cells on its mask that are central, its own, and predict it best.
    """
    cover = torch.cat([truth.cover[level] for level in rpn.grids], 2).repeat_interleave(rpn.per_cell, 2)
    # A cell on a crossing cannot know which shoot it speaks for.
    share = cover / cover.sum(1, keepdim=True).clamp(min=1e-6)
    x, y = boxes.centres_and_sizes(rpn.anchors)[0].unbind(-1)
    central = (
        -ellipses.squared_radius(ellipses.from_moments(truth.moments)[:, :, None], x, y).clamp(max=100) / 4
    ).exp()
    fit = boxes.iou(predicted.boxes[:, None], truth.boxes[:, :, None]) + 0.05
    merit = cover.sqrt() * share.square().square() * central * fit.square() * predicted.scores[:, None] ** 0.25
    best = merit.topk(min(_SEEDS_AN_INSTANCE, merit.shape[2])).values
    claim, owner = (merit / best[..., :1].clamp(min=1e-12) * (merit >= best[..., -1:])).max(1)
    return torch.where(claim > 0.05, owner, unmatched(rpn.anchors, truth))


def match_rois(rois: Regions, truth: Truth) -> Tensor:
    """Return each RoI's instance.

    A RoI matches from IoU 0.5, and if it has an ellipse must also lie along the instance.
    """
    overlaps = boxes.iou(truth.boxes[:, :, None], rois.boxes[:, None]) * truth.present[..., None]
    merit = overlaps * (overlaps >= 0.5)
    if rois.ellipses is not None:
        distances = ellipses.distance(ellipses.from_moments(truth.moments)[:, :, None], rois.ellipses[:, None])
        merit = merit * (distances < _MATCHING_ELLIPSE) * (-distances).exp()
    best, instance = merit.max(1)
    return torch.where(best > 0, instance, unmatched(rois.boxes, truth))
