"""sensor_msgs depth images to float32 metres, by their fields alone. No reading is 0, NaN or infinite."""

from typing import Any

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.io.images import decode_16_bit
from zb_perception.messages.images import pixel_rows

_TYPES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4", "64fc1": "f8"}
_MILLIMETRE = np.float32(0.001)
# compressed_depth_image_transport puts a 32-bit format and two floats before the PNG.
_PREFIX_BYTES = 12


def raw_to_metres(message: Any) -> np.ndarray:
    """Convert a sensor_msgs/Image of depth to float32 metres [H, W]."""
    if (kind := _TYPES.get(message.encoding.lower())) is None:
        raise ZbError(f"unknown depth encoding {message.encoding[:40]!r}; known are 16UC1, mono16, 32FC1 and 64FC1")
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    values = np.ascontiguousarray(pixel_rows(message, message.height, dtype.itemsize)).view(dtype)
    return values * _MILLIMETRE if kind == "u2" else values.astype(np.float32, copy=False)


def compressed_to_metres(message: Any) -> np.ndarray:
    """Convert a compressedDepth message, or a plain 16-bit PNG of millimetres, to float32 metres [H, W]."""
    form, data = message.format.lower(), bytes(message.data)
    if "compresseddepth" not in form:
        return decode_16_bit(data) * _MILLIMETRE
    if "rvl" in form:
        raise ZbError("compressedDepth as RVL is not read; set the publisher's format to png")
    values = decode_16_bit(data[_PREFIX_BYTES:])
    if not form.startswith("32fc1"):
        return values * _MILLIMETRE
    gain, offset = np.frombuffer(data, "<f4", 2, offset=4)
    return np.divide(gain, values - offset, out=np.zeros(values.shape, np.float32), where=values > 0)
