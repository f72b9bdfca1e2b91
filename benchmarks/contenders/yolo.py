"""YOLO26n-seg, through Ultralytics' own training, export and predictor."""

import json
import os
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from contenders import INPUT_HW, Trained, Variants, as_instances
from zb_perception import Instances
from zb_perception.inference.backends.telemetry import import_openvino
from zb_perception.io import coco
from zb_perception.io.images import read_photo


def _import(folder: Path) -> Any:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder))
    os.environ.update(ORT_DISABLE_TELEMETRY="1")
    import_openvino()
    import ultralytics

    ultralytics.settings.update(sync=False)
    return ultralytics


def _write_data(data: coco.DataSet, folder: Path) -> Path:
    from ultralytics.data.converter import merge_multi_segment

    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for number, photo in enumerate(data.photos):
        cv2.imwrite(str(folder / f"images/{number}.png"), read_photo(photo.path)[..., ::-1])
        lines = []
        for label in photo.labels:
            crop = coco.decode_mask(label.mask)
            outlines = cv2.findContours(crop.pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            parts = [outline.ravel().tolist() for outline in outlines if len(outline) > 2]
            if parts and not label.crowd:
                points = np.concatenate(merge_multi_segment(parts)) if len(parts) > 1 else np.reshape(parts, (-1, 2))
                shares = (points + np.array([crop.x, crop.y]) + 0.5) / photo.size_hw[::-1]
                lines.append(" ".join(map(str, [data.classes.index(label.class_name), *shares.round(5).ravel()])))
        (folder / f"labels/{number}.txt").write_text("\n".join(lines))
    listing = folder / "data.yaml"
    listing.write_text(json.dumps({"path": str(folder), "train": "images", "val": "images", "names": data.classes}))
    return listing


def train(data_path: Path, folder: Path, minutes: float) -> Trained:
    """Its defaults add up 64 photos to a step, which in so short a time would make a few dozen steps."""
    ultralytics, data = _import(folder), coco.read_data_set(data_path)
    model = ultralytics.YOLO("yolo26n-seg.yaml")
    # The long side at which a 3:2 photo fills the input's height.
    size = {"imgsz": INPUT_HW[0] * 3 // 2, "rect": True, "batch": 4, "nbs": 4}
    options = {"optimizer": "AdamW", "lr0": 0.002, "warmup_bias_lr": 0.0, "cache": "ram", "val": False, "plots": False}
    listing = _write_data(data, folder / "data")
    model.train(
        data=listing, time=minutes / 60, device="cpu", project=folder, name="run", exist_ok=True, **size, **options
    )
    return Trained("random weights", (model.trainer.epoch + 1) * len(data.photos))


class Yolo:
    """It is timed with its masks left at the network's size, and scored with its finer ones at the photo's."""

    def __init__(self, folder: Path, model: Path, nms: bool | None, precision: str = "f32") -> None:
        import torch

        # Ultralytics leaves the precision to OpenVINO, which takes bf16 wherever the CPU has it.
        core = import_openvino().Core
        compile_model = core.compile_model

        def in_precision(self: Any, *arguments: Any, config: dict[str, Any], **options: Any) -> Any:
            return compile_model(self, *arguments, config=config | {"INFERENCE_PRECISION_HINT": precision}, **options)

        core.compile_model = in_precision
        yolo, self.threshold = _import(folder).YOLO(model, task="segment"), 0.5
        yolo.predict(np.zeros((*INPUT_HW, 3), np.uint8), imgsz=INPUT_HW, nms=nms, device="cpu", verbose=False)
        self._predictor = yolo.predictor
        # It also leaves torch one core short and OpenCV with one thread, which would slow it.
        torch.set_num_threads(len(os.sched_getaffinity(0)))
        cv2.setNumThreads(len(os.sched_getaffinity(0)))

    def prepare(self, rgb: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)

    def _run(self, bgr: np.ndarray, *, fine: bool) -> Any:
        """Straight to the predictor, which skips the merging of options that `predict` repeats on every call."""
        self._predictor.args.conf, self._predictor.args.retina_masks = self.threshold, fine
        self._predictor.args.max_det = 100
        return self._predictor(bgr)[0]

    def segment(self, frame: np.ndarray) -> tuple[int, float]:
        result = self._run(frame, fine=False)
        return len(result), result.speed["preprocess"] + result.speed["postprocess"]

    def instances(self, rgb: np.ndarray) -> Instances:
        result = self._run(self.prepare(rgb), fine=True)
        names, masks = (
            [result.names[int(label)] for label in result.boxes.cls],
            result.masks.data if len(result) else [],
        )
        return as_instances(result.boxes.xyxy, result.boxes.conf, names, masks, rgb.shape[:2])


def variants(data: Path, folder: Path, *, bf16: bool) -> Variants:
    yolo, found = _import(folder).YOLO, {}
    for head, nms in (("NMS", None), ("NMS-free", False)):
        (exports := folder / head).mkdir(exist_ok=True)
        weights = Path(shutil.copy(folder / "run/weights/last.pt", exports / "model.pt"))
        found[f"YOLO26n-seg, PyTorch, {head}"] = partial(Yolo, folder, weights, nms)
        for runtime, kind, precision, name in (
            ("ONNX Runtime", "onnx", "int8", "model_int8.onnx"),
            ("ONNX Runtime", "onnx", "fp32", "model.onnx"),
            ("OpenVINO", "openvino", "int8", "model_int8_openvino_model"),
            ("OpenVINO", "openvino", "fp32", "model_openvino_model"),
            *[("OpenVINO", "openvino", "bf16", "model_openvino_model")] * bf16,
        ):
            if not (exports / name).exists():
                int8 = {"quantize": 8, "data": str(folder / "data/data.yaml")} if precision == "int8" else {}
                yolo(weights).export(format=kind, imgsz=INPUT_HW, nms=nms, **int8)
            hint = "bf16" if bf16 and precision != "fp32" else "f32"
            found[f"YOLO26n-seg, {runtime} {precision}, {head}"] = partial(Yolo, folder, exports / name, nms, hint)
    return found
