"""Whether two back ends give the same detections.

Rounding can swap near-equal candidates, so slots are paired by what they hold rather than by position. The best
candidates of a frame count whatever their score: a frame with nothing in it tests as much as a full one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.geometry.boxes import box_iou, grow
from zb_perception.inference.backends.interface import Backend, Outputs
from zb_perception.inference.letterbox import letterbox
from zb_perception.inference.model_info import ModelInfo
from zb_perception.inference.slot_masks import whole_logits

_BEST_CANDIDATES = 10
_PROCEDURAL_FRAMES = 8
# Added round each box, so that a twig's is not judged by fractions of a pixel.
_BOX_MARGIN_PX = 4


class _Tolerance(NamedTuple):
    box_iou: float
    mask_iou: float
    score_ratio: float
    class_probability: float
    candidates: float
    """Share of all candidates that must have a partner."""
    detections: float
    """The same for those at or above the score threshold."""


_EXACT = _Tolerance(
    box_iou=0.99, mask_iou=0.98, score_ratio=0.99, class_probability=0.01, candidates=0.95, detections=0.98
)
_ROUNDED = _Tolerance(
    box_iou=0.8, mask_iou=0.8, score_ratio=0.85, class_probability=0.1, candidates=0.8, detections=0.9
)


@dataclass(frozen=True)
class Parity:
    """The result of a parity check. It counts both directions, so invented detections weigh as much as missing ones."""

    frames: int
    candidates: int
    candidates_matched: int
    detections: int
    detections_matched: int
    passed: bool

    def __str__(self) -> str:
        return (
            f"{self.candidates_matched} of {self.candidates} candidates and {self.detections_matched} of "
            f"{self.detections} detections match on {self.frames} frames"
        )


def procedural_frames(size_hw: tuple[int, int]) -> list[np.ndarray]:
    """Draw seeded RGB frames of berries and twigs. No part is flat, since flat parts give tied scores."""
    rng, (height, width) = np.random.default_rng(0), size_hw
    frames = []
    for _ in range(_PROCEDURAL_FRAMES):
        ground = rng.integers(40, 220, (6, 10, 3), dtype=np.uint8)
        frame = cv2.resize(ground, (width, height), interpolation=cv2.INTER_CUBIC)
        for _ in range(6):
            start, end = rng.integers(0, (width, height), (2, 2)).tolist()
            cv2.line(frame, start, end, rng.integers(20, 110, 3).tolist(), int(rng.integers(2, 9)), cv2.LINE_AA)
            centre, colour = rng.integers(0, (width, height)), rng.integers(20, 200, 3)
            for berry in rng.normal(centre, np.array([0.025, 0.04]) * height, (60, 2)).astype(int).tolist():
                cv2.circle(frame, berry, 4, (colour * rng.uniform(0.5, 1.25)).tolist(), -1, cv2.LINE_AA)
        frames.append((frame + rng.normal(0, 4, frame.shape)).clip(0, 255).astype(np.uint8))
    return frames


def _soft_iou(logits: np.ndarray, other: np.ndarray) -> float:
    """IoU of probabilities, which also compares masks that stay below one half."""
    a, b = (1 / (1 + np.exp(-values.clip(-30, 30))) for values in (logits, other))
    return float(np.minimum(a, b).sum() / np.maximum(a, b).sum())


def _has_partner(slot: int, own: Outputs, other: Outputs, info: ModelInfo, tolerance: _Tolerance) -> bool:
    score = own.scores[slot]
    alike = (
        (np.minimum(score, other.scores) >= tolerance.score_ratio * np.maximum(score, other.scores))
        & (box_iou(grow(own.boxes[[slot]], _BOX_MARGIN_PX), grow(other.boxes, _BOX_MARGIN_PX))[0] >= tolerance.box_iou)
        & (np.abs(own.class_probs[slot] - other.class_probs).max(1) <= tolerance.class_probability)
    )
    logits, partners = whole_logits(own, info, slot), np.flatnonzero(alike).tolist()
    return any(_soft_iou(logits, whole_logits(other, info, i)) >= tolerance.mask_iou for i in partners)


def compare(
    reference: Backend, tested: Backend, info: ModelInfo, frames: Sequence[np.ndarray] = (), *, exact: bool
) -> Parity:
    """Run both back ends on `frames`, or on procedural ones, and compare. `exact` allows for float32 rounding only."""
    tolerance, frames = _EXACT if exact else _ROUNDED, frames or procedural_frames(info.input_size)
    candidates, detections, finite = [], [], True
    for frame in frames:
        for backend in (reference, tested):
            letterbox(frame, backend.input)
        pair = reference.run(), tested.run()
        if not all(np.isfinite(field).all() for outputs in pair for field in outputs if field is not None):
            finite = False
            candidates += [False] * _BEST_CANDIDATES
            continue
        for own, other in (pair, pair[::-1]):
            detected = own.scores >= np.array(info.score_thresholds)[own.class_probs.argmax(1)]
            for rank, slot in enumerate(np.argsort(-own.scores)):
                if own.scores[slot] > 0 and (rank < _BEST_CANDIDATES or detected[slot]):
                    candidates.append(_has_partner(slot, own, other, info, tolerance))
                    detections += candidates[-1:] * bool(detected[slot])
    # One swapped detection is two misses, and with few detections that must not condemn a good engine.
    allowed = max((1 - tolerance.detections) * len(detections), 0 if exact else 2)
    passed = (
        finite
        and sum(candidates) >= max(tolerance.candidates * len(candidates), 1)
        and detections.count(False) <= allowed
    )
    return Parity(len(frames), len(candidates), sum(candidates), len(detections), sum(detections), passed)
