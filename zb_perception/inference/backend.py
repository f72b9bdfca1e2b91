"""What every back end offers."""

from typing import Literal, NamedTuple, Protocol

import numpy as np

BackendName = Literal["auto", "tensorrt", "cpu", "torch"]
INPUT_NAME = "image"


class Outputs(NamedTuple):
    """The graph's D slots for one image, float32, in input pixels. Unused slots have score 0."""

    boxes: np.ndarray  # [D, 4] xyxy
    scores: np.ndarray  # [D]
    class_probs: np.ndarray  # [D, classes]
    mask_logits: np.ndarray  # [D, h, w]
    overflow_score: np.ndarray  # [1] best score for which there was no slot


class Backend(Protocol):
    description: str
    input: np.ndarray
    """[H, W, 3] uint8, which the caller fills in place."""

    def run(self) -> Outputs:
        """Run on `input`. The arrays are valid until the next call."""

    def close(self) -> None: ...
