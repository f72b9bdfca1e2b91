"""Small drawn data sets: discs, and 3 px lines that cross or run side by side."""

import json

import cv2
import numpy as np

from zb_perception import Instances
from zb_perception.instances import MaskCrop
from zb_perception.io import coco
from zb_perception.io.images import write_photo

CLASSES = ("cluster", "upright")
SIZE = (128, 192)


def line(centre, degrees, length, size=SIZE, width=3):
    y, x = np.mgrid[: size[0], : size[1]] + 0.5
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = (x - centre[0]) * cos + (y - centre[1]) * sin, (y - centre[1]) * cos - (x - centre[0]) * sin
    return (np.abs(along) < length / 2) & (np.abs(across) < width / 2)


def disc(centre, radius, size=SIZE):
    y, x = np.mgrid[: size[0], : size[1]] + 0.5
    return np.hypot(x - centre[0], y - centre[1]) < radius


def crossing(rng, size=SIZE):
    """Both diagonals of one box."""
    centre, degrees, length = _pose(rng, size)
    return [line(centre, degrees, length, size), line(centre, -degrees, length, size)]


def parallel(rng, size=SIZE):
    """Two diagonals 10 to 16 px apart, whose boxes overlap by more than box NMS allows."""
    centre, degrees, length = _pose(rng, size)
    shift = rng.uniform(5, 8) * np.array([-np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    return [line(centre + shift, degrees, length, size), line(centre - shift, degrees, length, size)]


def _pose(rng, size):
    centre = np.array(size[::-1]) * (rng.uniform(0.3, 0.7), rng.uniform(0.45, 0.55))
    return centre, rng.choice([-1, 1]) * rng.uniform(30, 60), size[0] * rng.uniform(0.8, 1.0)


def paint(rng, lines, discs=(), size=SIZE):
    """All lines share one colour, so only their geometry tells them apart."""
    image = np.full((*size, 3), rng.uniform(150, 230, 3)) + rng.normal(0, 6, (*size, 3))
    bark = rng.uniform(20, 80, 3)
    for mask in lines:
        image[mask] = bark
    for mask in discs:
        image[mask] = (rng.uniform(170, 220), 30, 50)
    return cv2.GaussianBlur(image, (0, 0), 0.5).clip(0, 255).astype(np.uint8)


def scene(rng, size=SIZE):
    """An image, its masks and their class names."""
    lines = (crossing, parallel)[rng.integers(2)](rng, size)
    if rng.random() < 0.4:
        lines.append(line(rng.uniform(0.2, 0.8, 2) * size[::-1], rng.uniform(0, 180), size[0] * 0.5, size))
    discs = [disc(rng.uniform(0.1, 0.9, 2) * size[::-1], rng.uniform(7, 16), size)]
    lines = [mask & ~discs[0] for mask in lines]
    return paint(rng, lines, discs, size), lines + discs, ["upright"] * len(lines) + ["cluster"]


def write_set(folder, count, seed, size=SIZE):
    """Write a COCO set of drawn scenes and return its JSON file."""
    rng, images, annotations = np.random.default_rng(seed), [], []
    for number in range(1, count + 1):
        image, masks, names = scene(rng, size)
        write_photo(folder / "images" / f"{number}.png", image)
        images.append({"id": number, "file_name": f"images/{number}.png", "height": size[0], "width": size[1]})
        crops = tuple(map(MaskCrop.tight, masks))
        boxes = np.array([crop.xyxy for crop in crops], np.float32)
        annotations += coco.annotations(
            Instances(boxes, np.ones(len(crops)), tuple(names), crops, size), number, CLASSES
        )
    annotations = [record | {"id": number} for number, record in enumerate(annotations, 1)]
    path = folder / "annotations.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": coco.categories(CLASSES)}))
    return path


def iou(a, b):
    return (a & b).sum() / max((a | b).sum(), 1)
