import io

import cv2
import numpy as np
import pytest
from PIL import Image

from zb_perception import ZbError
from zb_perception.io import atomic
from zb_perception.io.images import decode_image, photo_size, read_photo

UPRIGHT = np.kron(
    np.arange(6, dtype=np.uint8).reshape(2, 3, 1) * np.uint8([40, 20, 10]), np.ones((16, 16, 1), np.uint8)
)
STORED = {4: UPRIGHT[::-1], 5: UPRIGHT.swapaxes(0, 1), 7: UPRIGHT[::-1, ::-1].swapaxes(0, 1)}
STORED |= {1: UPRIGHT, 2: UPRIGHT[:, ::-1], 3: np.rot90(UPRIGHT, 2), 6: np.rot90(UPRIGHT), 8: np.rot90(UPRIGHT, -1)}


@pytest.mark.parametrize("suffix", ["JPG", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_rotation_is_undone(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"花椒.{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation].copy()).save(path, exif=exif, **({} if suffix == "tif" else {"quality": 98}))
    assert photo_size(path) == (32, 48)
    assert np.abs(read_photo(path).astype(int) - UPRIGHT).mean() < 4


def test_alpha_and_16_bits_give_the_same_photo():
    bgr = UPRIGHT[..., ::-1]
    for variant in (np.dstack([bgr, np.full((32, 48), 255, np.uint8)]), bgr.astype(np.uint16) * 257):
        np.testing.assert_array_equal(decode_image(cv2.imencode(".png", variant)[1].tobytes()), UPRIGHT)
    grey = cv2.imencode(".png", UPRIGHT[..., 0].astype(np.uint16) * 257)[1].tobytes()
    np.testing.assert_array_equal(decode_image(grey), UPRIGHT[..., [0, 0, 0]])


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_photo_cut_short_is_refused(suffix):
    data = cv2.imencode(suffix, np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))[1].tobytes()
    for length in (0, 10, len(data) // 2):
        with pytest.raises(ZbError, match="damaged"):
            decode_image(data[:length])


@pytest.mark.parametrize("options", [[], [cv2.IMWRITE_JPEG_RST_INTERVAL, 2], [cv2.IMWRITE_JPEG_PROGRESSIVE, 1]])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(options):
    data = cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8), options)[1].tobytes()
    np.testing.assert_array_equal(decode_image(data[:-2]), decode_image(data))
    at_restarts = [place for place in range(700, len(data)) if data[place : place + 2] == b"\xff\xd3"]
    for length in (len(data) - 60, *at_restarts):
        with pytest.raises(ZbError, match="cut short"):
            decode_image(data[:length])


def test_a_huge_image_is_refused_by_its_header():
    file = io.BytesIO()
    Image.new("1", (9000, 9000)).save(file, "PNG")
    with pytest.raises(ZbError, match="limit"):
        decode_image(file.getvalue())


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_text("old")

    def write_half():
        with atomic.replacing(path) as scratch:
            scratch.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
