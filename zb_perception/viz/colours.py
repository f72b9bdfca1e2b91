"""Each class's colour, and the legend that explains them."""

import colorsys
import zlib
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from zb_perception.classes import CLASSES

Colour = tuple[int, int, int]
IGNORED: Colour = (160, 160, 160)
# In the order of CLASSES. None is green, which is the colour of leaves and of an offered target.
_OWN: tuple[Colour, ...] = (255, 60, 220), (40, 120, 255), (255, 225, 0), (0, 235, 235), (255, 100, 0)
_GOLDEN_RATIO = 0.618034


def class_colour(name: str, classes: Sequence[str] = ()) -> Colour:
    """Return a class's RGB colour. Ours are fixed. Others go by their place in `classes`, or by their name."""
    if name in CLASSES:
        return _OWN[CLASSES.index(name)]
    index = classes.index(name) if name in classes else zlib.crc32(name.encode(errors="replace"))
    red, green, blue = (round(255 * value) for value in colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.7, 1))
    return red, green, blue


def draw_legend(picture: np.ndarray, colours: Mapping[str, Colour], scale: float = 1) -> None:
    """Draw a swatch and a name for each of `colours` along the lower edge of `picture`, in as many rows as it takes."""
    font, side = (cv2.FONT_HERSHEY_SIMPLEX, 0.6 * scale), round(26 * scale)
    thickness, x, bottom, gap = max(round(scale), 1), 0, picture.shape[0], side // 5
    for name, colour in colours.items():
        text = name.encode(errors="replace").decode()
        width = side + cv2.getTextSize(text, *font, thickness)[0][0] + 2 * gap
        if x and x + width > picture.shape[1]:
            x, bottom = 0, bottom - side
        cv2.rectangle(picture, (x, bottom - side), (x + width, bottom), (24, 24, 24), cv2.FILLED)
        cv2.rectangle(picture, (x + gap, bottom - side + gap), (x + side - gap, bottom - gap), colour, cv2.FILLED)
        cv2.putText(picture, text, (x + side, bottom - side // 4), *font, (255, 255, 255), thickness, cv2.LINE_AA)
        x += width
