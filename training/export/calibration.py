"""Calibrating a model for int8: the range of each feature map on real photos, and what rounding costs in accuracy."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import onnx

from zb_perception.errors import ZbError
from zb_perception.evaluation import check_classes, evaluate
from zb_perception.inference.backends.cpu import CpuBackend, int8_is_fast
from zb_perception.inference.backends.interface import LoadedModel
from zb_perception.inference.backends.telemetry import import_openvino
from zb_perception.inference.graph import int8
from zb_perception.inference.graph.editing import tensor_types
from zb_perception.inference.letterbox import letterbox
from zb_perception.inference.model_file import Model
from zb_perception.inference.segmenter import Segmenter
from zb_perception.io.coco import DataSet
from zb_perception.io.images import read_photo

_MAX_CALIBRATED, _MAX_SCORED, _MAX_LOSS = 64, 200, 0.01


def _subset(data: DataSet, limit: int) -> DataSet:
    return replace(data, photos=data.photos[:: (len(data.photos) - 1) // limit + 1])


def _convolution_inputs(model: onnx.ModelProto) -> list[str]:
    """Return the feature maps that convolutions read. Attention's pooled vectors cost nothing, and are left out."""
    types, read = tensor_types(model), [node.input[0] for node in model.graph.node if node.op_type == "Conv"]
    return [name for name in dict.fromkeys(read) if min(d.dim_value for d in types[name].shape.dim[2:]) >= 2]


def _ranges(model: Model, data: DataSet) -> int8.Ranges:
    """Return each map's range: the mean of the photos' extremes, so one odd photo costs the others no precision."""
    core, names = import_openvino().Core(), _convolution_inputs(model.graph)
    network = core.read_model(model.graph.SerializeToString())
    network.add_outputs(names)
    request, extremes = (
        core.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request(),
        [],
    )
    for photo in data.photos:
        letterbox(read_photo(photo.path), request.get_input_tensor().data[0])
        request.infer(share_outputs=True)
        extremes.append([(values.min(), values.max()) for values in (request.get_tensor(name).data for name in names)])
    return {name: (low, high) for name, (low, high) in zip(names, np.mean(extremes, 0).tolist(), strict=True)}


def calibrate(model: Model, data: DataSet) -> tuple[int8.Ranges, dict[str, dict[str, float]]]:
    """Return the int8 ranges, and the scores in fp32 and int8. Raise `ZbError` if mask AP falls by more than 0.01."""
    if not int8_is_fast():
        raise ZbError("--int8 is checked by running it, which needs an x86_64 computer")
    check_classes(data, model.info.classes)
    ranges, scores = _ranges(model, _subset(data, _MAX_CALIBRATED)), {}
    for name in ("fp32", "int8"):
        backend = CpuBackend(model.graph, ranges, exact=name == "fp32")
        with closing(Segmenter(LoadedModel(backend, model.info))) as segmenter:
            metrics = evaluate(segmenter, _subset(data, _MAX_SCORED), progress=True).metrics
        scores[name] = {key: metrics[key] or 0.0 for key in ("mask_ap", "mask_ap50")}
    before, after = scores["fp32"]["mask_ap"], scores["int8"]["mask_ap"]
    if not before:
        raise ZbError(f"--int8: the model finds none of the labels in {data.path}, so they cannot show what int8 costs")
    if before - after > _MAX_LOSS:
        raise ZbError(f"int8 would lower mask AP from {before:.3f} to {after:.3f}, so nothing was written; omit --int8")
    return ranges, scores
