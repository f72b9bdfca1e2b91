"""Instances drawn on their image, for people."""

import colorsys

import cv2
import numpy as np

from zb_perception.instances import Instances

_GOLDEN_RATIO = 0.618034


def draw_overlay(rgb: np.ndarray, instances: Instances) -> np.ndarray:
    """A copy of `rgb` with a colour for each instance, so that two merged neighbours would show."""
    picture, scale = rgb.copy(), max(max(rgb.shape[:2]) / 1280, 0.6)
    thickness = max(round(scale), 1)
    colours = [[255 * c for c in colorsys.hsv_to_rgb(i * _GOLDEN_RATIO % 1, 0.85, 1)] for i in range(len(instances))]
    for crop, colour in reversed(list(zip(instances.crops, colours, strict=True))):
        window = picture[crop.window]
        window[crop.pixels] = window[crop.pixels] // 2 + np.array(colour, np.uint8) // 2
    for box, score, name, colour in zip(instances.boxes, instances.scores, instances.class_names, colours, strict=True):
        x0, y0, x1, y1 = box.round().astype(int).tolist()
        cv2.rectangle(picture, (x0, y0), (x1 - 1, y1 - 1), colour, thickness)
        text, font = f"{name} {score:.2f}", (cv2.FONT_HERSHEY_SIMPLEX, 0.5 * scale)
        (width, height), below = cv2.getTextSize(text, *font, thickness)
        top = max(y0 - height - below, 0)
        cv2.rectangle(picture, (x0, top), (x0 + width, top + height + below), colour, cv2.FILLED)
        cv2.putText(picture, text, (x0, top + height), *font, (0, 0, 0), thickness, cv2.LINE_AA)
    return picture
