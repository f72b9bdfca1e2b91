"""What a graph may hold if TensorRT 10.3, the oldest supported, is to build it with no plugin."""

import onnx
from onnx import TensorProto

from zb_perception.inference.graph.editing import tensor_types

OPSET = 18
_MAX_TOP_K = 3840
# Left out on purpose: NonZero and NonMaxSuppression (shapes that depend on data), RoiAlign (a plugin),
# CumSum (may become a loop), Einsum (refused with three inputs), and all control flow.
_FLOAT_ONLY = """
    AveragePool BatchNormalization Clip Conv ConvTranspose Erf Exp Gemm GlobalAveragePool HardSigmoid HardSwish
    LayerNormalization Log MatMul MaxPool Pow Reciprocal Resize Sigmoid Softmax Softplus Sqrt Tanh
""".split()  # noqa: SIM905
_OTHERS = """
    Abs Add And Cast Concat Constant Div Equal Expand Flatten Gather GatherElements Greater GreaterOrEqual Identity
    Less LessOrEqual Max Min Mul Neg Not Or Pad ReduceMax ReduceMean ReduceSum Relu Reshape Slice Split Squeeze Sub
    TopK Transpose Unsqueeze Where
""".split()  # noqa: SIM905
OPERATORS = frozenset(_FLOAT_ONLY + _OTHERS)


def foreign_operators(model: onnx.ModelProto) -> list[str]:
    """Return the graph's operators that are not in `OPERATORS`."""
    return sorted({node.op_type for node in model.graph.node if node.domain or node.op_type not in OPERATORS})


def tensorrt_problems(model: onnx.ModelProto) -> list[str]:
    """Return the reasons for which TensorRT 10.3 would refuse this graph as a fixed-shape network, if any."""
    if foreign := foreign_operators(model):
        return [f"operator {name} is not among those known to build" for name in foreign]
    problems = [f"opset {entry.version} is above {OPSET}" for entry in model.opset_import if entry.version > OPSET]
    types, constants = tensor_types(model), {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        where = f"{node.op_type} {node.name}"
        inputs = {types[name].elem_type for name in node.input if name in types}
        outputs = [types.get(name) for name in node.output if name]
        if any(not t or not t.HasField("shape") or not all(d.dim_value for d in t.shape.dim) for t in outputs):
            problems.append(f"{where} has no fixed shape")
        elif any(t and t.elem_type in (TensorProto.DOUBLE, TensorProto.UINT8) for t in outputs):
            problems.append(f"{where} gives float64 or uint8")
        elif TensorProto.UINT8 in inputs and node.op_type != "Cast":
            problems.append(f"{where} reads uint8, which only Cast may")
        elif node.op_type in _FLOAT_ONLY and types[node.input[0]].elem_type not in (
            TensorProto.FLOAT,
            TensorProto.FLOAT16,
        ):
            problems.append(f"{where} takes floats only")
        elif node.op_type == "TopK":
            k = constants.get(node.input[1])
            if k is None or onnx.numpy_helper.to_array(k).item() > _MAX_TOP_K:
                problems.append(f"{where} needs a constant K of at most {_MAX_TOP_K}")
    return problems
