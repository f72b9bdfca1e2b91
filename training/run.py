"""A training run on disk: run.json, last.ckpt, best.ckpt, tensorboard/ and, with a teacher, model_labelled/."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import PositiveFloat

from zb_perception.common.formats import check_format_version
from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError
from zb_perception.inference.model_info import ModelInfo, Provenance
from zb_perception.io import atomic
from zb_perception.io.coco import read_json
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.recipe import Recipe

FORMAT_VERSION = 2
RECORD, LAST, BEST, TAUGHT = "run.json", "last.ckpt", "best.ckpt", "model_labelled"


class RunRecord(Schema):
    """What a run was asked to do. It never changes, so a resumed run can be told from another."""

    format_version: int = FORMAT_VERSION
    recipe: Recipe
    classes: tuple[str, ...]
    budget_minutes: PositiveFloat | None
    val_sha256: str | None
    provenance: Provenance
    teaching: tuple[str, ...] = ()
    """The teacher's metadata's SHA-256, and the names of the unlabelled sources."""


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Load a checkpoint as tensors and plain values only, so that it cannot run code."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, KeyError, IndexError, ValueError, pickle.UnpicklingError) as error:
        raise ZbError(f"{path} is damaged, or holds more than weights") from error


def describe(
    model: MaskRcnn, classes: tuple[str, ...], provenance: Provenance, validated: Mapping[str, float] | None = None
) -> ModelInfo:
    """Return a model's metadata. `validated` are the thresholds that validation chose."""
    recipe = model.recipe
    return ModelInfo(
        recipe=recipe.name,
        parameters=model.parameter_count,
        classes=classes,
        score_thresholds=recipe.thresholds(classes, validated),
        input_size=recipe.input_size,
        mask_frame=recipe.mask_head.frame,
        mask_overlap=recipe.mask_head.nms_overlap if recipe.mask_head.kind == "fine" else None,
        box_margin=recipe.box_head.margin,
        provenance=provenance,
    )


@dataclass(frozen=True)
class Run:
    """A training run's folder and its record."""

    folder: Path
    record: RunRecord

    def write_record(self) -> None:
        """Write run.json."""
        atomic.write_bytes(self.folder / RECORD, self.record.model_dump_json(indent=2).encode())

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read a run's record. Raise `ZbError` if `folder` is not a run."""
        if not (folder / RECORD).is_file():
            raise ZbError(f"{folder} is not a training run: it has no {RECORD}")
        values = read_json(folder / RECORD)
        if isinstance(values, dict):
            check_format_version("run", values.get("format_version"), FORMAT_VERSION, folder)
        return cls(folder, RunRecord.parse(values, source=folder / RECORD))

    def load(self, checkpoint: str | None = None, recipe: Recipe | None = None) -> tuple[MaskRcnn, ModelInfo]:
        """Load the model in evaluation mode, by default from the best checkpoint, or the last if there is no best."""
        path = self.folder / (checkpoint or (BEST if (self.folder / BEST).exists() else LAST))
        if not path.exists():
            raise ZbError(f"{self.folder} has no {path.name} yet")
        saved = read_checkpoint(path)
        model = MaskRcnn(recipe or self.record.recipe, len(self.record.classes))
        try:
            model.load_state_dict({key.removeprefix("model."): value for key, value in saved["state_dict"].items()})
            effort = {"steps": saved["global_step"], "minutes": round(saved["clock"]["seconds"] / 60, 2)}
            provenance = self.record.provenance.model_copy(update=effort)
            return model.eval(), describe(model, self.record.classes, provenance, saved["clock"].get("thresholds"))
        except (KeyError, RuntimeError) as error:
            raise ZbError(f"{path} does not hold the weights of this recipe") from error
