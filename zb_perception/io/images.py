"""Photos as RGB arrays, turned upright as their EXIF data says."""

import io
import struct
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import Image

from zb_perception.errors import ZbError

PHOTO_SUFFIXES = frozenset({".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"})
UNREAD_SUFFIXES = frozenset({".avif", ".heic", ".heif"})
"""Photos that must be converted first. A command lists them, so that they are not passed over in silence."""
MAX_PIXELS = 2**26
_ORIENTATION_TAG, _QUARTER_TURNS = 0x0112, (5, 6, 7, 8)
_EXIF_TAG, _TAKEN_TAG = 0x8769, 0x9003
_DAMAGE = OSError, SyntaxError, ValueError, EOFError, struct.error
# Pillow's `Transpose` for each EXIF orientation, as numbers, since Ubuntu 22.04's release lacks that enum.
_TURNS: dict[int, Any] = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}
_JPEG_END = b"\xff\xd9"
# Made-up scan data between all eight restart markers. It changes the picture only if the decoder still needs data.
_JPEG_FILLER = b"".join(b"\xa5\x5a" * 32 + bytes([0xFF, 0xD0 + number % 8]) for number in range(16))


def check_size(height: int, width: int) -> None:
    """Raise `ZbError` if an image of this size in pixels is empty or past the limit."""
    if not 0 < height * width <= MAX_PIXELS or max(height, width) >= 2**15:
        raise ZbError(f"an image of {width}x{height} is empty or past the limit (67 megapixels, 32767 a side)")


def _open(source: Path | BinaryIO) -> Image.Image:
    """Read the header alone, so that a huge image is refused before it is decoded."""
    if isinstance(source, Path) and not source.is_file():
        raise ZbError("no such file")
    try:
        header = Image.open(source, formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP"))
    except Image.DecompressionBombError as error:
        raise ZbError("the image is past the limit of 67 megapixels") from error
    except PermissionError as error:
        raise ZbError("no permission to read it") from error
    except _DAMAGE as error:
        raise ZbError("damaged, or not a JPEG, PNG, BMP, TIFF or WebP image; convert HEIC to one of those") from error
    try:
        check_size(header.height, header.width)
    except ZbError:
        header.close()
        raise
    return header


def _orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, or 1 if there is none that a viewer could read."""
    with suppress(*_DAMAGE):
        if (orientation := image.getexif().get(_ORIENTATION_TAG)) in _TURNS:
            return int(orientation)
    return 1


def photo_size(path: Path) -> tuple[int, int]:
    """Return the height and width in pixels of the upright photo, from its header."""
    try:
        with _open(path) as header:
            if header.format == "TIFF":
                header.load()
            elif _orientation(header) in _QUARTER_TURNS:
                return header.size
            return header.height, header.width
    except (ZbError, *_DAMAGE) as error:
        raise ZbError(f"{path}: {error}") from error


def photo_format(data: bytes) -> str:
    """Return the file suffix that suits an encoded image, such as `.jpg`."""
    name = str(_open(io.BytesIO(data)).format).lower()
    return ".jpg" if name in ("jpeg", "mpo") else f".{name}"


def decode_image(data: bytes, *, upright: bool = True) -> np.ndarray:
    """Decode an image to RGB uint8 [H, W, 3]. With `upright`, apply its EXIF rotation.

    This uses Pillow, since OpenCV 4 fills a truncated JPEG with grey, and rotates only some formats.
    """
    return _decode(data, upright)


def _pixels(image: Image.Image, upright: bool, scale: float) -> np.ndarray:
    if scale < 1:
        image.draft("RGB", (max(int(image.width * scale), 1), max(int(image.height * scale), 1)))
    image.load()  # This already turns a TIFF upright.
    if upright and image.format != "TIFF" and (orientation := _orientation(image)) != 1:
        image = image.transpose(_TURNS[orientation])
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _decode(source: Path | bytes, upright: bool = True, scale: float = 1) -> np.ndarray:
    """Decode an image, a JPEG at no less than `scale`. One that lacks only its end marker has every pixel."""
    with _open(source if isinstance(source, Path) else io.BytesIO(source)) as image:
        try:
            return _pixels(image, upright, scale)
        except _DAMAGE as error:
            if image.format in ("JPEG", "MPO"):
                data = source.read_bytes() if isinstance(source, Path) else bytes(source)
                with suppress(*_DAMAGE):
                    endings = (_open(io.BytesIO(data + filler + _JPEG_END)) for filler in (b"", _JPEG_FILLER))
                    ended, filled = (_pixels(ending, upright, 1) for ending in endings)
                    if np.array_equal(ended, filled):
                        return ended
            raise ZbError(f"the image is damaged or cut short: {error}") from error


def decode_16_bit(data: bytes) -> np.ndarray:
    """Decode a 16-bit grey image to uint16 [H, W]."""
    image = _open(io.BytesIO(data))
    if not image.mode.startswith("I"):
        raise ZbError(f"expected a 16-bit depth image, got {image.format} in the mode {image.mode}")
    try:
        return np.asarray(image).astype(np.uint16, copy=False)
    except _DAMAGE as error:
        raise ZbError(f"the image is damaged or cut short: {error}") from error


def read_photo(path: Path) -> np.ndarray:
    """Read a photo as upright RGB uint8 [H, W, 3]. Raise `ZbError` naming the file and its fault."""
    try:
        return _decode(path)
    except (ZbError, OSError) as error:
        raise ZbError(f"{path}: {error}") from error


class Small(NamedTuple):
    """A thumbnail of a photo, with the photo's size, EXIF orientation and time."""

    rgb: np.ndarray
    size_hw: tuple[int, int]
    """Of the whole, upright photo."""
    orientation: int
    taken: float | None
    """Seconds, on the camera's clock."""


def read_small(path: Path, side: int) -> Small:
    """Read an upright thumbnail that fits a square of `side` pixels. A JPEG is never decoded at its full size."""
    size_hw, taken = photo_size(path), None
    try:
        with _open(path) as image:
            orientation = _orientation(image)
            with suppress(*_DAMAGE, KeyError, TypeError):
                when = datetime.strptime(image.getexif().get_ifd(_EXIF_TAG)[_TAKEN_TAG], "%Y:%m:%d %H:%M:%S")
                taken = when.replace(tzinfo=timezone.utc).timestamp()
        scale = min(side / max(size_hw), 1)
        size_wh = [max(round(length * scale), 1) for length in size_hw[::-1]]
        rgb = cv2.resize(_decode(path, scale=scale), size_wh, interpolation=cv2.INTER_AREA)
    except (ZbError, OSError) as error:
        raise ZbError(f"{path}: {error}") from error
    return Small(rgb, size_hw, orientation, taken)


def write_photo(path: Path, rgb: np.ndarray) -> None:
    """Write an RGB image in the format of the path's suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes())
