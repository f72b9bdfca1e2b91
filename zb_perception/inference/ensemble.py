"""Several models run as one, such as one for clusters and one for branches."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from zb_perception.classes import BRANCHES, RETAINED
from zb_perception.errors import ZbError
from zb_perception.inference.backends.interface import BackendName
from zb_perception.inference.segmenter import Segmenter
from zb_perception.instances import Instances

STARTER = "starter"
_MAX_MODELS, _MAX_INSTANCES, _SAME_OBJECT = 8, 255, 0.6


def merge(results: Sequence[Instances]) -> Instances:
    """Merge several models' instances of one frame.

    An object that two found counts once, as retained if either says so.
    """
    found = [(result, index) for result in results for index in range(len(result))]
    kept: list[tuple[Instances, int]] = []
    for result, index in sorted(
        found, key=lambda one: (one[0].class_names[one[1]] != RETAINED, -one[0].scores[one[1]])
    ):
        name = result.class_names[index]
        alike = BRANCHES if name in BRANCHES else (name,)
        rivals = (other.crops[i] for other, i in kept if other is not result and other.class_names[i] in alike)
        if not any(result.crops[index].overlap(crop) > _SAME_OBJECT for crop in rivals):
            kept.append((result, index))
    overflow = len(kept) > _MAX_INSTANCES or any(result.overflow for result in results)
    kept = sorted(kept, key=lambda one: -one[0].scores[one[1]])[:_MAX_INSTANCES]
    return Instances(
        np.array([result.boxes[index] for result, index in kept], np.float32).reshape(-1, 4),
        np.array([result.scores[index] for result, index in kept], np.float32),
        tuple(result.class_names[index] for result, index in kept),
        tuple(result.crops[index] for result, index in kept),
        results[0].size_hw,
        overflow,
        tuple(result.trust(index) for result, index in kept),
    )


class Ensemble:
    """Runs each of its models on a frame, and merges their instances."""

    def __init__(self, models: str, backend: BackendName = "auto", precision: str = "auto") -> None:
        """`models` is one path, or several with commas, among which `starter` is the shipped model."""
        names = [models] if Path(models).expanduser().exists() else [name.strip() for name in models.split(",")]
        if len(names) > _MAX_MODELS or (len(names) > 1 and not all(names)):
            raise ZbError(f"expected 1 to {_MAX_MODELS} models with a comma between them, got {models!r}")
        paths = [None if name == STARTER and not Path(name).exists() else name for name in names]
        self.segmenters = [Segmenter(path, backend, precision=precision) for path in paths]
        infos = [segmenter.info for segmenter in self.segmenters]
        self.classes = tuple(dict.fromkeys(name for info in infos for name in info.classes))
        self.backend = ", ".join(dict.fromkeys(segmenter.backend for segmenter in self.segmenters))
        self.gpu_fault = "; ".join({segmenter.gpu_fault: None for segmenter in self.segmenters if segmenter.gpu_fault})
        learnt = {name for info in infos for name in info.classes if info.provenance.has_learnt(name)}
        self.unlearnt = tuple(name for name in self.classes if name in BRANCHES and name not in learnt)
        """The classes of wood that no model has learnt from enough real instances."""

    def set_score_threshold(self, value: float | None) -> None:
        """Give every model this threshold, or with None its own."""
        for segmenter in self.segmenters:
            segmenter.score_threshold = value

    def __call__(self, rgb: np.ndarray) -> Instances:
        results = [segmenter(rgb) for segmenter in self.segmenters]
        if len(results) == 1:
            return results[0]
        merged, guarded = merge(results), RETAINED in self.classes
        # A cut is no more trustworthy than the model that tells retained wood from it.
        weak = RETAINED in self.unlearnt
        trusts = tuple(
            trust._replace(knows_retained=guarded, lacks_real_instances=trust.lacks_real_instances or weak)
            for trust in merged.trusts
        )
        return replace(merged, trusts=trusts)

    def close(self) -> None:
        """Free every model's back end."""
        for segmenter in self.segmenters:
            segmenter.close()
