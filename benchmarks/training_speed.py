"""Images a second of `zb train lite`, and of torchvision's Mask R-CNN built from the same backbone and widths."""

import itertools
import tempfile
import time
from pathlib import Path
from typing import Annotated

import torch
import typer
import yaml
from contenders import INPUT_HW
from contenders.rcnn import losses
from torch import nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import MultiScaleRoIAlign

from zb_perception.evaluation.text import table
from zb_perception.io.coco import read_data_set
from zb_training import hardware
from zb_training.data.batches import Batches
from zb_training.fitting import fit
from zb_training.model.backbone import Backbone
from zb_training.model.fpn import Fpn
from zb_training.recipe import Recipe, load_recipe

_WARM_UP_STEPS = 4


class _Trunk(nn.Module):
    """P3 alone, which is all that the box and RPN heads of `lite` read. torchvision's FPN has one width for all."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        backbone = Backbone(recipe, pretrained=False)
        self.body, self.fpn, self.out_channels = backbone.body, Fpn(backbone.channels, recipe.fpn), recipe.width(3)

    def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"0": self.fpn(self.body(images.contiguous(memory_format=torch.channels_last)))[3]}


def peer(recipe: Recipe, classes: int) -> MaskRCNN:
    width, box, schedule, masks = recipe.width(3), recipe.box_head, recipe.schedule, recipe.mask_head.channels
    return MaskRCNN(
        _Trunk(recipe),
        min_size=min(INPUT_HW),
        max_size=max(INPUT_HW),
        rpn_anchor_generator=AnchorGenerator((recipe.rpn.anchor_sizes[3],), (recipe.rpn.anchor_ratios,)),
        rpn_pre_nms_top_n_train=recipe.rpn.candidates,
        rpn_post_nms_top_n_train=recipe.rpn.training_proposals,
        box_roi_pool=MultiScaleRoIAlign(["0"], box.pool_size, 2),
        box_head=TwoMLPHead(width * box.pool_size**2, box.hidden),
        box_predictor=FastRCNNPredictor(box.hidden, classes + 1),
        box_batch_size_per_image=schedule.rois,
        box_positive_fraction=schedule.mask_rois / schedule.rois,
        mask_roi_pool=MultiScaleRoIAlign(["0"], 14, 2),
        mask_head=MaskRCNNHeads(width, (masks,) * 4, 1),
        mask_predictor=MaskRCNNPredictor(masks, masks, classes + 1),
    )


def peer_seconds(recipe: Recipe, data_path: Path, steps: int) -> float:
    """With the same batches, optimiser and precision."""
    data = read_data_set(data_path)
    model = peer(recipe, len(data.classes)).train().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    for step, batch in enumerate(itertools.islice(Batches(data, recipe), _WARM_UP_STEPS + steps), 1):
        optimiser.zero_grad()
        with torch.autocast("cpu", enabled=hardware.choose_precision("cpu") != "32-true"):
            loss = losses(model, batch)
        loss.backward()
        optimiser.step()
        if step == _WARM_UP_STEPS:
            started = time.perf_counter()
    return time.perf_counter() - started


def our_seconds(settings: dict[str, object], data: Path, steps: int) -> float:
    """The difference between a long run and a short one, which leaves out starting and saving."""
    seconds = []
    for count in (1, _WARM_UP_STEPS, _WARM_UP_STEPS + steps):
        with tempfile.TemporaryDirectory() as out:
            started = time.perf_counter()
            fit.train(load_recipe("lite", settings | {"schedule.steps": count}), data, Path(out), device="cpu")
            seconds.append(time.perf_counter() - started)
    return seconds[-1] - seconds[-2]


def main(
    data: Annotated[Path, typer.Argument(help="COCO file to train on.")],
    steps: int = 40,
    change: Annotated[list[str] | None, typer.Option(help="A further row, with this KEY=VALUE; repeat it.")] = None,
) -> None:
    settings = {"input_size": INPUT_HW, "schedule.validations": 1}
    recipe = load_recipe("lite", settings)
    seconds = {"torchvision": peer_seconds(recipe, data, steps), "lite": our_seconds(settings, data, steps)}
    for key, _, value in (text.partition("=") for text in change or ()):
        seconds[f"lite, {key}={value}"] = our_seconds(settings | {key: yaml.safe_load(value)}, data, steps)
    images = steps * recipe.schedule.batch_size
    rows = [[name, f"{images / spent:.1f}", f"{seconds['torchvision'] / spent:.2f}"] for name, spent in seconds.items()]
    print(table([hardware.describe("cpu"), "images a second", "against torchvision"], rows))


if __name__ == "__main__":
    typer.run(main)
