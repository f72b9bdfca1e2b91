"""Masks as polygons with few enough vertices to edit by hand."""

import cv2
import numpy as np

from zb_perception.instances import MaskCrop

EDITABLE_VERTICES = 20
_FINEST_PX, _COARSEST, _MIN_PART, _MIN_HOLE = 0.8, 0.15, 0.01, 0.05


def _simplified(contour: np.ndarray, thickness: float, vertices: float) -> np.ndarray:
    """Simplify an outline [N, 1, 2] to `vertices`, or as far as a share of its `thickness` allows."""
    tolerance = max(0.05 * thickness, _FINEST_PX)
    points, limit = cv2.approxPolyDP(contour, tolerance, True), max(2 * _COARSEST * thickness, 2 * _FINEST_PX)
    while len(points) > vertices and (tolerance := 1.15 * tolerance) <= limit:
        points = cv2.approxPolyDP(contour, tolerance, True)
    return (points if len(points) >= 3 else contour)[:, 0]


def _with_hole(outer: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Join a hole to its outline by a slit of no width, since a polygon has no other way to hold one."""
    gaps = np.linalg.norm(outer[:, None] - hole, axis=2)
    start, entry = np.unravel_index(gaps.argmin(), gaps.shape)
    return np.vstack([outer[: start + 1], hole[entry:], hole[: entry + 1], outer[start:]])


def polygons_of(crop: MaskCrop, vertices: float = EDITABLE_VERTICES) -> list[np.ndarray]:
    """Trace each part of a mask along its pixels' edges, so that a twig keeps its width. Pinholes are filled."""
    if not crop.pixels.any():
        return []
    fine = cv2.resize(crop.pixels.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(fine, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    areas, parents, polygons = np.array([cv2.contourArea(contour) for contour in contours]), hierarchy[0, :, 3], []
    for number in np.flatnonzero((parents < 0) & (areas >= _MIN_PART * areas.max())):
        holes = np.flatnonzero((parents == number) & (areas >= _MIN_HOLE * areas[number]))
        thickness = (areas[number] - areas[holes].sum()) / max(cv2.arcLength(contours[number], True), 1)
        corners = (((contours[own] + 1) // 2 + (crop.x, crop.y)).astype(np.float32) for own in (number, *holes))
        outer, *inner = (_simplified(contour, thickness, vertices) for contour in corners)
        for hole in inner:
            outer = _with_hole(outer, hole)
        polygons.append(outer)
    return polygons
