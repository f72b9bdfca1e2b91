"""Storing a graph's learned weights as float16, which halves its file. Both forms are plain ONNX."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_SUFFIX = ".stored"
_LEARNED = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def narrow(graph: onnx.GraphProto) -> None:
    """Store the learned weights as float16, in place, each followed by a cast to float32."""
    learned = {node.input[1] for node in graph.node if node.op_type in _LEARNED}
    for tensor in graph.initializer:
        if tensor.name in learned and tensor.data_type == TensorProto.FLOAT:
            graph.node.insert(0, helper.make_node("Cast", [tensor.name + _SUFFIX], [tensor.name], to=TensorProto.FLOAT))
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name + _SUFFIX)
            )


def widen(graph: onnx.GraphProto) -> None:
    """Undo `narrow`, so that back ends meet one kind of graph."""
    stored = {tensor.name: tensor for tensor in graph.initializer if tensor.name.endswith(_SUFFIX)}
    while graph.node and graph.node[0].op_type == "Cast" and graph.node[0].input[0] in stored:
        cast = graph.node.pop(0)
        tensor = stored[cast.input[0]]
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), cast.output[0]))
