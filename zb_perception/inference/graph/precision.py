"""Which part of a graph may run in reduced precision.

Features may. Boxes, scores and overlaps may not: float16 overflows on areas, and bfloat16 rounds coordinates to
several pixels. The line is found from the graph's structure, so it holds for every recipe.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from zb_perception.inference.graph.editing import rebuilt, tensor_types

_LEARNED = ("Conv", "ConvTranspose", "Gemm")


def trunk_nodes(graph: onnx.GraphProto) -> list[bool]:
    """Flag the nodes that compute dense features: those that lead to a convolution, and follow no TopK."""
    selected: set[str] = set()
    for node in graph.node:
        if node.op_type == "TopK" or selected.intersection(node.input):
            selected.update(node.output)
    wanted: set[str] = set()
    flags = []
    for node in reversed(graph.node):
        flags.append(node.output[0] not in selected and (node.op_type == "Conv" or bool(wanted & set(node.output))))
        if flags[-1]:
            wanted.update(node.input)
    return flags[::-1]


def to_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the graph with its trunk and its heads' learned layers in float16. Inputs and outputs keep their types."""
    floats = {name for name, kind in tensor_types(model).items() if kind.elem_type == TensorProto.FLOAT}
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    available = set(weights) | {value.name for value in model.graph.input}
    nodes: list[onnx.NodeProto] = []

    def half(name: str) -> str:
        return f"{name}.fp16"

    def provide(name: str, *, as_half: bool) -> str:
        """The name of `name` in the wanted precision, converting it on first use."""
        wanted, other = (half(name), name) if as_half else (name, half(name))
        if wanted not in available:
            available.add(wanted)
            if name in weights:
                values = numpy_helper.to_array(weights[name]).clip(-65504, 65504).astype(np.float16)
                weights[wanted] = numpy_helper.from_array(np.asarray(values), wanted)
            else:
                to = TensorProto.FLOAT16 if as_half else TensorProto.FLOAT
                nodes.append(helper.make_node("Cast", [other], [wanted], name=f"to {wanted}", to=to))
        return wanted

    for original, in_trunk in zip(model.graph.node, trunk_nodes(model.graph), strict=True):
        node = onnx.NodeProto()
        node.CopyFrom(original)
        follows_half = node.op_type == "Relu" and half(node.input[0]) in available
        learned = node.op_type in _LEARNED or (node.op_type == "MatMul" and node.input[1] in weights)
        as_half = (in_trunk or follows_half or learned) and node.op_type not in ("Cast", "Constant")
        for position, name in enumerate(original.input):
            # Resize's scales are float32 by definition.
            if name in floats:
                node.input[position] = provide(name, as_half=as_half and not (node.op_type == "Resize" and position))
        node.output[:] = [half(name) if as_half and name in floats else name for name in original.output]
        available.update(node.output)
        nodes.append(node)
    for output in model.graph.output:
        provide(output.name, as_half=False)
    return rebuilt(model, nodes, weights.values())


def split_at_trunk(model: onnx.ModelProto) -> tuple[onnx.ModelProto, onnx.ModelProto]:
    """Return the trunk, and the rest of the graph with the trunk's outputs as its inputs."""
    graph, types = model.graph, tensor_types(model)
    flags = trunk_nodes(graph)
    trunk, rest = (
        [node for node, flag in zip(graph.node, flags, strict=True) if flag is side] for side in (True, False)
    )
    needed = {name for node in rest for name in node.input} | {output.name for output in graph.output}
    seam = [
        helper.make_value_info(name, onnx.TypeProto(tensor_type=types[name]))
        for node in trunk
        for name in node.output
        if name in needed
    ]
    return rebuilt(model, trunk, graph.initializer, outputs=seam), rebuilt(model, rest, graph.initializer, inputs=seam)
