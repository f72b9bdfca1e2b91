"""The objects found in one image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np


class MaskCrop(NamedTuple):
    """The part of a mask that is not empty: `pixels` [h, w] bool, whose first pixel is column `x`, row `y`."""

    pixels: np.ndarray
    x: int
    y: int

    @classmethod
    def tight(cls, pixels: np.ndarray, x: int = 0, y: int = 0) -> "MaskCrop":
        """Trim the empty border of `pixels`, which may leave nothing."""
        left, top, width, height = cv2.boundingRect(pixels.view(np.uint8))
        return cls(pixels[top : top + height, left : left + width].copy(), x + left, y + top)

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns that the crop covers in the whole image."""
        height, width = self.pixels.shape
        return slice(self.y, self.y + height), slice(self.x, self.x + width)

    @property
    def xyxy(self) -> tuple[int, int, int, int]:
        """The crop's box in the whole image, in pixels."""
        return self.x, self.y, self.x + self.pixels.shape[1], self.y + self.pixels.shape[0]

    def overlap(self, other: "MaskCrop") -> float:
        """Return the area that two masks share, as a fraction of the smaller one."""
        (own, x, y), (others, other_x, other_y) = self, other
        if x >= other_x + others.shape[1] or other_x >= x + own.shape[1]:
            return 0
        if y >= other_y + len(others) or other_y >= y + len(own):
            return 0
        left, top, (right, bottom) = max(x, other_x), max(y, other_y), map(min, self.xyxy[2:], other.xyxy[2:])
        a, b = (crop.pixels[top - crop.y : bottom - crop.y, left - crop.x : right - crop.x] for crop in (self, other))
        shared = int(np.count_nonzero(a & b))
        return shared and shared / int(min(np.count_nonzero(own), np.count_nonzero(others)))


class ModelTrust(NamedTuple):
    """How far the model that found an instance can be trusted with a cut."""

    certainty: float = 1.0
    """The probability of the instance's class, given that it is an object at all."""
    knows_retained: bool = True
    lacks_real_instances: bool = False
    """The instance's class, or `retained`, was not learnt from enough real instances."""


@dataclass(frozen=True, eq=False)
class Instances:
    """N objects in the camera's pixel grid, best score first. Pixel i spans [i, i + 1)."""

    boxes: np.ndarray
    """[N, 4] float32, xyxy."""
    scores: np.ndarray
    """[N] float32."""
    class_names: tuple[str, ...]
    crops: tuple[MaskCrop, ...]
    size_hw: tuple[int, int]
    overflow: bool = False
    """The frame held more objects above the threshold than the model has slots for."""
    trusts: tuple[ModelTrust, ...] = ()
    """One for each instance, or none for masks from elsewhere."""

    def __post_init__(self) -> None:
        count = len(self.crops)
        actual = self.boxes.shape, self.scores.shape, len(self.class_names)
        if actual != ((count, 4), (count,), count):
            raise ValueError(f"expected boxes, scores and class names for {count} masks, got {actual}")

    @classmethod
    def none(cls, size_hw: tuple[int, int]) -> "Instances":
        """Return the result for an image of `size_hw` in which nothing was found."""
        return cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), (), (), size_hw)

    def __len__(self) -> int:
        return len(self.crops)

    def trust(self, index: int) -> ModelTrust:
        """Return how far the model that found instance `index` can be trusted.

        Masks from elsewhere are trusted fully.
        """
        return self.trusts[index] if self.trusts else ModelTrust()

    def mask(self, index: int) -> np.ndarray:
        """Return one instance's mask, [H, W] bool. Masks may overlap, as where two shoots cross."""
        mask = np.zeros(self.size_hw, bool)
        mask[self.crops[index].window] = self.crops[index].pixels
        return mask

    def label_image(self) -> np.ndarray:
        """Return an image [H, W] in which i + 1 marks instance i.

        The better score wins an overlap. It is uint8 for up to 255 instances.
        """
        labels = np.zeros(self.size_hw, np.min_scalar_type(len(self)))
        for label in range(len(self), 0, -1):
            crop = self.crops[label - 1]
            np.copyto(labels[crop.window], labels.dtype.type(label), where=crop.pixels)
        return labels

    @classmethod
    def from_label_image(cls, labels: np.ndarray, class_names: Sequence[str]) -> "Instances":
        """Make instances with score 1 from an image in which i + 1 marks `class_names[i]`, and 0 is background."""
        if labels.ndim != 2 or not labels.size or labels.dtype.kind not in "iub":
            raise ValueError(f"expected an integer image [H, W], got {labels.dtype} {labels.shape}")
        if isinstance(class_names, str):
            raise ValueError("expected one class name for each instance, got a single string")
        if labels.min() < 0 or labels.max() > len(class_names):
            raise ValueError(f"expected labels from 0 to {len(class_names)}, got {labels.min()} to {labels.max()}")
        crops = tuple(MaskCrop.tight(np.ascontiguousarray(labels == i + 1)) for i in range(len(class_names)))
        boxes = np.array([crop.xyxy for crop in crops], np.float32).reshape(-1, 4)
        height, width = labels.shape
        return cls(boxes, np.ones(len(crops), np.float32), tuple(class_names), crops, (height, width))
