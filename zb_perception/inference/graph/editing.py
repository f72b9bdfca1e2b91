"""What the changes to a graph share."""

from collections.abc import Iterable

import onnx
from onnx import TensorProto, helper


def tensor_types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto.Tensor]:
    """Return the element type and shape of every tensor, by name."""
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True).graph
    types = {value.name: value.type.tensor_type for value in (*graph.input, *graph.value_info, *graph.output)}
    return types | {
        t.name: onnx.helper.make_tensor_type_proto(t.data_type, t.dims).tensor_type for t in graph.initializer
    }


def rebuilt(
    model: onnx.ModelProto,
    nodes: list[onnx.NodeProto],
    weights: Iterable[TensorProto],
    inputs: list[onnx.ValueInfoProto] | None = None,
    outputs: list[onnx.ValueInfoProto] | None = None,
) -> onnx.ModelProto:
    """Return a model of `nodes` and the `weights` that they use. Inputs and outputs default to those of `model`."""
    used, ends = (
        {name for node in nodes for name in node.input},
        (inputs or model.graph.input, outputs or model.graph.output),
    )
    graph = helper.make_graph(nodes, model.graph.name, *ends, [tensor for tensor in weights if tensor.name in used])
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
