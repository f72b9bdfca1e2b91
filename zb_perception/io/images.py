"""Photos as RGB arrays, turned upright as their EXIF data says."""

import io
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image

from zb_perception.errors import ZbError

PHOTO_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 2**26
_ORIENTATION_TAG, _QUARTER_TURNS = 0x0112, (5, 6, 7, 8)


def check_size(height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS or max(height, width) >= 2**15:
        raise ZbError(f"an image of {width}x{height} is empty or past the limit (67 megapixels, 32767 a side)")


def _open(source: Path | BinaryIO) -> Image.Image:
    """Read the header alone, so that a huge image is refused before it is decoded."""
    try:
        header = Image.open(source, formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP"))
    except Image.DecompressionBombError as error:
        raise ZbError("the image is past the limit of 67 megapixels") from error
    except (OSError, ValueError) as error:
        raise ZbError("damaged, or not a JPEG, PNG, BMP, TIFF or WebP image") from error
    check_size(header.height, header.width)
    return header


def photo_size(path: Path) -> tuple[int, int]:
    """Height and width of the upright photo."""
    try:
        with _open(path) as header:
            turned = header.format != "TIFF" and header.getexif().get(_ORIENTATION_TAG) in _QUARTER_TURNS
            return header.size if turned else header.size[::-1]
    except (ZbError, OSError) as error:
        raise ZbError(f"{path}: {error}") from error


def decode_image(data: bytes, *, upright: bool = True) -> np.ndarray:
    _open(io.BytesIO(data)).close()
    flags = cv2.IMREAD_COLOR | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION)
    bgr = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if bgr is None:
        raise ZbError("the image is damaged or cut short")
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def read_photo(path: Path) -> np.ndarray:
    try:
        return decode_image(path.read_bytes())
    except (ZbError, OSError) as error:
        raise ZbError(f"{path}: {error}") from error


def write_photo(path: Path, rgb: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes())
