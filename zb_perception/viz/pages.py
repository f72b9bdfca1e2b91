"""Self-contained HTML pages: no script, no outside file, and users' names stay text."""

import base64
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from zb_perception.io import atomic


def picture_uri(rgb: np.ndarray) -> str:
    """Encode an RGB image as a JPEG data URI."""
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 82])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    """Render one of `templates/` to `path`, atomically. All values are escaped."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    atomic.write_bytes(path, pages.get_template(template).render(**values).encode(errors="replace"))
