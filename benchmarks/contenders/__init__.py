"""The contenders of `side_by_side.py`. Each family is a module with `train` and `variants`."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from zb_perception import Instances
from zb_perception.instances import MaskCrop

INPUT_HW = (384, 640)


class Trained(NamedTuple):
    started_from: str
    images: int


class Contender(Protocol):
    threshold: float

    def prepare(self, rgb: np.ndarray) -> Any:
        """The frame as this contender takes it. Not timed."""

    def segment(self, frame: Any) -> tuple[int, float | None]:
        """What is timed. Returns the number of masks and, if it is known, the milliseconds beside the network."""

    def instances(self, rgb: np.ndarray) -> Instances:
        """What is scored: its best masks, at the photo's size."""


type Variants = dict[str, Callable[[], Contender]]
"""The ways to run a trained model. Another process opens each."""


def as_instances(boxes: Any, scores: Any, names: list[str], masks: Any, size_hw: tuple[int, int]) -> Instances:
    """From a peer's tensors."""
    crops = [MaskCrop.tight(np.ascontiguousarray(mask.cpu().numpy() > 0.5)) for mask in masks]
    kept = [index for index, crop in enumerate(crops) if crop.pixels.size]
    boxes, scores = (values.float().cpu().numpy()[kept] for values in (boxes, scores))
    return Instances(boxes, scores, tuple(names[i] for i in kept), tuple(crops[i] for i in kept), size_hw)
