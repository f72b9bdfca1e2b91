"""Putting labels on the pixels of the upright photo, whatever picture their tool believed it was showing."""

import numpy as np
from pycocotools import mask as rle

from zb_perception.errors import ZbError
from zb_perception.inference.letterbox import shrink
from zb_perception.io.coco import Rle
from zb_training.labelling.annotations import AnnotatedImage, ImportLog, Shape

# For the EXIF orientations that swap width and height: after the transpose, whether x and y are then mirrored.
_MIRRORS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}
_SLACK = 0.02


def _fits(annotated: AnnotatedImage, size_hw: tuple[int, int]) -> bool:
    points = [part for shape in annotated.shapes for part in (*shape.polygons, shape.corners) if part is not None]
    sizes = {tuple(mask["size"]) for shape in annotated.shapes for mask in shape.masks}
    return sizes <= {size_hw} and all((part <= np.multiply(size_hw[::-1], 1 + _SLACK)).all() for part in points)


def _move(shape: Shape, old_hw: tuple[int, int], new_hw: tuple[int, int], mirrors: tuple[bool, bool] | None) -> None:
    def points(values: np.ndarray) -> np.ndarray:
        shares = values / old_hw[::-1]
        return (shares if mirrors is None else np.where(mirrors, 1 - shares[:, ::-1], shares[:, ::-1])) * new_hw[::-1]

    def mask(encoded: Rle) -> Rle:
        if tuple(encoded["size"]) != old_hw:
            return encoded
        pixels = rle.decode(encoded) * np.uint8(255)
        if mirrors is not None:
            pixels = pixels.T[:: -1 if mirrors[1] else 1, :: -1 if mirrors[0] else 1]
        return rle.encode(np.asfortranarray(shrink(np.ascontiguousarray(pixels), new_hw) > 127, np.uint8))

    shape.polygons, shape.masks = list(map(points, shape.polygons)), list(map(mask, shape.masks))
    shape.corners = None if shape.corners is None else points(shape.corners)


def align(annotated: AnnotatedImage, upright_hw: tuple[int, int], orientation: int, log: ImportLog) -> None:
    """Scale or rotate an image's labels onto the pixels of its upright photo, in place.

    Raise `ZbError` if the sizes differ in a way that leaves the labels' place in doubt.
    """
    stated, mirrors = annotated.size_hw, None
    if stated == upright_hw:
        return
    sizes = f"the photo is {upright_hw[1]}x{upright_hw[0]}, but its labels are for {stated[1]}x{stated[0]}"
    if stated == upright_hw[::-1]:
        if annotated.shapes and not _fits(annotated, stated) and _fits(annotated, upright_hw):
            log.note(
                annotated.photo, "width and height were swapped in the label file; the shapes fit the photo as it is"
            )
            annotated.size_hw = upright_hw
            return
        if annotated.shapes and (mirrors := _MIRRORS.get(orientation)) is None:
            raise ZbError(f"{sizes}: width and height are swapped, and no EXIF rotation says which way it was turned")
        log.note(annotated.photo, "labelled without its EXIF rotation; the labels were turned with it")
    elif abs(stated[0] / stated[1] * upright_hw[1] / upright_hw[0] - 1) < 0.01:
        log.note(annotated.photo, "labelled at another size; the labels were scaled to it")
    else:
        raise ZbError(sizes)
    for shape in annotated.shapes:
        _move(shape, stated, upright_hw, mirrors)
    annotated.size_hw = upright_hw
