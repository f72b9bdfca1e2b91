"""The training pass: the model's own modules, run on sampled RoIs and judged against the truth."""

from collections.abc import Sequence
from operator import itemgetter

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zb_training.model import assignment, boxes, ellipses, losses
from zb_training.model.assignment import BACKGROUND, IGNORED, sample_indices
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.model.mask_scoring import mask_iou
from zb_training.model.rpn import RpnOutput
from zb_training.model.types import Pyramid, Regions, Truth, take

_ANCHORS_AN_IMAGE = 256
type Losses = dict[str, Tensor]


def _exact(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, enabled=False)


def _matched(fields: Sequence[Tensor], matches: Tensor) -> Tensor:
    """Each image's truth `fields` for its matches, in the order of `matches >= 0`."""
    return torch.cat([field[row[row >= 0]] for field, row in zip(fields, matches, strict=True)])


def _rpn_losses(model: MaskRcnn, output: RpnOutput, truths: Sequence[Truth]) -> tuple[Losses, Tensor]:
    """Losses, and the instance [B, N] that each anchor matched."""
    everything = torch.arange(len(output.anchors), device=output.logits.device).expand_as(output.logits)
    predicted = model.rpn.regions(output, everything)
    with torch.no_grad():
        matches = torch.stack(
            [
                assignment.match_seeds(model.rpn, predicted.map(itemgetter(i)), truth)
                if model.recipe.rpn.seeded
                else assignment.match_anchors(output.anchors, truth)
                for i, truth in enumerate(truths)
            ]
        )
    positive = matches >= 0
    true_boxes, found = _matched([truth.boxes for truth in truths], matches), predicted.boxes[positive]
    references = output.anchors[everything[positive]]
    result = {"rpn_box": losses.box_loss(model.recipe.loss.box_kind, found, true_boxes, references)}
    if predicted.ellipses is None:
        picks = []
        for row in matches:
            objects = sample_indices(row >= 0, _ANCHORS_AN_IMAGE // 2)
            picks.append(torch.cat([objects, sample_indices(row == BACKGROUND, _ANCHORS_AN_IMAGE - len(objects))]))
        errors = F.binary_cross_entropy_with_logits(output.logits, positive.float(), reduction="none")
        result["rpn_score"] = losses.mean(torch.cat([row[pick] for row, pick in zip(errors, picks, strict=True)]))
        return result, matches
    true_ellipses = ellipses.from_moments(_matched([truth.moments for truth in truths], matches))
    distances = ellipses.distance(predicted.ellipses[positive], true_ellipses)
    quality = torch.zeros_like(output.logits)
    quality[positive] = boxes.iou(found, true_boxes).detach()
    errors = losses.quality_focal_loss(output.logits, quality)[matches != IGNORED]
    # A seeded RPN's boxes and scores reach the output, so they weigh double.
    result["rpn_box"] = 2 * result["rpn_box"]
    result["rpn_ellipse"] = losses.mean((distances.relu() + 1e-3).sqrt())
    result["rpn_score"] = 2 * errors.sum() / positive.sum().clamp(min=8)
    return result, matches


def _sample_rois(
    model: MaskRcnn, output: RpnOutput, anchor_matches: Tensor, truths: Sequence[Truth]
) -> tuple[Regions, Tensor]:
    """RoIs for the heads and their matches [B, R], objects first and in random order.

    Some of the RPN's own positives join its proposals, so that the heads see every instance from the first step.
    """
    budget = model.recipe.schedule.rois
    indices, matches = [], []
    with torch.no_grad():
        proposed, _ = model.rpn.propose(output)
        proposals = model.rpn.regions(output, proposed)
        for i, truth in enumerate(truths):
            taught = sample_indices(anchor_matches[i] >= 0, min(2 * len(truth.boxes), budget // 4))
            index = torch.cat([taught, proposed[i]])
            own = assignment.match_rois(proposals.map(itemgetter(i)), truth)
            match = torch.cat([anchor_matches[i, taught], own])
            objects = sample_indices(match >= 0, max(budget // 2, 1))
            chosen = torch.cat([objects, sample_indices(match < 0, budget - len(objects))])
            indices.append(index[chosen])
            matches.append(match[chosen])
    rois = model.rpn.regions(output, pad_sequence(indices, batch_first=True))
    return rois, pad_sequence(matches, batch_first=True, padding_value=IGNORED)


def _mask_losses(
    model: MaskRcnn, pyramid: Pyramid, rois: Regions, hidden: Tensor, matches: Tensor, truths: Sequence[Truth]
) -> Losses:
    count = min(model.recipe.schedule.mask_rois, max(int((matches >= 0).sum(1).max()), 1))
    if model.recipe.mask_head.kind == "fine":
        count = min(model.recipe.schedule.mask_rois, matches.shape[1])  # A steady shape lets kernels be reused.
    first = torch.arange(count, device=matches.device).expand(len(matches), -1)
    rois = rois.take(first)
    logits = model.mask_head(pyramid, rois, take(hidden, first))
    mask_boxes, weights = rois.boxes.detach(), model.recipe.loss
    quality = model.mask_quality(pyramid, mask_boxes, logits.detach()) if model.mask_scoring else None
    predicted, true, quality_errors = [], [], []
    with _exact(logits.device):
        # Indexing the batch instead would give each image a gradient of the whole batch's size.
        for i, (truth, image_logits) in enumerate(zip(truths, logits.unbind(), strict=True)):
            if not (found := int((matches[i, :count] >= 0).sum())):
                continue
            own_logits, own_boxes, own = image_logits[:found], mask_boxes[i, :found], matches[i, :found]
            values, places = model.mask_head.sample(own_logits, own_boxes, truth, own)
            predicted.append(values)
            true.append(assignment.at(truth.masks, places, own[:, None, None, None]).float())
            if quality is not None:
                quality_errors.append(
                    quality[i, :found] - mask_iou(own_logits, model.mask_head.spans(own_boxes), truth, own)
                )
        if not predicted:
            return {"mask": logits.sum() * 0}
        pair = torch.cat(predicted), torch.cat(true)
        result = {"mask": weights.mask * losses.mask_loss(*pair)}
        for name, weight, loss in (("dice", weights.dice, losses.dice_loss), ("edge", weights.edge, losses.edge_loss)):
            if weight:
                result[name] = weight * loss(*pair)
        if quality_errors:
            result["mask_iou"] = losses.mean(torch.cat(quality_errors) ** 2)
        return result


def _cell_loss(logits: Tensor, truths: Sequence[Truth]) -> Tensor:
    """Each instance's mean class error over its cells [B, h, w, classes]. Every cell learns, not the RoIs alone."""
    errors = []
    for log_probs, truth in zip(logits.float().log_softmax(-1), truths, strict=True):
        known = truth.labels >= 0
        cover = F.avg_pool2d(truth.masks[:, 1::2, 1::2][known].float()[:, None], 4).flatten(1)
        own = log_probs.flatten(0, 1).T[truth.labels[known]]
        errors.append(-(own * cover).sum(1) / cover.sum(1).clamp(min=1e-3))
    return losses.mean(torch.cat(errors))


def training_losses(model: MaskRcnn, images: Tensor, truths: Sequence[Truth]) -> Losses:
    """Return the weighted losses of a batch, by name. Their sum is the objective."""
    weights = model.recipe.loss
    truths = [truth._replace(boxes=boxes.grow(truth.boxes, model.recipe.box_head.margin)) for truth in truths]
    pyramid = model.fpn(model.backbone(images))
    output = model.rpn(pyramid)
    with _exact(images.device):
        result, anchor_matches = _rpn_losses(model, output, truths)
        rois, matches = _sample_rois(model, output, anchor_matches, truths)
    head = model.box_head(pyramid, rois)
    with _exact(images.device):
        positive = matches >= 0
        labels = torch.zeros_like(matches)
        labels[positive] = _matched([truth.labels for truth in truths], matches) + 1
        errors = losses.class_errors(head.logits, labels)
        result["class"] = weights.classes * losses.mean(errors[matches != IGNORED])
        true_boxes, references = _matched([truth.boxes for truth in truths], matches), rois.boxes[positive].detach()
        result["box"] = weights.box * losses.box_loss(weights.box_kind, head.boxes[positive], true_boxes, references)
    if model.cell_classes is not None:
        result["cells"] = weights.cells * _cell_loss(model.cell_classes(pyramid[3].permute(0, 2, 3, 1)), truths)
    return result | _mask_losses(model, pyramid, rois, head.hidden, matches, truths)
