"""The CPU back end, on OpenVINO."""

import platform
from typing import Any

import numpy as np
import onnx

from zb_perception.errors import ZbError
from zb_perception.inference.backends.cpu_cache import compile_network, compile_once
from zb_perception.inference.backends.interface import Outputs
from zb_perception.inference.backends.telemetry import import_openvino
from zb_perception.inference.graph.int8 import Ranges, to_int8
from zb_perception.inference.graph.mask_head import SLOTS_AT_ONCE, split_off_mask_head
from zb_perception.inference.graph.precision import split_at_trunk


def int8_is_fast() -> bool:
    """Return whether to use int8 on this CPU. OpenVINO's int8 layers are made for x86, and experimental on Arm."""
    return platform.machine() == "x86_64"


def has_bf16() -> bool:
    """Return whether this CPU computes in bf16 natively."""
    return "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class _MaskHead:
    """A RoI mask head, which runs on a few slots at a time and so can stop after the last real detection."""

    def __init__(self, request: Any, seam: list[Any], maps: int) -> None:
        self._request, self._by_slot = request, list(zip(seam[maps:], request.input_tensors[maps:], strict=True))
        for index, tensor in enumerate(seam[:maps]):
            request.set_input_tensor(index, tensor)
        self._logits = np.zeros((seam[-1].shape[1], *request.get_output_tensor().data.shape[2:]), np.float32)

    def run(self, slots: int) -> np.ndarray:
        for start in range(0, slots, SLOTS_AT_ONCE):
            first = min(start, len(self._logits) - SLOTS_AT_ONCE)
            for whole, part in self._by_slot:
                part.data[:] = whole.data[:, first : first + SLOTS_AT_ONCE]
            self._request.infer(share_outputs=True)
            self._logits[first : first + SLOTS_AT_ONCE] = self._request.get_output_tensor().data[0]
        return self._logits


class CpuBackend:
    """Runs a graph on OpenVINO.

    Unless `exact`, convolutions run in int8 if there are ranges, or else the trunk in bf16 if the CPU has it. With
    `cached`, the compiled network is kept on disk for the next start.
    """

    def __init__(
        self, graph: onnx.ModelProto, int8_ranges: Ranges | None = None, *, exact: bool, cached: bool = False
    ) -> None:
        try:
            openvino = import_openvino()
        except ImportError as error:
            raise ZbError(f"the cpu back end needs OpenVINO (pip install openvino): {error}") from error
        core, compiled = openvino.Core(), compile_once if cached else compile_network
        kind = "bf16" if not exact and has_bf16() else "fp32"
        if int8_ranges and not exact and int8_is_fast():
            kind = "int8"

        def request(part: onnx.ModelProto, precision: str = "f32") -> Any:
            part = to_int8(part, int8_ranges) if int8_ranges and kind == "int8" else part
            # Pinned threads would fight the camera driver and the planner for their cores.
            config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision, "ENABLE_CPU_PINNING": False}
            return compiled(core, part.SerializeToString(), config).create_infer_request()

        try:
            split = split_off_mask_head(graph)
            graph = split.front if split else graph
            if kind == "bf16":
                trunk, heads = split_at_trunk(graph)
                self._requests = [request(trunk, "bf16"), request(heads)]
                for index in range(len(trunk.graph.output)):
                    self._requests[1].set_input_tensor(index, self._requests[0].get_output_tensor(index))
            else:
                self._requests = [request(graph)]
            tensors = self._requests[-1].output_tensors
            self._mask_head = _MaskHead(request(split.head), tensors[4:], split.maps) if split else None
        except (RuntimeError, onnx.shape_inference.InferenceError) as error:
            raise ZbError(f"OpenVINO cannot compile the model: {error}") from error
        self.input = self._requests[0].get_input_tensor().data[0]
        self.description = f"cpu (OpenVINO {openvino.__version__.split('-')[0]}, {kind})"

    def run(self, lowest_score: float = 0) -> Outputs:
        try:
            for request in self._requests:
                request.infer(share_outputs=True)
            outputs = [tensor.data[0] for tensor in self._requests[-1].output_tensors]
            if self._mask_head is None:
                return Outputs(*outputs)
            boxes, scores, class_probs, overflow = outputs[:4]
            masks = self._mask_head.run(int(np.count_nonzero((scores >= lowest_score) & (scores > 0))))
            return Outputs(boxes, scores, class_probs, masks, overflow)
        except RuntimeError as error:
            raise ZbError(f"OpenVINO failed: {error}") from error

    def close(self) -> None:
        self._requests, self._mask_head = [], None
