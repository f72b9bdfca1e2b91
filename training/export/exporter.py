"""`zb export`: a run to the one model file."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from zb_perception.errors import ZbError
from zb_perception.inference import model_file
from zb_perception.inference.backends import parity
from zb_perception.inference.backends.cpu import CpuBackend
from zb_perception.inference.backends.interface import INPUT_NAME, output_names
from zb_perception.inference.graph import half_weights, operators
from zb_perception.inference.model_info import ModelInfo
from zb_perception.io import atomic
from zb_perception.io.coco import read_data_set
from zb_training.export.calibration import calibrate
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.recipe import with_overrides
from zb_training.run import Run
from zb_training.torch_backend import TorchBackend
from zb_training.weights import STARTERS, Weights, load_starter

# The values that no weight depends on.
ADJUSTABLE = (
    "input_size",
    "score_threshold",
    "class_thresholds",
    "rpn.candidates",
    "rpn.proposals",
    "rpn.nms_iou",
    "box_head.detections",
    "box_head.nms_iou",
    "mask_head.nms_overlap",
)


def to_onnx(model: MaskRcnn) -> onnx.ModelProto:
    """Export a model to a fixed-shape ONNX graph."""
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    example = torch.zeros(1, *model.recipe.input_size, 3, dtype=torch.uint8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            model.eval(),
            (example,),
            input_names=[INPUT_NAME],
            output_names=output_names(model.recipe.mask_head.frame),
            opset_version=operators.OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    # The exporter's notes hold stack traces with this computer's paths.
    body = graph.graph
    for part in (body, *body.node, *body.input, *body.output, *body.value_info, *body.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return graph


def _load(source: Path, checkpoint: str | None, overrides: Mapping[str, Any]) -> tuple[MaskRcnn, ModelInfo]:
    """Load a run or, if no folder has that name, a shipped starter."""
    if str(source) in STARTERS and not source.exists():
        return load_starter(str(source), overrides)
    run = Run.open(source)
    recipe = with_overrides(run.record.recipe.model_dump(), overrides, source="--set")
    return run.load(checkpoint and f"{checkpoint}.ckpt", recipe)


def export(
    folder: Path,
    out: Path,
    checkpoint: str | None = None,
    frames: Sequence[np.ndarray] = (),
    overrides: Mapping[str, Any] | None = None,
    *,
    half: bool = False,
    weights: Path | None = None,
    int8: Path | None = None,
) -> dict[str, Any]:
    """Write `out` only if it fits TensorRT and, read back, gives the torch model's detections."""
    for option, path in (("--out", out), ("--weights", weights)):
        if path and path.exists():
            raise ZbError(f"{path} already exists; choose another {option} or remove it")
    if weights and weights.resolve() == out.resolve():
        raise ZbError("--out and --weights name the same file")
    if fixed := [key for key in overrides or () if key not in ADJUSTABLE and not key.startswith("class_thresholds.")]:
        raise ZbError(f"{fixed[0]}: after training, only these can change: {', '.join(ADJUSTABLE)}")
    labelled = read_data_set(int8) if int8 else None
    model, info = _load(folder, checkpoint, overrides or {})
    graph = to_onnx(model)
    if problems := operators.tensorrt_problems(graph):
        raise ZbError(f"TensorRT would not take this graph: {'; '.join(problems[:3])}")
    if half:
        half_weights.narrow(graph.graph)
    data = model_file.serialise(graph, info)
    exported = model_file.parse_model(data)
    result = parity.compare(TorchBackend(model), CpuBackend(exported.graph, exact=True), info, frames, exact=not half)
    if not result.passed:
        raise ZbError(f"the exported graph does not reproduce the torch model, so nothing was written: {result}")
    summary: dict[str, Any] = {"steps": info.provenance.steps, "check": asdict(result)}
    if labelled:
        ranges, summary["scores"] = calibrate(exported, labelled)
        data = model_file.serialise(graph, info, ranges)
    atomic.write_bytes(out, data)
    if weights:
        atomic.write_bytes(weights, Weights.of(model, info).serialise())
    return {"model": str(out), "bytes": out.stat().st_size, **summary}
