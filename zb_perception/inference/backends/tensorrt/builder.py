"""From a model's graph to a serialised engine."""

from types import ModuleType
from typing import Literal

import onnx

from zb_perception.errors import ZbError
from zb_perception.inference.backends.tensorrt.system import trt_logger
from zb_perception.inference.graph.precision import to_float16

Precision = Literal["fp16", "fp32"]


def build_engine(trt: ModuleType, graph: onnx.ModelProto, precision: Precision, capability: str | None = None) -> bytes:
    """Build for the current GPU or, with TensorRT-RTX, for a compute `capability` such as "8.6" with no GPU at all.

    The network is strongly typed: TensorRT 11 and RTX have no precision flags, and no version may then move the
    box arithmetic to fp16 on its own.
    """
    logger = trt_logger(trt)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    serialised = (to_float16(graph) if precision == "fp16" else graph).SerializeToString()
    if not parser.parse(serialised):
        raise ZbError(f"TensorRT cannot parse the model: {parser.get_error(0)}")
    config = builder.create_builder_config()
    if precision == "fp32":
        config.clear_flag(trt.BuilderFlag.TF32)
    if capability:
        targets = {name[2:-1] + "." + name[-1]: name for name in trt.ComputeCapability.__members__ if name[:2] == "SM"}
        if capability not in targets:
            raise ZbError(f"TensorRT-RTX builds for the compute capabilities {', '.join(targets)}, not {capability}")
        config.num_compute_capabilities = 1
        config.set_compute_capability(getattr(trt.ComputeCapability, targets[capability]), 0)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise logger.failure("could not build the engine")
    return bytes(engine)
