"""Instances and targets drawn on their image, for people."""

import colorsys
from collections.abc import Iterable

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_perception.instances import Instances
from zb_perception.targets.target import CutPoint, Target

_GOLDEN_RATIO = 0.618034
_WHITE, _GREEN = (255, 255, 255), (40, 255, 60)


def _scale(picture: np.ndarray) -> float:
    return float(max(max(picture.shape[:2]) / 1280, 0.6))


def distinct_colour(index: int) -> list[int]:
    """Return an RGB colour that differs clearly from those of nearby indices."""
    return [round(255 * value) for value in colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.85, 1)]


def draw_overlay(rgb: np.ndarray, instances: Instances) -> np.ndarray:
    """Return a copy of `rgb` with up to 255 instances drawn on it.

    Each has a colour of its own, so that two merged neighbours would show.
    """
    picture, scale = rgb.copy(), _scale(rgb)
    thickness = max(round(scale), 1)
    colours = [distinct_colour(index) for index in range(len(instances))]
    labels, palette = instances.label_image(), np.zeros((256, 1, 3), np.uint8)
    palette[1 : len(colours) + 1, 0] = np.reshape(colours, (-1, 3))
    tints = cv2.applyColorMap(labels, palette)
    cv2.copyTo(cv2.addWeighted(picture, 0.5, tints, 0.5, 0, dst=tints), labels, picture)
    for box, score, name, colour in zip(instances.boxes, instances.scores, instances.class_names, colours, strict=True):
        x0, y0, x1, y1 = box.round().astype(int).tolist()
        cv2.rectangle(picture, (x0, y0), (x1 - 1, y1 - 1), colour, thickness)
        text, font = f"{name} {score:.2f}", (cv2.FONT_HERSHEY_SIMPLEX, 0.5 * scale)
        (width, height), below = cv2.getTextSize(text, *font, thickness)
        top = max(y0 - height - below, 0)
        cv2.rectangle(picture, (x0, top), (x0 + width, top + height + below), colour, cv2.FILLED)
        cv2.putText(picture, text, (x0, top + height), *font, (0, 0, 0), thickness, cv2.LINE_AA)
    return picture


def _stroke(picture: np.ndarray, ends: np.ndarray, colour: tuple[int, int, int]) -> None:
    start, end = ends.round().astype(int).tolist()
    thickness = max(round(2 * _scale(picture)), 1)
    cv2.line(picture, start, end, (0, 0, 0), thickness + 2, cv2.LINE_AA)
    cv2.line(picture, start, end, colour, thickness, cv2.LINE_AA)


def draw_cuts(picture: np.ndarray, cuts: Iterable[CutPoint], colour: tuple[int, int, int] = _WHITE) -> None:
    """Draw each cut on `picture` as a stroke across the branch, with a tail on the side that falls."""
    for cut in cuts:
        along = np.array([np.cos(cut.angle), np.sin(cut.angle)]) * (cut.width / 2 + 12 * _scale(picture))
        _stroke(picture, cut.pixel + np.array([[0], [0.7]]) * along, colour)
        _stroke(picture, cut.pixel + np.array([[-1], [1]]) * along[::-1] * (-1, 1), colour)


def draw_targets(picture: np.ndarray, targets: Iterable[Target], camera: Camera) -> None:
    """Draw targets, given in the optical frame, on `picture`: green if offered, or white with the reason."""
    scale = _scale(picture)
    for target in targets:
        if not target.located or target.refusal == "stale" or not camera.sees(pixel := camera.project(target.position)):
            continue
        colour = _WHITE if target.refusal else _GREEN
        if target.is_cut:
            draw_cuts(picture, [CutPoint.of(-1, target.cylinder, camera)], colour)
        else:
            for arm in 8 * scale * np.eye(2):
                _stroke(picture, np.array([pixel - arm, pixel + arm]), colour)
        if target.stalk is not None:
            draw_cuts(
                picture,
                [CutPoint.of(-1, target.replace(position=target.stalk, size=np.zeros(3)).cylinder, camera)],
                colour,
            )
        text = target.refusal or f"{'cut' if target.is_cut else 'pick'} {target.id}"
        corner, font = (pixel + 18 * scale).astype(int).tolist(), (cv2.FONT_HERSHEY_SIMPLEX, 0.5 * scale)
        (width, height), below = cv2.getTextSize(text, *font, 1)
        cv2.rectangle(
            picture, (corner[0], corner[1] - height), (corner[0] + width, corner[1] + below), (0, 0, 0), cv2.FILLED
        )
        cv2.putText(picture, text, corner, *font, colour, max(round(scale), 1), cv2.LINE_AA)
