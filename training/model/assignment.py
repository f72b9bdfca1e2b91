"""Which anchors and RoIs learn from which instance. Every function takes one image."""

import torch
import torch.nn.functional as F
from torch import Tensor

from zb_training.model import boxes, ellipses
from zb_training.model.rpn import Rpn
from zb_training.model.types import Regions, Truth

BACKGROUND, IGNORED = -1, -2
_SEEDS_AN_INSTANCE = 8
_MATCHING_ELLIPSE = 1.0


def at(image: Tensor, places: Tensor, *leading: Tensor) -> Tensor:
    """Return the pixels of `image` [..., H, W] under `places` [..., 2], or the nearest pixel for a place outside."""
    x, y = places.long().unbind(-1)
    return image[(*leading, y.clamp(0, image.shape[-2] - 1), x.clamp(0, image.shape[-1] - 1))]


def unmatched(candidates: Tensor, truth: Truth) -> Tensor:
    """Return BACKGROUND for each box, or IGNORED where it is centred on a crowd region."""
    return torch.where(at(truth.ignore, boxes.centres_and_sizes(candidates)[0]), IGNORED, BACKGROUND)


def sample_indices(chosen: Tensor, limit: int) -> Tensor:
    """Return the indices of at most `limit` true entries, in random order."""
    index = chosen.nonzero().squeeze(1)
    return index[torch.randperm(len(index), device=index.device)[:limit]]


def match_anchors(anchors: Tensor, truth: Truth) -> Tensor:
    """Return each anchor's instance by Faster R-CNN's rule.

    An anchor matches from IoU 0.7, or if it is an instance's best. Below 0.3 it is BACKGROUND, and between IGNORED.
    """
    matches = unmatched(anchors, truth)
    if not len(truth.boxes):
        return matches
    overlaps = boxes.iou(truth.boxes[:, None], anchors)
    best, instance = overlaps.max(0)
    favourite = ((overlaps == overlaps.amax(1, keepdim=True)) & (overlaps > 0)).any(0)
    return torch.where((best >= 0.7) | favourite, instance, torch.where(best < 0.3, matches, IGNORED))


def match_seeds(rpn: Rpn, predicted: Regions, truth: Truth) -> Tensor:
    """Return each anchor's instance.

    An instance takes the cells on its mask that are central, its own, and predict it best.
    """
    matches = unmatched(rpn.anchors, truth)
    if not len(truth.boxes):
        return matches
    masks = truth.masks.float()
    levels = [F.avg_pool2d(masks, 2**level, ceil_mode=True).flatten(1) for level in rpn.grids]
    cover = torch.cat(levels, 1).repeat_interleave(rpn.per_cell, 1)
    instance, cell = cover.nonzero().unbind(1)
    # A cell on a crossing cannot know which shoot it speaks for.
    share = (cover / cover.sum(0).clamp(min=1e-6))[instance, cell]
    x, y = boxes.centres_and_sizes(rpn.anchors[cell])[0].unbind(-1)
    central = (-ellipses.squared_radius(ellipses.from_moments(truth.moments)[instance], x, y) / 4).exp()
    fit = boxes.iou(predicted.boxes[cell], truth.boxes[instance]) + 0.05
    merit = torch.zeros_like(cover)
    merit[instance, cell] = cover[instance, cell].sqrt() * share**4 * central * fit**2 * predicted.scores[cell] ** 0.25
    best = merit.topk(min(_SEEDS_AN_INSTANCE, merit.shape[1])).values
    merit = merit / best[:, :1].clamp(min=1e-12) * (merit >= best[:, -1:])
    claim, owner = merit.max(0)
    return torch.where(claim > 0.05, owner, matches)


def match_rois(rois: Regions, truth: Truth) -> Tensor:
    """Return each RoI's instance.

    A RoI matches from IoU 0.5, and if it has an ellipse must also lie along the instance.
    """
    matches = unmatched(rois.boxes, truth)
    if not len(truth.boxes):
        return matches
    overlaps = boxes.iou(truth.boxes[:, None], rois.boxes)
    merit = overlaps * (overlaps >= 0.5)
    if rois.ellipses is not None:
        distances = ellipses.distance(ellipses.from_moments(truth.moments)[:, None], rois.ellipses)
        merit = merit * (distances < _MATCHING_ELLIPSE) * (-distances).exp()
    best, instance = merit.max(0)
    return torch.where(best > 0, instance, matches)
