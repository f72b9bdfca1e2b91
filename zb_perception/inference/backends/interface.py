"""What every back end offers."""

from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:  # The CLI imports this module, and must start quickly.
    from zb_perception.inference.model_info import ModelInfo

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
    """Return the names of the graph's outputs, in the order of the fields of `Outputs`."""
    if mask_frame == "basis":
        return ["boxes", "scores", "class_probs", "mask_terms", "overflow_score", "mask_basis"]
    return ["boxes", "scores", "class_probs", "mask_logits", "overflow_score"]


class Backend(Protocol):
    """Runs one model on one input buffer."""

    description: str
    input: np.ndarray
    """[H, W, 3] uint8, which the caller fills in place."""

    def run(self, lowest_score: float = 0) -> Outputs:
        """Run on `input`. The arrays are valid until the next call, and masks only for slots that reach the score."""

    def close(self) -> None:
        """Free the model and its buffers."""


class LoadedModel(NamedTuple):
    """An open back end, and the metadata of its model."""

    backend: Backend
    info: "ModelInfo"
    gpu_fault: str = ""
    """Why this computer's NVIDIA GPU is not used, and what to install. Empty if it is used, absent or not wanted."""
