import onnx
import pytest
from helpers import ROOT

from zb_perception.errors import ZbError
from zb_perception.inference.model_file import parse_model, read_model, serialise
from zb_perception.shipped import STARTER_MODEL

STORED = ROOT / "test" / "stored"


def test_a_change_to_any_byte_is_refused():
    smallest = read_model(STORED / "model_format_1.onnx")
    data = serialise(smallest.graph, smallest.info)
    assert parse_model(data).info == smallest.info
    for index in range(len(data)):
        for flip in (0x01, 0x80):
            with pytest.raises(ZbError):
                parse_model(data[:index] + bytes([data[index] ^ flip]) + data[index + 1 :])


@pytest.mark.parametrize("path", [STARTER_MODEL, STORED / "model_format_3.onnx"], ids=["starter", "stored"])
@pytest.mark.parametrize("part", ["attribute", "shape"])
def test_the_checksum_covers_attributes_and_shapes(path, part):
    graph = onnx.load(path)
    if part == "attribute":
        next(a for node in graph.graph.node for a in node.attribute if a.name == "strides").ints[0] += 1
    else:
        next(t for t in graph.graph.initializer if len(t.dims) == 4 and t.dims[0] != t.dims[3]).dims.reverse()
    with pytest.raises(ZbError, match="checksum"):
        parse_model(graph.SerializeToString())


def test_a_shape_that_does_not_fit_its_values_is_refused_in_format_2():
    graph = onnx.load(STORED / "model_format_2.onnx")
    next(tensor for tensor in graph.graph.initializer if tensor.name.endswith(".stored")).dims[0] += 1
    with pytest.raises(ZbError, match="damaged"):
        parse_model(graph.SerializeToString())


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "model.onnx").open("wb") as file:
        file.truncate(2**31)
    with pytest.raises(ZbError, match="limit of 2 GiB"):
        read_model(path)
