"""Putting labels on the pixels of the upright photo, whatever picture their tool believed it was showing."""

import numpy as np
from pycocotools import mask as rle

from zb_perception.errors import ZbError
from zb_perception.inference.letterbox import shrink
from zb_perception.io.coco import Rle
from zb_training.labelling.annotations import AnnotatedImage, ImportLog, Shape

# For each EXIF orientation: whether x and y are mirrored. From 5 on, they have changed places first.
_MIRRORS = {2: (True, False), 3: (True, True), 4: (False, True), 6: (True, False), 7: (True, True), 8: (False, True)}
_TRANSPOSED = 5
_SLACK = 0.02


def _fits(annotated: AnnotatedImage, size_hw: tuple[int, int]) -> bool:
    points = [part for shape in annotated.shapes for part in (*shape.polygons, shape.corners) if part is not None]
    sizes = {tuple(mask["size"]) for shape in annotated.shapes for mask in shape.masks}
    return sizes <= {size_hw} and all((part <= np.multiply(size_hw[::-1], 1 + _SLACK)).all() for part in points)


def _move(shape: Shape, old_hw: tuple[int, int], new_hw: tuple[int, int], orientation: int) -> None:
    mirrors, step = _MIRRORS.get(orientation, (False, False)), -1 if orientation >= _TRANSPOSED else 1

    def points(values: np.ndarray) -> np.ndarray:
        shares = (values / old_hw[::-1])[:, ::step]
        return np.where(mirrors, 1 - shares, shares) * new_hw[::-1]

    def mask(encoded: Rle) -> Rle:
        if tuple(encoded["size"]) != old_hw:
            return encoded
        pixels = rle.decode(encoded) * np.uint8(255)
        pixels = pixels.transpose((0, 1)[::step])[:: -1 if mirrors[1] else 1, :: -1 if mirrors[0] else 1]
        return rle.encode(np.asfortranarray(shrink(np.ascontiguousarray(pixels), new_hw) > 127, np.uint8))

    shape.polygons, shape.masks = list(map(points, shape.polygons)), list(map(mask, shape.masks))
    shape.corners = None if shape.corners is None else points(shape.corners)


def _is_unturned(annotated: AnnotatedImage, upright_hw: tuple[int, int]) -> bool:
    """Return whether labels are for the photo with its width and height swapped."""
    stated = annotated.size_hw
    return stated != upright_hw == stated[::-1] and (_fits(annotated, stated) or not _fits(annotated, upright_hw))


def ignores_exif(annotated: AnnotatedImage, upright_hw: tuple[int, int], orientation: int) -> bool | None:
    """Return whether an image's tool showed it without its EXIF rotation, or None if its sizes cannot tell."""
    if orientation < _TRANSPOSED or upright_hw[0] == upright_hw[1] or not annotated.shapes:
        return None
    return _is_unturned(annotated, upright_hw)


def align(
    annotated: AnnotatedImage, upright_hw: tuple[int, int], orientation: int, log: ImportLog, unturned: bool | None
) -> None:
    """Scale or rotate an image's labels onto the pixels of its upright photo, in place.

    `unturned` is what `ignores_exif` says of its label file's other photos. It settles a turn that keeps the size.
    Raise `ZbError` if the sizes differ in a way that leaves the labels' place in doubt.
    """
    stated, turn = annotated.size_hw, 1
    sizes = f"the photo is {upright_hw[1]}x{upright_hw[0]}, but its labels are for {stated[1]}x{stated[0]}"
    if not annotated.shapes:
        pass
    elif _is_unturned(annotated, upright_hw):
        if (turn := orientation) < _TRANSPOSED:
            raise ZbError(f"{sizes}: width and height are swapped, and no EXIF rotation says which way it was turned")
    elif stated != upright_hw == stated[::-1]:
        log.note(annotated.photo, "width and height were swapped in the label file; the shapes fit the photo as it is")
        stated = upright_hw
    elif abs(stated[0] / stated[1] * upright_hw[1] / upright_hw[0] - 1) >= 0.01:
        raise ZbError(sizes)
    else:
        if stated != upright_hw:
            log.note(annotated.photo, "labelled at another size; the labels were scaled to it")
        if (
            orientation != 1
            and not annotated.shown_upright
            and ignores_exif(annotated, upright_hw, orientation) is None
        ):
            turn = orientation if unturned else 1
            if unturned is None:
                log.note(annotated.photo, "its EXIF rotation keeps its size; the labels were taken as drawn upright")
    if turn != 1:
        log.note(annotated.photo, "labelled without its EXIF rotation; the labels were turned with it")
    if turn != 1 or stated != upright_hw:
        for shape in annotated.shapes:
            _move(shape, stated, upright_hw, turn)
    annotated.size_hw = upright_hw
