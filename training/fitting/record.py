"""What a run is asked to do, and whether a stored run was asked the same."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import Any

from zb_perception import __version__
from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError
from zb_perception.inference.model_info import Provenance
from zb_perception.io.coco import DataSet
from zb_perception.io.file_names import readable
from zb_training import hardware
from zb_training.fitting.teacher import Teacher
from zb_training.recipe import Recipe
from zb_training.run import Run, RunRecord
from zb_training.weights import Weights


def _sha256(data: DataSet) -> str:
    return hashlib.sha256(data.path.read_bytes()).hexdigest()


def _real_instances(data: DataSet, start: Weights | None) -> dict[str, int]:
    """Count each class's objects on real photos. The starting weights may have seen the same, so nothing adds up."""
    labels = (label for photo in data.photos if not photo.generated for label in photo.labels)
    counts = Counter(label.class_name for label in labels if not (label.crowd or label.model_labelled))
    earlier = start.info.provenance.real_instances if start else {}
    return {name: max(counts[name], earlier.get(name, 0)) for name in data.classes}


def new_record(
    recipe: Recipe,
    data: DataSet,
    val: DataSet | None,
    minutes: float | None,
    device: str,
    start: Weights | None,
    teacher: Teacher | None,
) -> RunRecord:
    """Return the record of a run that is about to start. What a teacher labels counts as no real instance."""
    initial = f"timm {recipe.backbone.label}" if recipe.backbone.pretrained else "random"
    if start:
        initial = f"{start.info.recipe} on {start.info.provenance.data}, from {start.info.provenance.initial_weights}"
    provenance = Provenance(
        initial_weights=initial,
        synthetic_only=data.generated
        and all(model.info.provenance.synthetic_only for model in (start, teacher) if model),
        real_instances=_real_instances(data, start),
        data=" and ".join(
            [readable("/".join(data.path.resolve().parts[-2:])), *([teacher.description] if teacher else ())]
        ),
        data_sha256=_sha256(data),
        images=len(data.photos),
        instances=sum(len(photo.labels) for photo in data.photos),
        steps=0,
        minutes=0,
        hardware=hardware.describe(device),
        zb_version=__version__,
    )
    values: dict[str, Any] = {
        "recipe": recipe,
        "classes": data.classes,
        "budget_minutes": minutes,
        "provenance": provenance,
    }
    values |= {"val_sha256": _sha256(val) if val else None, "teaching": teacher.identity if teacher else ()}
    return RunRecord.parse(values, source="zb train")


def _shared(stored: Schema, wanted: Schema) -> list[tuple[Any, Any]]:
    """Pair the stored and the wanted value of each key that a run stored. Keys of later releases are left out."""
    pairs = [(getattr(stored, key), getattr(wanted, key)) for key in stored.model_fields_set]
    return [leaf for old, new in pairs for leaf in (_shared(old, new) if isinstance(old, Schema) else [(old, new)])]


def same_run(folder: Path, wanted: RunRecord) -> Run:
    """Return the run in `folder`. Raise `ZbError` naming the options in which it differs from `wanted`."""
    run = Run.open(folder)
    pairs: dict[str, Any] = {
        "recipe": zip(*_shared(run.record.recipe, wanted.recipe), strict=True),
        "--data": (run.record.provenance.data_sha256, wanted.provenance.data_sha256),
        "--val": (run.record.val_sha256, wanted.val_sha256),
        "--teacher or --unlabelled": (run.record.teaching, wanted.teaching),
        "--minutes": (run.record.budget_minutes, wanted.budget_minutes),
    }
    if changed := [name for name, (old, new) in pairs.items() if old != new]:
        raise ZbError(
            f"{folder} holds a run with another {' and '.join(changed)}; repeat those or choose another --out"
        )
    return run
