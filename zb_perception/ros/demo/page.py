"""The demo's result, as one HTML file."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from zb_perception.io import atomic

_SLOW_MOTION = 3


def write_page(out: Path, pictures: dict[int, np.ndarray], summary: dict[str, Any]) -> Path:
    """`pictures` are by stamp, in nanoseconds."""
    first, *rest = map(Image.fromarray, pictures.values())
    durations_ms = [*(np.diff(list(pictures)) * _SLOW_MOTION // 10**6).tolist(), 1500]
    film = io.BytesIO()
    first.save(film, "WEBP", save_all=True, append_images=rest, duration=durations_ms, quality=85, method=0)
    template = jinja2.Template(Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True)
    page = template.render(film=base64.b64encode(film.getvalue()).decode(), summary=summary, slow_motion=_SLOW_MOTION)
    atomic.write_bytes(out / "demo.html", page.encode())
    return out / "demo.html"
