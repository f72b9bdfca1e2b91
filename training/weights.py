"""Weights to fine-tune from: a run, or a safetensors file with its model's description as metadata."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from zb_perception.common.formats import check_format_version
from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError
from zb_perception.inference.model_info import ModelInfo
from zb_perception.shipped import STARTER_WEIGHTS, STRONG_STARTER_HEADS
from zb_training.model.foundation import FROZEN_PREFIX
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.recipe import Recipe, load_recipe, with_overrides
from zb_training.run import Run, describe

FORMAT_VERSION = 2
STARTERS = {"starter": STARTER_WEIGHTS, "strong-starter": STRONG_STARTER_HEADS}
"""The shipped weights, each by the name of the recipe that trained it."""
_KEY = "zb_perception"
# Layers with a row for each class, and how many rows come before those.
_BY_CLASS = {"box_head.classify": 1, "cell_classes": 0}
_log = logging.getLogger(__name__)


class _Header(Schema):
    format_version: int = FORMAT_VERSION
    backbone: str
    model: ModelInfo


class Weights(NamedTuple):
    """A model's tensors and metadata, to fine-tune from."""

    tensors: dict[str, Tensor]
    backbone: str
    info: ModelInfo

    @classmethod
    def of(cls, model: MaskRcnn, info: ModelInfo) -> Self:
        """Take a model's current weights, without those of a frozen foundation backbone."""
        tensors = {name: values for name, values in model.state_dict().items() if not name.startswith(FROZEN_PREFIX)}
        return cls(tensors, model.recipe.backbone.label, info)

    def serialise(self) -> bytes:
        """Return a safetensors file. Kernels are stored as float16, but batch-norm statistics need float32's range."""
        tensors = {name: (t.half() if t.ndim > 1 else t).contiguous() for name, t in self.tensors.items()}
        return save(tensors, {_KEY: _Header(backbone=self.backbone, model=self.info).model_dump_json()})

    def build(self, recipe: Recipe, classes: tuple[str, ...]) -> MaskRcnn:
        """Return the recipe's model with these weights. A foundation backbone is fetched by name."""
        fetched = recipe.backbone.pretrained and bool(recipe.backbone.foundation)
        self.load_into(model := MaskRcnn(recipe, len(classes), pretrained=fetched), classes)
        return model

    def load_into(self, model: MaskRcnn, classes: tuple[str, ...]) -> None:
        """Copy the weights into the layers of `model` that have the same shape.

        A known class keeps its row in the classifier, and a new one gets the mean row.
        """
        own, tensors = Weights.of(model, self.info).tensors, dict(self.tensors)
        for name, values in self.tensors.items():
            if (first := _BY_CLASS.get(name.rpartition(".")[0])) is not None:
                known = dict(zip(self.info.classes, values[first:], strict=True))
                rows = [known.get(class_name, values[first:].mean(0)) for class_name in classes]
                tensors[name] = torch.stack([*values[:first], *rows])
        fitting = {name: values for name, values in tensors.items() if name in own and own[name].shape == values.shape}
        model.load_state_dict(fitting, strict=False)
        if fresh := sorted({name.partition(".")[0] for name in own.keys() - fitting.keys()}):
            _log.info("layers of %s are not in the starting weights, and start at random", ", ".join(fresh))


def read_weights(path: Path) -> Weights:
    """Read the weights of a run, or of a file from `zb export --weights`."""
    if path.is_dir():
        return Weights.of(*Run.open(path).load())
    try:
        with safe_open(path, "pt") as file:
            header = _Header.parse((file.metadata() or {})[_KEY].encode(), source=path)
            check_format_version("weights", header.format_version, FORMAT_VERSION, path)
            return Weights({name: file.get_tensor(name) for name in file.keys()}, header.backbone, header.model)  # noqa: SIM118
    except (OSError, SafetensorError, KeyError) as error:
        raise ZbError(f"start_from: {path} is neither a run nor a file from `zb export --weights`") from error


def starting_weights(recipe: Recipe) -> Weights | None:
    """Return the weights that `recipe.start_from` names, or None if training starts from ImageNet or at random."""
    shipped = recipe.start_from in STARTERS
    if recipe.start_from is None or (shipped and not recipe.backbone.pretrained):
        return None
    weights = read_weights(STARTERS.get(recipe.start_from) or Path(recipe.start_from).expanduser())
    if weights.backbone == recipe.backbone.label:
        return weights
    if not shipped:
        raise ZbError(
            f"start_from: {recipe.start_from} has the backbone {weights.backbone}, not {recipe.backbone.label}"
        )
    _log.info("the starter has another backbone, so this run starts from the backbone's own weights")
    return None


def load_starter(name: str, overrides: Mapping[str, Any]) -> tuple[MaskRcnn, ModelInfo]:
    """Return a shipped starter's whole model in evaluation mode, and its metadata."""
    weights = read_weights(STARTERS[name])
    info, values = weights.info, load_recipe(name).model_dump()
    recipe = with_overrides(values, {"choose_thresholds": True}, overrides, source="--set")
    model = weights.build(recipe, info.classes).eval()
    thresholds = dict(zip(info.classes, info.score_thresholds, strict=True))
    return model, describe(model, info.classes, info.provenance, thresholds)
