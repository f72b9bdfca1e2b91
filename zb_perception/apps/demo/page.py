"""The demo's result, as one HTML file."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zb_perception.viz import pages

_SLOW_MOTION = 3


def write_page(out: Path, pictures: dict[int, np.ndarray], summary: dict[str, Any]) -> Path:
    """Write `out`/demo.html, with `pictures` (by stamp, in nanoseconds) as a film. Return its path."""
    first, *rest = map(Image.fromarray, pictures.values())
    durations_ms = [*(np.diff(list(pictures)) * _SLOW_MOTION // 10**6).tolist(), 1500]
    film = io.BytesIO()
    first.save(film, "WEBP", save_all=True, append_images=rest, duration=durations_ms, quality=85, method=0)
    text = base64.b64encode(film.getvalue()).decode()
    pages.write_page(out / "demo.html", "demo.html", film=text, summary=summary, slow_motion=_SLOW_MOTION)
    return out / "demo.html"
