"""Fitting a frame of any size into the network's input."""

import cv2
import numpy as np

PAD_VALUE = 114


def shrink(image: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """Resize an image so that every source pixel counts, since plain interpolation would step over a twig.

    Halving is OpenCV's fast case of area averaging, so the image goes to a power of two times its final size first.
    """
    height, width = size_hw
    factor = 1
    while factor * height * 2 <= image.shape[0] and factor * width * 2 <= image.shape[1]:
        factor *= 2
    if image.shape[:2] != (factor * height, factor * width):
        image = cv2.resize(image, (factor * width, factor * height), interpolation=cv2.INTER_LINEAR)
    while factor > 1:
        factor //= 2
        image = cv2.resize(image, (factor * width, factor * height), interpolation=cv2.INTER_AREA)
    return image


def letterbox(rgb: np.ndarray, canvas: np.ndarray) -> tuple[float, float]:
    """Draw `rgb`, undistorted and unrotated, into the top left of `canvas`. Return the scale in x and y."""
    scale = min(canvas.shape[0] / rgb.shape[0], canvas.shape[1] / rgb.shape[1])
    height, width = (max(round(side * scale), 1) for side in rgb.shape[:2])
    canvas[:height, :width] = shrink(rgb, (height, width))
    canvas[height:] = PAD_VALUE
    canvas[:height, width:] = PAD_VALUE
    return width / rgb.shape[1], height / rgb.shape[0]
