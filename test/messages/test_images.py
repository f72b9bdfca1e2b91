import contextlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zb_perception import ZbError
from zb_perception.messages.images import compressed_to_rgb, raw_to_rgb

R, G, B = 200, 90, 30
Y, U, V = 116, 85, 181
TILES = {
    "rgb8": [[R, G, B]],
    "bgr8": [[B, G, R]],
    "rgba8": [[R, G, B, 255]],
    "bgra8": [[B, G, R, 255]],
    "yuv422": [[U, Y, V, Y]],
    "yuv422_yuy2": [[Y, U, Y, V]],
    "bayer_rggb8": [[R, G], [G, B]],
    "bayer_bggr8": [[B, G], [G, R]],
    "bayer_gbrg8": [[G, B], [R, G]],
    "bayer_grbg8": [[G, R], [B, G]],
}


def message(encoding, rows, width=8, height=6, **fields):
    padded = np.pad(np.uint8(rows), ((0, 0), (0, 5)), constant_values=255)
    values = {"width": width, "height": height, "step": padded.shape[1], "data": padded.tobytes(), "is_bigendian": 0}
    return SimpleNamespace(encoding=encoding, **values | fields)


@pytest.mark.parametrize("encoding", [*TILES, "nv12"])
def test_every_colour_encoding_gives_the_same_colour_with_padded_rows(encoding):
    if encoding == "nv12":
        rows = [[Y] * 8] * 6 + [[U, V] * 4] * 3
    else:
        rows = np.tile(TILES[encoding], (6 // len(TILES[encoding]), 4 if encoding[:3] in ("yuv", "bay") else 8))
    rgb = raw_to_rgb(message(encoding, rows))
    assert rgb.shape == (6, 8, 3)
    assert np.abs(rgb - np.array([R, G, B])).max() <= 2


@pytest.mark.parametrize(("pair", "big_endian"), [([7, 200], 0), ([200, 7], 1)])
def test_mono16_keeps_its_high_byte(pair, big_endian):
    assert (raw_to_rgb(message("mono16", [pair * 8] * 6, is_bigendian=big_endian)) == 200).all()


@given(
    st.sampled_from([*TILES, "nv12", "mono8", "mono16", "32FC1"]),
    *[st.integers(0, 9)] * 2,
    st.integers(0, 40),
    st.binary(max_size=400),
)
def test_any_message_is_an_image_of_its_stated_size_or_refused(encoding, width, height, step, data):
    with contextlib.suppress(ZbError):
        assert raw_to_rgb(message(encoding, [[0]], width, height, step=step, data=data)).shape == (height, width, 3)


@pytest.mark.parametrize("label", ["png", "rgb8; png compressed bgr8", "bgr8; png compressed bgr8", ""])
def test_compressed_images(label):
    data = cv2.imencode(".png", np.full((6, 8, 3), (B, G, R), np.uint8))[1]
    assert (compressed_to_rgb(SimpleNamespace(format=label, data=data)) == (R, G, B)).all()
