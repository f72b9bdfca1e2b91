"""Instances and targets drawn on their image, for people."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_perception.instances import Instances
from zb_perception.targets.target import CutPoint, Target
from zb_perception.viz.colours import class_colour, draw_legend

_WHITE, _GREEN = (255, 255, 255), (40, 255, 60)


def _scale(picture: np.ndarray) -> float:
    return float(max(max(picture.shape[:2]) / 1280, 0.6))


def draw_overlay(rgb: np.ndarray, instances: Instances, classes: Sequence[str] = ()) -> np.ndarray:
    """Return a copy of `rgb` with up to 255 instances in their classes' colours, and a legend.

    Each has its score and a light outline, so that two merged neighbours would show.
    """
    picture, scale = rgb.copy(), _scale(rgb)
    thickness, font = max(round(scale), 1), (cv2.FONT_HERSHEY_SIMPLEX, 0.5 * scale)
    legend = {name: class_colour(name, classes) for name in sorted(set(instances.class_names))}
    colours = [legend[name] for name in instances.class_names]
    labels, palette = instances.label_image(), np.zeros((256, 1, 3), np.uint8)
    palette[1 : len(colours) + 1, 0] = np.reshape(colours, (-1, 3))
    tints = cv2.applyColorMap(labels, palette)
    cv2.copyTo(cv2.addWeighted(picture, 0.4, tints, 0.6, 0, dst=tints), labels, picture)
    for crop, colour in zip(instances.crops, colours, strict=True):
        if crop.pixels.size:
            pixels = np.ascontiguousarray(crop.pixels).view(np.uint8)
            contours = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(crop.x, crop.y))[0]
            cv2.polylines(picture, contours, True, [(255 + 2 * value) // 3 for value in colour], thickness)
    for crop, score, colour in zip(instances.crops, instances.scores, colours, strict=True):
        if crop.pixels.size:
            (width, height), below = cv2.getTextSize(text := f"{score:.2f}", *font, thickness)
            x, top = crop.x + int(crop.pixels[0].argmax()), max(crop.y - height - below, 0)
            cv2.rectangle(picture, (x, top), (x + width, top + height + below), colour, cv2.FILLED)
            cv2.putText(picture, text, (x, top + height), *font, (0, 0, 0), thickness, cv2.LINE_AA)
    draw_legend(picture, legend, scale)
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
