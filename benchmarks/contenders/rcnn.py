"""torchvision's Mask R-CNN."""

from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import timm
import torch
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from contenders import INPUT_HW, Trained, Variants, as_instances
from contenders.ours import FEW_ROIS
from zb_perception import Instances
from zb_perception.common.memory import keep_freed_memory
from zb_perception.io.coco import read_data_set
from zb_training.data.batches import Batch, Batches
from zb_training.fitting.clock import Clock
from zb_training.recipe import load_recipe

_RECIPE = load_recipe("baseline", {"input_size": INPUT_HW} | FEW_ROIS)


def resnet50(classes: int, size_hw: tuple[int, int] = INPUT_HW, **options: float) -> MaskRCNN:
    """As `maskrcnn_resnet50_fpn` builds it for pretrained weights, with frozen norms and stem."""
    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None)
    return MaskRCNN(backbone, classes + 1, min_size=min(size_hw), max_size=max(size_hw), **options)


def losses(model: MaskRCNN, batch: Batch) -> torch.Tensor:
    images, truth = batch
    targets = []
    for present, boxes, labels, crops in zip(truth.present, truth.boxes, truth.labels, truth.crops, strict=True):
        masks = torch.zeros(int(present.sum()), *images.shape[1:3], dtype=torch.uint8)
        for mask, (x, y, width, height, first) in zip(masks, crops[present].tolist(), strict=True):
            mask[y : y + height, x : x + width] = truth.pixels[first : first + width * height].view(height, width)
        targets.append({"boxes": boxes[present], "labels": labels[present] + 1, "masks": masks})
    return sum(model(list(images.permute(0, 3, 1, 2) / 255), targets).values())


class Rcnn:
    def __init__(self, model: MaskRCNN, classes: tuple[str, ...], device: str = "cpu") -> None:
        self._model = model.eval().to(device, memory_format=torch.channels_last)
        self._classes, self._device, self.threshold = classes, device, 0.5

    @classmethod
    def load(cls, weights: Path, classes: tuple[str, ...], proposals: int) -> Self:
        model = resnet50(len(classes), rpn_post_nms_top_n_test=proposals)
        model.load_state_dict(torch.load(weights, weights_only=True))
        return cls(model, classes)

    def prepare(self, rgb: np.ndarray) -> np.ndarray:
        return rgb

    @torch.inference_mode()
    def _run(self, rgb: np.ndarray) -> dict[str, torch.Tensor]:
        self._model.roi_heads.score_thresh = self.threshold
        with torch.autocast("cuda", torch.float16, enabled=self._device == "cuda"):
            return self._model([torch.from_numpy(rgb).to(self._device).permute(2, 0, 1) / 255])[0]

    def segment(self, frame: np.ndarray) -> tuple[int, None]:
        return len((self._run(frame)["masks"] > 0.5).cpu()), None

    def instances(self, rgb: np.ndarray) -> Instances:
        found = self._run(rgb)
        names = [self._classes[label - 1] for label in found["labels"].tolist()]
        return as_instances(found["boxes"], found["scores"], names, found["masks"][:, 0], rgb.shape[:2])


def train(data_path: Path, folder: Path, minutes: float) -> Trained:
    """With the augmentation, schedule and number of box RoIs that `cluster-swin` gets."""
    data, schedule = read_data_set(data_path), _RECIPE.schedule
    clock, proposals = Clock(schedule, 60 * minutes), _RECIPE.rpn.training_proposals
    rois = {"box_batch_size_per_image": schedule.rois}
    model = resnet50(len(data.classes), rpn_post_nms_top_n_train=proposals, **rois)
    model.backbone.body.load_state_dict(timm.create_model(_RECIPE.backbone.name, pretrained=True).state_dict(), False)
    model.train().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=schedule.weight_decay, fused=True)
    keep_freed_memory(everything=True)
    for step, batch in enumerate(Batches(data, _RECIPE)):
        if (progress := clock.progress(step)) >= 1:
            break
        optimiser.param_groups[0]["lr"] = schedule.learning_rate * clock.rate_factor(step, progress)
        optimiser.zero_grad()
        losses(model, batch).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimiser.step()
    torch.save(model.state_dict(), folder / "weights.pt")
    return Trained("ImageNet", step * schedule.batch_size)


def variants(data: Path, folder: Path, *, bf16: bool) -> Variants:
    """With its own default number of proposals, and with the smaller one of `cluster-swin`."""
    load = partial(Rcnn.load, folder / "weights.pt", read_data_set(data).classes)
    return {f"torchvision R50, {count} proposals": partial(load, count) for count in (1000, _RECIPE.rpn.proposals)}
