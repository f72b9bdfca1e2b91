"""The training pass: the model's own modules, run on sampled RoIs and judged against the truth."""

import torch
import torch.nn.functional as F
from torch import Tensor

from zb_training.model import assignment, boxes, ellipses, losses
from zb_training.model.assignment import BACKGROUND, IGNORED, sample
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.model.mask_scoring import mask_iou
from zb_training.model.rpn import RpnOutput
from zb_training.model.types import Pyramid, Regions, Truth, take

_ANCHORS_AN_IMAGE = 256
type Losses = dict[str, Tensor]


def _exact(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, enabled=False)


def _positives(matches: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the image, the position and the instance of each entry of `matches` [B, N] that has an instance."""
    images, positions = (matches >= 0).nonzero().unbind(1)
    return images, positions, matches[images, positions]


def _sampled_objectness(logits: Tensor, matches: Tensor) -> Tensor:
    """Return Faster R-CNN's objectness loss, on 256 anchors an image of which up to half are objects."""
    objects, is_object = sample(matches >= 0, _ANCHORS_AN_IMAGE // 2)
    others, is_other = sample(matches == BACKGROUND, _ANCHORS_AN_IMAGE)
    is_other &= is_other.cumsum(1) <= _ANCHORS_AN_IMAGE - is_object.sum(1, keepdim=True)
    index, counted = torch.cat([objects, others], 1), torch.cat([is_object, is_other], 1)
    true = (matches.gather(1, index) >= 0).float()
    return losses.mean(F.binary_cross_entropy_with_logits(logits.gather(1, index), true, reduction="none"), counted)


def _rpn_losses(model: MaskRcnn, output: RpnOutput, truth: Truth) -> tuple[Losses, Tensor]:
    """Losses, and the instance [B, N] that each anchor matched."""
    everything = torch.arange(len(output.anchors), device=output.logits.device).expand_as(output.logits)
    predicted = model.rpn.regions(output, everything)
    with torch.no_grad():
        seeded = model.recipe.rpn.seeded
        matches = (
            assignment.match_seeds(model.rpn, predicted, truth)
            if seeded
            else assignment.match_anchors(output.anchors, truth)
        )
    images, anchors, instances = _positives(matches)
    true_boxes, found = truth.boxes[images, instances], predicted.boxes[images, anchors]
    box_loss = losses.box_loss(model.recipe.loss.box_kind, found, true_boxes, output.anchors[anchors])
    if predicted.ellipses is None:
        return {"rpn_box": box_loss, "rpn_score": _sampled_objectness(output.logits, matches)}, matches
    true_ellipses = ellipses.from_moments(truth.moments[images, instances])
    distances = ellipses.distance(predicted.ellipses[images, anchors], true_ellipses)
    quality = torch.zeros_like(output.logits)
    quality[images, anchors] = boxes.iou(found, true_boxes).detach()
    errors = losses.quality_focal_loss(output.logits, quality) * (matches != IGNORED)
    # A seeded RPN's boxes and scores reach the output, so they weigh double.
    return {
        "rpn_box": 2 * box_loss,
        "rpn_ellipse": losses.mean((distances.relu() + 1e-3).sqrt()),
        "rpn_score": 2 * errors.sum() / max(len(images), 8),
    }, matches


def _sample_rois(model: MaskRcnn, output: RpnOutput, anchor_matches: Tensor, truth: Truth) -> tuple[Regions, Tensor]:
    """RoIs for the heads and their matches [B, R], objects first and in random order.

    Some of the RPN's own positives join its proposals, so that the heads see every instance from the first step.
    """
    budget = model.recipe.schedule.rois
    with torch.no_grad():
        proposed, _ = model.rpn.propose(output)
        taught, drawn = sample(anchor_matches >= 0, budget // 4)
        drawn &= drawn.cumsum(1) <= 2 * truth.present.sum(1, keepdim=True)
        own = assignment.match_rois(model.rpn.regions(output, proposed), truth)
        index = torch.cat([taught, proposed], 1)
        matches = torch.cat([torch.where(drawn, anchor_matches.gather(1, taught), IGNORED), own], 1)
        objects, is_object = sample(matches >= 0, max(budget // 2, 1))
        rank = (matches == BACKGROUND).float().scatter_add(1, objects, 2.0 * is_object)
        priority, chosen = (rank + torch.rand_like(rank) / 2).topk(min(budget, rank.shape[1]))
        matches = torch.where(priority >= 1, matches.gather(1, chosen), IGNORED)
    return model.rpn.regions(output, index.gather(1, chosen)), matches


def _mask_losses(
    model: MaskRcnn, pyramid: Pyramid, rois: Regions, hidden: Tensor, matches: Tensor, truth: Truth
) -> Losses:
    count = min(model.recipe.schedule.mask_rois, matches.shape[1])
    if model.recipe.mask_head.kind == "roi" and matches.is_cpu:  # A GPU gains more from a steady shape.
        count = min(count, max(int((matches >= 0).sum(1).max()), 1))
    first = torch.arange(count, device=matches.device).expand(len(matches), -1)
    rois = rois.take(first)
    logits = model.mask_head(pyramid, rois, take(hidden, first))
    mask_boxes, weights = rois.boxes.detach(), model.recipe.loss
    quality = model.mask_quality(pyramid, mask_boxes, logits.detach()) if model.mask_scoring else None
    images, slots, instances = _positives(matches[:, :count])
    if not len(images):
        return {"mask": logits.sum() * 0}
    with _exact(logits.device):
        logits, mask_boxes = logits.flatten(0, 1).index_select(0, images * count + slots), mask_boxes[images, slots]
        predicted, places = model.mask_head.sample(logits, mask_boxes, truth, images, instances)
        true = truth.masks_at(images, instances, places).float()
        result = {"mask": weights.mask * losses.mask_loss(predicted, true)}
        for name, weight, loss in (("dice", weights.dice, losses.dice_loss), ("edge", weights.edge, losses.edge_loss)):
            if weight:
                result[name] = weight * loss(predicted, true)
        if quality is not None:
            actual = mask_iou(logits, model.mask_head.spans(mask_boxes), truth, images, instances)
            result["mask_iou"] = losses.mean((quality[images, slots] - actual) ** 2)
        return result


def _cell_loss(logits: Tensor, truth: Truth) -> Tensor:
    """Each instance's mean class error over its cells [B, h, w, classes]. Every cell learns, not the RoIs alone."""
    with _exact(logits.device):
        cover = truth.cover[3]
        by_class = cover @ logits.float().log_softmax(-1).flatten(1, 2) / cover.sum(2, keepdim=True).clamp(min=1e-3)
        errors = -by_class.gather(2, truth.labels.clamp(min=0)[..., None]).squeeze(2)
        return losses.mean(errors, truth.present & (truth.labels >= 0))


def training_losses(model: MaskRcnn, images: Tensor, truth: Truth) -> Losses:
    """Return the weighted losses of a batch, by name. Their sum is the objective."""
    weights = model.recipe.loss
    truth = truth._replace(boxes=boxes.grow(truth.boxes, model.recipe.box_head.margin))
    pyramid = model.fpn(model.backbone(images))
    output = model.rpn(pyramid)
    with _exact(images.device):
        result, anchor_matches = _rpn_losses(model, output, truth)
        rois, matches = _sample_rois(model, output, anchor_matches, truth)
    head = model.box_head(pyramid, rois)
    with _exact(images.device):
        labels = torch.where(matches >= 0, truth.labels.gather(1, matches.clamp(min=0)) + 1, 0)
        result["class"] = weights.classes * losses.mean(losses.class_errors(head.logits, labels), matches != IGNORED)
        owners, slots, instances = _positives(matches)
        compared = head.boxes[owners, slots], truth.boxes[owners, instances], rois.boxes[owners, slots].detach()
        result["box"] = weights.box * losses.box_loss(weights.box_kind, *compared)
    if model.cell_classes is not None:
        result["cells"] = weights.cells * _cell_loss(model.cell_classes(pyramid[3].permute(0, 2, 3, 1)), truth)
    return result | _mask_losses(model, pyramid, rois, head.hidden, matches, truth)
