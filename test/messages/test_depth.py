import struct

import cv2
import numpy as np
import pytest

from zb_perception import ZbError
from zb_perception.bags.reader import Bag
from zb_perception.messages import cdr
from zb_perception.messages.depth import compressed_to_metres, raw_to_metres

MILLIMETRES = np.array([[0, 500, 1234], [65535, 1, 700]], np.uint16)


def raw(values, encoding, padding=0):
    rows = np.pad(values.view(np.uint8), ((0, 0), (0, padding)))
    shape = {"height": 2, "width": 3, "step": rows.shape[1], "is_bigendian": values.dtype.byteorder == ">"}
    return cdr.message("sensor_msgs/msg/Image", encoding=encoding, data=rows.ravel(), **shape)


def compressed(form, values, prefix=b""):
    return cdr.message(
        "sensor_msgs/msg/CompressedImage", format=form, data=prefix + cv2.imencode(".png", values)[1].tobytes()
    )


@pytest.mark.parametrize(("encoding", "kind"), [("16UC1", "u2"), ("mono16", "u2"), ("32FC1", "f4"), ("64FC1", "f8")])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("padding", [0, 3])
def test_raw_depth(encoding, kind, order, padding):
    values = (MILLIMETRES / (1 if kind == "u2" else 1000)).astype(order + kind)
    assert raw_to_metres(raw(values, encoding, padding)) == pytest.approx(MILLIMETRES / 1000)


def test_compressed_depth():
    for form, prefix in (
        ("16UC1; compressedDepth png", bytes(12)),
        ("16UC1; compressedDepth", bytes(12)),
        ("png", b""),
    ):
        assert compressed_to_metres(compressed(form, MILLIMETRES, prefix)) == pytest.approx(MILLIMETRES / 1000)
    inverse = np.array([[0, 10100 / 0.5 - 1009, 10100 / 2 - 1009]], np.uint16)
    message = compressed("32FC1; compressedDepth png", inverse, struct.pack("<iff", 0, 10100, -1009))
    assert compressed_to_metres(message).tolist() == [[0, 0.5, 2]]


def test_depth_that_cannot_be_read_is_named():
    with pytest.raises(ZbError, match="unknown depth encoding"):
        raw_to_metres(raw(MILLIMETRES, "rgb8"))
    with pytest.raises(ZbError, match="too few"):
        raw_to_metres(raw(MILLIMETRES, "32FC1"))
    with pytest.raises(ZbError, match="16-bit"):
        compressed_to_metres(compressed("png", MILLIMETRES.astype(np.uint8)))
    with pytest.raises(ZbError, match="RVL"):
        compressed_to_metres(compressed("16UC1; compressedDepth rvl", MILLIMETRES))


def test_a_real_cameras_depth_is_the_same_in_each_form(reference_data):
    depths = []
    for name in ("raw", "compressed", "compressedDepth"):
        for entry in Bag(reference_data / "bags" / name):
            message = cdr.typestore().deserialize_cdr(entry.serialised, entry.type_name)
            if (getattr(message, "encoding", None) or message.format).startswith("16UC1"):
                depths.append((raw_to_metres if name == "raw" else compressed_to_metres)(message))
    assert len(depths) >= 3
    assert any(np.array_equal(depths[0], other) for other in depths[1:])
