"""Convolutions in 8-bit integers, written into the graph as pairs of QuantizeLinear and DequantizeLinear."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

from zb_perception.inference.graph.editing import rebuilt

Ranges = Mapping[str, tuple[float, float]]
"""The lowest and the highest value that each tensor is to hold."""


def _rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantise convolution weights to int8, with a scale for each filter.

    Each kernel keeps its sum, since its input is smooth and mostly positive.
    """
    filters, inputs, height, width = weights.shape
    # A CPU without VNNI adds the products of neighbouring inputs in 16 bits, which full weights would overflow.
    scale = np.abs(weights).max((1, 2, 3)).clip(1e-8) / np.float32(127 if inputs == 1 else 63)
    exact = weights.reshape(filters, inputs if height * width > 1 else 1, -1) / scale[:, None, None]
    steps = np.floor(exact)
    ranks = np.argsort(np.argsort(steps - exact, kind="stable"))
    steps += ranks < np.rint((exact - steps).sum(-1, keepdims=True))
    return steps.clip(-127, 127).astype(np.int8).reshape(weights.shape), scale


def to_int8(model: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """Return the graph with int8 inputs and weights for each convolution whose input has a range in `ranges`."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes: list[onnx.NodeProto] = []

    def constants(name: str, **values: np.ndarray) -> list[str]:
        weights.update({f"{name}.{key}": numpy_helper.from_array(v, f"{name}.{key}") for key, v in values.items()})
        return [f"{name}.{key}" for key in values]

    def rounded_weights(name: str) -> str:
        steps, scale = _rounded(numpy_helper.to_array(weights[name]))
        inputs = constants(name, steps=steps, scale=scale, zero=np.zeros(len(scale), np.int8))
        nodes.append(helper.make_node("DequantizeLinear", inputs, [f"{name}.int8"], axis=0))
        return f"{name}.int8"

    def round_map(name: str) -> None:
        low, high = ranges[name]
        scale, zero = (high / 255, np.array(0, np.uint8)) if low >= 0 else (max(-low, high) / 127, np.array(0, np.int8))
        shared = constants(name, scale=np.array(max(scale, 1e-8), np.float32), zero=zero)
        nodes.append(helper.make_node("QuantizeLinear", [name, *shared], [f"{name}.steps"]))
        nodes.append(helper.make_node("DequantizeLinear", [f"{name}.steps", *shared], [f"{name}.int8"]))

    read = {node.input[0] for node in model.graph.node if node.op_type == "Conv"} & ranges.keys()
    for name in (value.name for value in model.graph.input if value.name in read):
        round_map(name)
    for original in model.graph.node:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        if node.op_type == "Conv" and node.input[0] in ranges and node.input[1] in weights:
            node.input[:2] = f"{node.input[0]}.int8", rounded_weights(node.input[1])
        nodes.append(node)
        for name in node.output:
            if name in read:
                round_map(name)
    return rebuilt(model, nodes, weights.values())
