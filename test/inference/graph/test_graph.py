import onnx
import pytest
from onnx import TensorProto

from zb_perception.inference.graph import operators, precision
from zb_perception.inference.model_file import read_model
from zb_perception.shipped import STARTER_MODEL


@pytest.fixture(scope="module")
def loaded():
    return read_model(STARTER_MODEL)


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
