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
    masks: np.ndarray  # [D, h, w] logits, or [D, C + 6] terms if there is a basis
    overflow_score: np.ndarray  # [1] best score for which there was no slot
    mask_basis: np.ndarray | None = None  # [h, w, C]


def output_names(mask_frame: str) -> list[str]:
    """What the graph calls them."""
    if mask_frame == "basis":
        return ["boxes", "scores", "class_probs", "mask_terms", "overflow_score", "mask_basis"]
    return ["boxes", "scores", "class_probs", "mask_logits", "overflow_score"]


class Backend(Protocol):
    description: str
    input: np.ndarray
    """[H, W, 3] uint8, which the caller fills in place."""

    def run(self, lowest_score: float = 0) -> Outputs:
        """Run on `input`. The arrays are valid until the next call, and masks only for slots that reach the score."""

    def close(self) -> None: ...
