"""Every option trains, exports with torch's detections, and suits TensorRT."""

import numpy as np
import pytest
import torch
from helpers import QUICK, slow_but

from zb_perception.inference.backends.tensorrt.builder import build_engine
from zb_perception.inference.backends.tensorrt.system import import_tensorrt
from zb_perception.inference.graph import operators
from zb_perception.inference.graph.mask_head import split_off_mask_head
from zb_perception.inference.model_file import read_model
from zb_perception.io.coco import read_data_set
from zb_training.data.batches import Batches, to_batch
from zb_training.data.samples import Sample
from zb_training.export.exporter import export, to_onnx
from zb_training.fitting.fit import train
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.model.objective import training_losses
from zb_training.recipe import load_recipe

SMALL = QUICK | {"schedule.steps": 2, "box_head.detections": 10, "schedule.mask_rois": 4}
NARROW = {"fpn.channels": [32] * 4, "box_head.hidden": 64, "mask_head.channels": 16}
CONVNEXT = {"backbone.name": "convnext_tiny.fb_in1k", "backbone.norm_outputs": True}
RESNET_18 = {"backbone.name": "resnet18.a1_in1k"}
VARIANTS = {
    "baseline, scoring": ("baseline", NARROW | {"mask_head.scoring": True}),
    "cluster-swin": ("cluster-swin", NARROW),
    "branch-resnext, clustered": ("branch-resnext", NARROW | {"rpn.cluster_anchors": True}),
    "convnext, ca, giou": ("cluster-swin", NARROW | CONVNEXT | {"mask_head.attention": "ca", "loss.box_kind": "giou"}),
    "cbam, ciou": (
        "baseline",
        NARROW | RESNET_18 | {"mask_head.detail": True, "mask_head.attention": "cbam", "loss.box_kind": "ciou"},
    ),
    "pruning with fine masks, siou": (
        "branch-resnext",
        NARROW | RESNET_18 | {"mask_head.kind": "fine", "mask_head.detail": True, "loss.box_kind": "siou"},
    ),
    "strong": ("strong", {"backbone.foundation": "test_vit.r160_in1k", "schedule.steps": 30}),
    "lite, other options": (
        "lite",
        {
            "mask_head.detail": False,
            "mask_head.scoring": True,
            "box_head.pooling": "roi_align",
            "loss.box_kind": "smooth_l1",
        }
        | {"rpn.anchor_ratios": [0.25, 1, 4], "schedule.steps": 30},
    ),
}


def jittered(recipe):
    """A fresh model has layers scaled by zero, which pass no gradient and which a compiler folds away."""
    torch.manual_seed(0)
    model = MaskRcnn(recipe, 5)
    for parameter in model.parameters():
        parameter.data += 0.01 * torch.randn_like(parameter)
    return model


@pytest.mark.parametrize("variant", slow_but("pruning with fine masks, siou", VARIANTS))
def test_it_trains_and_exports(variant, train_set, tmp_path):
    name, overrides = VARIANTS[variant]
    recipe = load_recipe(name, SMALL | overrides)
    assert train(recipe, train_set, tmp_path / "run", device="cpu")["steps"] == recipe.schedule.steps
    check = export(tmp_path / "run", tmp_path / "model.onnx")["check"]
    assert check["candidates_matched"] >= 0.95 * check["candidates"] > 0
    graph = read_model(tmp_path / "model.onnx").graph
    assert operators.tensorrt_problems(graph) == []
    # The check above has so held the CPU's separate mask stage to torch, wherever there can be one.
    assert bool(split_off_mask_head(graph)) == (recipe.mask_head.kind == "roi" and not recipe.mask_head.scoring)


@pytest.mark.parametrize("variant", VARIANTS)
def test_gradients_reach_the_heads_and_a_batch_with_no_object_is_harmless(variant, train_set):
    name, overrides = VARIANTS[variant]
    model = jittered(load_recipe(name, SMALL | overrides))
    images, truths = next(iter(Batches(read_data_set(train_set), model.recipe)))
    sum(training_losses(model, images, truths).values()).backward()
    for part in filter(
        None, (model.backbone, model.fpn, model.rpn, model.box_head, model.mask_head, model.mask_scoring)
    ):
        gradients = [parameter.grad for parameter in part.parameters() if parameter.grad is not None]
        assert all(gradient.isfinite().all() for gradient in gradients)
        assert sum(bool(gradient.any()) for gradient in gradients) > sum(p.requires_grad for p in part.parameters()) / 2
    empty = to_batch([Sample(image, [], []) for image in images.numpy()], model.recipe, np.random.default_rng(0))
    assert sum(training_losses(model, *empty).values()).isfinite()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["baseline", "cluster-swin", "branch-resnext"])
def test_the_full_recipes_build_as_engines(name):
    model = jittered(load_recipe(name))
    graph = to_onnx(model)
    assert operators.tensorrt_problems(graph) == []
    assert len(build_engine(import_tensorrt(rtx=True), graph, "fp16", "8.6")) > 2 * model.parameter_count
