"""The network, assembled from a recipe."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from zb_training.model import boxes, mask_scoring, nms
from zb_training.model.backbone import Backbone
from zb_training.model.box_head import BoxHead
from zb_training.model.fine_mask_head import FineMaskHead, crop, draw
from zb_training.model.fpn import Fpn
from zb_training.model.roi_mask_head import RoiMaskHead
from zb_training.model.rpn import Rpn
from zb_training.model.types import Detections, Pyramid, take
from zb_training.recipe import Recipe


class MaskRcnn(nn.Module):
    """Backbone, FPN, RPN, box head and mask head, as the recipe chooses them."""

    def __init__(self, recipe: Recipe, classes: int, *, pretrained: bool = False) -> None:
        super().__init__()
        self.recipe = recipe
        self.backbone = Backbone(recipe, pretrained)
        self.fpn = Fpn(self.backbone.channels, recipe.fpn)
        self.rpn = Rpn(recipe)
        self.box_head = BoxHead(recipe, classes)
        self.mask_head = FineMaskHead(recipe) if recipe.mask_head.kind == "fine" else RoiMaskHead(recipe)
        self.mask_scoring = mask_scoring.MaskScoring(recipe) if recipe.mask_head.scoring else None
        self.cell_classes = nn.Linear(recipe.width(3), classes) if recipe.loss.cells else None

    @property
    def parameter_count(self) -> int:
        """The number of weights, frozen ones too."""
        return sum(parameter.numel() for parameter in self.parameters())

    def mask_quality(self, pyramid: Pyramid, mask_boxes: Tensor, logits: Tensor) -> Tensor:
        """Return the MaskIoU head's predicted IoU [B, R] of each mask."""
        assert self.mask_scoring is not None
        return self.mask_scoring(
            pyramid, mask_boxes, self.mask_head.within_boxes(logits, mask_boxes, mask_scoring.SIZE)
        )

    def forward(self, images: Tensor) -> Detections:
        """RGB uint8 [B, H, W, 3] to padded detections. No shape depends on the data, and no threshold is applied."""
        return self.detect(self.backbone(images))

    def detect(self, stages: list[Tensor]) -> Detections:
        """Run everything after the backbone, on its four feature maps."""
        config, size = self.recipe.box_head, self.recipe.input_size
        pyramid = self.fpn(stages)
        anchors = self.rpn(pyramid)
        proposed, weakest_candidate = self.rpn.propose(anchors)
        proposals = self.rpn.regions(anchors, proposed)
        head = self.box_head(pyramid, proposals)

        class_probs = head.logits[..., 1:].softmax(-1)
        scores = head.logits.softmax(-1)[..., 1:].amax(-1)
        if self.recipe.rpn.seeded:
            # A seeded RPN predicts the IoU of its box, which is worth as much as the box head's opinion.
            scores = (scores * proposals.scores).sqrt()
        refined = replace(proposals, boxes=boxes.clip(head.boxes, size, config.margin), scores=scores)
        order = scores.topk(scores.shape[1]).indices
        ranked = nms.suppress(refined.take(order), config.nms_iou)

        slots = min(config.detections, scores.shape[1])
        kept, best = torch.cat([ranked.scores, scores[:, :1] * 0], 1).topk(slots + 1)
        # Room can run out at three places: the output's slots, the proposals and the RPN's candidates.
        overflow = torch.cat([kept[:, slots:], ranked.scores[:, -1:], weakest_candidate], 1).amax(1, keepdim=True)
        index = take(torch.cat([order, order[:, :1]], 1), best[:, :slots])
        found, scores = refined.take(index), kept[:, :slots]
        if isinstance(self.mask_head, FineMaskHead):
            basis, masks = self.mask_head.parts(pyramid, found, take(head.hidden, index))
        else:
            basis, masks = None, self.mask_head(pyramid, found, take(head.hidden, index))
        if self.mask_scoring is not None:
            logits = masks if basis is None else crop(draw(basis, masks), found.boxes)
            scores = scores * self.mask_quality(pyramid, found.boxes, logits)
        boxed = boxes.grow(found.boxes, -config.margin)
        return Detections(boxed, scores, take(class_probs, index), masks, overflow, basis)
