"""A data set's labels drawn on their photo. Unlike the node's overlay, this needs pycocotools."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from zb_perception.io.coco import Rle, decode_mask
from zb_perception.viz.colours import IGNORED, class_colour


def draw_labels(
    small: np.ndarray, labels: Iterable[tuple[str | None, Rle, bool]], classes: Sequence[str]
) -> np.ndarray:
    """Draw labels in their classes' colours on `small`, a scaled copy of their photo.

    Each label is a class, a mask, and whether to draw its outline alone. A region with no class is grey.
    """
    tinted, outlines = small.copy(), []
    for name, mask, hollow in labels:
        crop, colour = decode_mask(mask), IGNORED if name is None else class_colour(name, classes)
        if crop.pixels.size:
            found = cv2.findContours(crop.pixels.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            scale = small.shape[0] / mask["size"][0]
            contours = [((c + np.array([crop.x, crop.y]) + 0.5) * scale * 16 - 8).astype(np.int32) for c in found]
            outlines.append((contours, colour))
            if not hollow:
                cv2.fillPoly(tinted, contours, colour, shift=4)
    picture = cv2.addWeighted(small, 0.6, tinted, 0.4, 0)
    for contours, colour in outlines:
        cv2.polylines(picture, contours, True, colour, 1, cv2.LINE_AA, shift=4)
    return picture
