"""Converting between sensor_msgs images and RGB arrays, for live messages and bags alike."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from zb_perception.errors import ZbError
from zb_perception.io.images import check_size, decode_image
from zb_perception.messages import cdr


class _Encoding(NamedTuple):
    bytes_a_pixel: int
    to_rgb: int | None
    planar_chroma: bool = False


# OpenCV names a Bayer pattern by its second row and column, ROS by its first.
_ENCODINGS = {
    "rgb8": _Encoding(3, None),
    "bgr8": _Encoding(3, cv2.COLOR_BGR2RGB),
    "rgba8": _Encoding(4, cv2.COLOR_RGBA2RGB),
    "bgra8": _Encoding(4, cv2.COLOR_BGRA2RGB),
    "mono8": _Encoding(1, cv2.COLOR_GRAY2RGB),
    "8uc1": _Encoding(1, cv2.COLOR_GRAY2RGB),
    "mono16": _Encoding(2, cv2.COLOR_GRAY2RGB),
    "uyvy": _Encoding(2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422": _Encoding(2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": _Encoding(2, cv2.COLOR_YUV2RGB_YUY2),
    "yuv422_yuy2": _Encoding(2, cv2.COLOR_YUV2RGB_YUY2),
    "nv12": _Encoding(1, cv2.COLOR_YUV2RGB_NV12, planar_chroma=True),
    "nv21": _Encoding(1, cv2.COLOR_YUV2RGB_NV21, planar_chroma=True),
    "bayer_rggb8": _Encoding(1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": _Encoding(1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": _Encoding(1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": _Encoding(1, cv2.COLOR_BayerGB2RGB),
}


def _convert(pixels: np.ndarray, name: str) -> np.ndarray:
    code = _ENCODINGS[name].to_rgb
    try:
        return pixels if code is None else cv2.cvtColor(pixels, code)
    except cv2.error as error:
        raise ZbError(f"the encoding {name} does not allow this image size") from error


def pixel_rows(message: Any, rows: int, bytes_a_pixel: int) -> np.ndarray:
    """Return the bytes of a sensor_msgs/Image as [rows, width * bytes_a_pixel], without the padding of its rows."""
    check_size(message.height, message.width)
    data = np.frombuffer(message.data, np.uint8)
    if message.step < message.width * bytes_a_pixel or len(data) < rows * message.step:
        shape = f"{message.width}x{message.height} {message.encoding}"
        raise ZbError(f"{len(data)} bytes with step {message.step} are too few for an image of {shape}")
    return data[: rows * message.step].reshape(rows, message.step)[:, : message.width * bytes_a_pixel]


def raw_to_rgb(message: Any) -> np.ndarray:
    """Convert a sensor_msgs/Image to RGB uint8 [H, W, 3]. For rgb8 the result is a view of the message."""
    name = message.encoding.lower()
    if name in ("8uc3", "8uc4"):
        raise ZbError(f"{message.encoding} does not say which channel is red; publish the image as rgb8 or bgr8")
    if name not in _ENCODINGS:
        raise ZbError(f"unknown colour encoding {message.encoding[:40]!r}; known are {', '.join(_ENCODINGS)}")
    encoding = _ENCODINGS[name]
    rows = message.height * 3 // 2 if encoding.planar_chroma else message.height
    pixels = pixel_rows(message, rows, encoding.bytes_a_pixel).reshape(rows, message.width, encoding.bytes_a_pixel)
    return _convert(pixels[..., 0 if message.is_bigendian else 1] if name == "mono16" else pixels, name)


def compressed_to_rgb(message: Any) -> np.ndarray:
    """Decode a sensor_msgs/CompressedImage to RGB uint8 [H, W, 3].

    EXIF rotation is ignored, since the camera's calibration belongs to the stored pixel grid.
    """
    if "compresseddepth" in message.format.lower():
        raise ZbError("this is a depth image, not a colour one")
    rgb = decode_image(bytes(message.data), upright=False)
    original = message.format.partition(";")[0].strip().lower()
    if original.startswith("bayer") and original in _ENCODINGS and "bgr" not in message.format.partition(";")[2]:
        return _convert(rgb[..., 0], original)
    return rgb


def image_message(header: Any, pixels: np.ndarray, encoding: str) -> Any:
    """Build a sensor_msgs/Image of `pixels`, which must already be in `encoding`."""
    shape = {"height": pixels.shape[0], "width": pixels.shape[1], "step": pixels[0].nbytes}
    data = pixels.ravel().view(np.uint8)
    return cdr.message("sensor_msgs/msg/Image", header=header, encoding=encoding, data=data, **shape)
