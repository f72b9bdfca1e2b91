"""Cutting a RoI mask head off its graph, so that a CPU can run it for real detections alone.

The head costs more for a hundred slots than all the rest of the network. It is found from the graph's structure.
"""

from typing import NamedTuple

import onnx
from onnx import helper

from zb_perception.inference.graph.editing import rebuilt, tensor_types

SLOTS_AT_ONCE, _MASKS = 4, "mask_logits"


class Split(NamedTuple):
    """A graph cut in two before its RoI mask head."""

    front: onnx.ModelProto
    """Gives the graph's other outputs, and then the head's inputs."""
    head: onnx.ModelProto
    """Takes the feature maps, and then the inputs [1, SLOTS_AT_ONCE, ...] that differ from slot to slot."""
    maps: int


def _head_nodes(graph: onnx.GraphProto) -> tuple[list[bool], set[str]]:
    """Flag the nodes that follow the last TopK and lead to the masks alone. Also return all tensors after that TopK."""
    selected = set(next((node.output for node in reversed(graph.node) if node.op_type == "TopK"), ()))
    for node in graph.node:
        if selected.intersection(node.input):
            selected.update(node.output)
    needed, flags = {value.name for value in graph.output} - {_MASKS}, []
    for node in reversed(graph.node):
        flags.append(node.output[0] in selected and needed.isdisjoint(node.output))
        if not flags[-1]:
            needed.update(node.input)
    return flags[::-1], selected


def split_off_mask_head(model: onnx.ModelProto) -> Split | None:
    """Cut the RoI mask head off a graph. Return None if there is none, or if the scores depend on it."""
    graph = model.graph
    if _MASKS not in (value.name for value in graph.output):
        return None
    flags, selected = _head_nodes(graph)
    front, head = (
        [node for node, flag in zip(graph.node, flags, strict=True) if flag is side] for side in (False, True)
    )
    if not any(node.op_type == "Conv" for node in head):
        return None
    types, weights = tensor_types(model), {tensor.name: tensor for tensor in graph.initializer}
    shapes = {name: [dim.dim_value for dim in kind.shape.dim] for name, kind in types.items()}
    slots, read = shapes[_MASKS][1], {name for node in head for name in node.input}
    seam = sorted((name for node in front for name in node.output if name in read), key=selected.__contains__)
    if slots <= SLOTS_AT_ONCE or any(shapes[name][:2] != [1, slots] for name in seam if name in selected):
        return None

    def fewer(name: str) -> list[int]:
        """The slots are the outermost factor of whatever follows the selection."""
        shape = list(shapes[name])
        if name in selected:
            axis = next(axis for axis, size in enumerate(shape) if size % slots == 0)
            shape[axis] = shape[axis] // slots * SLOTS_AT_ONCE
        return shape

    for place, node in enumerate(head):
        if node.op_type in ("Reshape", "Expand"):
            name = f"{node.output[0]}.shape"
            weights[name] = helper.make_tensor(
                name, onnx.TensorProto.INT64, [len(shapes[node.output[0]])], fewer(node.output[0])
            )
            head[place] = helper.make_node(node.op_type, [node.input[0], name], node.output, name=node.name)
    whole = [helper.make_tensor_value_info(name, types[name].elem_type, shapes[name]) for name in seam]
    *inputs, masks = (
        helper.make_tensor_value_info(name, types[name].elem_type, fewer(name)) for name in (*seam, _MASKS)
    )
    others = [value for value in graph.output if value.name != _MASKS]
    smaller = rebuilt(model, head, weights.values(), inputs, [masks])
    try:
        tensor_types(smaller)
    except onnx.shape_inference.InferenceError:  # It holds a constant for each slot.
        return None
    maps = sum(name not in selected for name in seam)
    return Split(rebuilt(model, front, graph.initializer, outputs=[*others, *whole]), smaller, maps)
