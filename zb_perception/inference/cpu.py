"""The CPU back end, on OpenVINO."""

import sys
from types import ModuleType
from typing import Any

import onnx

from zb_perception.errors import ZbError
from zb_perception.inference.backend import Outputs
from zb_perception.inference.precision import split_at_trunk


def import_openvino() -> ModuleType:
    """Importing OpenVINO reports to Google Analytics unless its telemetry package looks absent."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class CpuBackend:
    """The trunk runs in bf16 where the CPU has it, unless `exact`. The heads always run in fp32."""

    def __init__(self, graph: onnx.ModelProto, *, exact: bool) -> None:
        try:
            openvino = import_openvino()
        except ImportError as error:
            raise ZbError(f"the cpu back end needs OpenVINO (pip install openvino): {error}") from error
        core = openvino.Core()
        reduced = not exact and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")

        def request(part: onnx.ModelProto, precision: str) -> Any:
            # Pinned threads would fight the camera driver and the planner for their cores.
            config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision, "ENABLE_CPU_PINNING": False}
            return core.compile_model(core.read_model(part.SerializeToString()), "CPU", config).create_infer_request()

        try:
            if reduced:
                trunk, heads = split_at_trunk(graph)
                self._requests = [request(trunk, "bf16"), request(heads, "f32")]
                for index in range(len(trunk.graph.output)):
                    self._requests[1].set_input_tensor(index, self._requests[0].get_output_tensor(index))
            else:
                self._requests = [request(graph, "f32")]
        except (RuntimeError, onnx.shape_inference.InferenceError) as error:
            raise ZbError(f"OpenVINO cannot compile the model: {error}") from error
        self.input = self._requests[0].get_input_tensor().data[0]
        self.description = f"cpu (OpenVINO {openvino.__version__.split('-')[0]}, {'bf16' if reduced else 'fp32'})"

    def run(self) -> Outputs:
        try:
            for request in self._requests:
                request.infer(share_outputs=True)
        except RuntimeError as error:
            raise ZbError(f"OpenVINO failed: {error}") from error
        return Outputs(*(tensor.data[0] for tensor in self._requests[-1].output_tensors))

    def close(self) -> None:
        self._requests = []
