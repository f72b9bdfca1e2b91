"""`lite` and `cluster-swin`, trained and exported as a user would."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from contenders import INPUT_HW, Trained, Variants
from zb_perception import Instances, Segmenter
from zb_perception.io.coco import read_json

FEW_ROIS = {
    "schedule.batch_size": 1,
    "schedule.learning_rate": 0.0002,
    "schedule.rois": 128,
    "schedule.mask_rois": 6,
    "rpn.training_proposals": 300,
}
"""With these, a full-sized Mask R-CNN takes some hundred steps on a CPU rather than a dozen."""


class Ours:
    def __init__(self, model: Path, precision: str = "auto") -> None:
        self.segmenter, self.threshold = (
            Segmenter(model, "torch" if model.is_dir() else "cpu", precision=precision),
            0.5,
        )

    def prepare(self, rgb: np.ndarray) -> np.ndarray:
        return rgb

    def segment(self, frame: np.ndarray) -> tuple[int, float]:
        found, timings = self.instances(frame), self.segmenter.timings
        with timings("labels"):
            found.label_image()
        return len(found), sum(timings.ms[stage][-1] for stage in ("resize", "paste", "labels"))

    def instances(self, rgb: np.ndarray) -> Instances:
        self.segmenter.score_threshold = self.threshold
        return self.segmenter(rgb)


def train(recipe: str, data: Path, folder: Path, minutes: float) -> Trained:
    from zb_training.fitting import fit
    from zb_training.recipe import load_recipe

    loaded = load_recipe(recipe, {"input_size": INPUT_HW} | ({} if recipe == "lite" else FEW_ROIS))
    summary = fit.train(loaded, data, folder / "run", minutes=minutes, device="cpu")
    started_from = "the starter (ImageNet, then generated trees)" if recipe == "lite" else "ImageNet"
    return Trained(started_from, summary["steps"] * loaded.schedule.batch_size)


def _calibration_set(recipe: str, data: Path, folder: Path) -> Path:
    """A large model takes seconds for a photo, so it gets every fifth."""
    if recipe == "lite":
        return data
    content = read_json(data)
    images = [image | {"file_name": str(data.parent / image["file_name"])} for image in content["images"][::5]]
    records = [record for record in content["annotations"] if record["image_id"] in {image["id"] for image in images}]
    (path := folder / "calibration.json").write_text(json.dumps(content | {"images": images, "annotations": records}))
    return path


def variants(recipe: str, data: Path, folder: Path, *, bf16: bool) -> Variants:
    from zb_training.export.exporter import export

    found: Variants = {}
    for precision in ("int8", "bf16", "fp32"):
        if precision == "bf16" and not bf16:
            continue
        model = folder / ("int8.onnx" if precision == "int8" else "model.onnx")
        if not model.exists():
            export(folder / "run", model, int8=_calibration_set(recipe, data, folder) if precision == "int8" else None)
        found[f"{recipe}, {precision}"] = partial(Ours, model, "fp32" if precision == "fp32" else "auto")
    return found
