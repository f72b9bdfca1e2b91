"""sensor_msgs depth images to float32 metres, by their fields alone. No reading is 0, NaN or infinite."""

from typing import Any

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.io.images import decode_16_bit
from zb_perception.messages.images import pixel_rows

_TYPES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
_MILLIMETRE = np.float32(0.001)
# compressed_depth_image_transport puts a 32-bit format and two floats before the PNG.
_PREFIX_BYTES = 12
# No depth camera measures nearer than this. Fewer near readings than this share of the image are speckle.
_NEAREST_READING_M, _MIN_NEAR_SHARE = 0.05, 1e-4
# A scene that is nearer than this is plausible, however short max_range is.
_PLAUSIBLE_RANGE_M = 2.2


def raw_to_metres(message: Any) -> np.ndarray:
    """Convert a sensor_msgs/Image of depth to float32 metres [H, W]."""
    if (kind := _TYPES.get(message.encoding.lower())) is None:
        raise ZbError(f"unknown depth encoding {message.encoding[:40]!r}; known are 16UC1, mono16 and 32FC1")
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


def check_depth_units(depth_m: np.ndarray, max_range: float) -> None:
    """Raise `ZbError` if most readings are nearer than a camera can measure, or all are far beyond `max_range`."""
    sample = depth_m[::5, ::5]
    readings = sample[(sample > 0) & (sample < np.inf)]
    too_near = np.count_nonzero(readings < _NEAREST_READING_M) > len(readings) / 2
    too_far = np.count_nonzero(readings < max(2 * max_range, _PLAUSIBLE_RANGE_M)) < _MIN_NEAR_SHARE * len(readings)
    if too_near or too_far:
        raise ZbError(
            f"depth reads {readings.min():.3g} to {readings.max():.3g} m. Unless the scene is that "
            f"{'far' if too_far else 'near'}, its units are likely wrong: 16UC1 must be millimetres, and 32FC1 metres"
        )
