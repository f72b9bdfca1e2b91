import drawings
import numpy as np
import onnx
import pytest
from onnx import TensorProto

from zb_perception.inference import agreement, operators, precision
from zb_perception.inference.cpu import CpuBackend
from zb_perception.inference.model_file import read_model


@pytest.fixture(scope="module")
def loaded(model):
    return read_model(model)


def test_the_exported_graph_suits_tensorrt_10_3_in_both_precisions(loaded):
    half = precision.to_float16(loaded.graph)
    onnx.checker.check_model(half, full_check=True)
    assert operators.tensorrt_problems(loaded.graph) == operators.tensorrt_problems(half) == []


@pytest.mark.parametrize(
    ("graph", "problem"),
    [
        ("(float[4] x) => (int64[1, N] y) {y = NonZero(x)}", "NonZero"),
        ("(float[N] x) => (float[N] y) {y = Relu(x)}", "no fixed shape"),
        ("(int64[4] x) => (int64[4] y) {y = Clip(x)}", "floats only"),
        ("(bool[4] x) => (uint8[4] y) {y = Cast<to=2>(x)}", "uint8"),
        ("(float[5000] x) => (float[4000] y, int64[4000] i) <int64[1] k = {4000}> {y, i = TopK(x, k)}", "3840"),
    ],
)
def test_the_operator_check_can_fail(graph, problem):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> g {graph}')
    assert problem in operators.tensorrt_problems(model)[0]


def test_convolutions_go_to_fp16_and_geometry_stays_in_fp32(loaded):
    half = precision.to_float16(loaded.graph)
    types = operators.tensor_types(half)

    def precisions(*kinds):
        return {types[node.output[0]].elem_type for node in half.graph.node if node.op_type in kinds}

    assert precisions("Conv") == {TensorProto.FLOAT16}
    assert precisions("TopK", "Exp", "Log", "Div", "Min", "Sqrt") == {TensorProto.FLOAT}
    assert {types[output.name].elem_type for output in half.graph.output} == {TensorProto.FLOAT}


class Spoilt(CpuBackend):
    def __init__(self, graph, spoil):
        super().__init__(graph, exact=True)
        self.spoil = spoil

    def run(self, lowest_score=0):
        outputs = super().run()
        return outputs._replace(**self.spoil(outputs))


FAULTS = {
    "nothing found": lambda o: {"scores": o.scores * 0},
    "low scores": lambda o: {"scores": o.scores * 0.7},
    "blank masks": lambda o: {"masks": o.masks * 0 - 16},
    "shifted masks": lambda o: {"mask_basis": np.roll(o.mask_basis, 2, axis=1)},
    "masks of other slots": lambda o: {"masks": o.masks[::-1]},
    "shifted boxes": lambda o: {"boxes": o.boxes + 12},
    "swapped classes": lambda o: {"class_probs": o.class_probs[:, ::-1]},
    "not numbers": lambda o: {"masks": o.masks * np.nan},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_back_end_fails_the_check_even_on_empty_frames(loaded, fault):
    reference, spoilt = CpuBackend(loaded.graph, exact=True), Spoilt(loaded.graph, FAULTS[fault])
    empty = [drawings.paint(np.random.default_rng(seed), []) for seed in range(4)]
    assert agreement.compare(reference, reference, loaded.info, empty, exact=False).detections == 0
    assert not agreement.compare(reference, spoilt, loaded.info, empty, exact=False).passed
    assert not agreement.compare(reference, spoilt, loaded.info, exact=False).passed


def test_rounding_to_fp16_passes_the_check(loaded):
    reference, rounded = (CpuBackend(graph, exact=True) for graph in (loaded.graph, precision.to_float16(loaded.graph)))
    assert agreement.compare(reference, rounded, loaded.info, exact=False).passed
