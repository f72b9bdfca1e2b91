"""The public entry: a frame in, instances out."""

import os
import threading
from pathlib import Path

import numpy as np

from zb_perception.common.timings import Timings
from zb_perception.errors import ZbError
from zb_perception.inference.backends.interface import Backend, BackendName, LoadedModel
from zb_perception.inference.backends.selection import open_backend
from zb_perception.inference.letterbox import letterbox
from zb_perception.inference.paste import to_instances
from zb_perception.instances import Instances
from zb_perception.io.images import check_size
from zb_perception.shipped import STARTER_MODEL


class Segmenter:
    """Finds instances in RGB uint8 frames of any size.

    `model` is a model file, a training run or a back end that is already open, by default the shipped starter.
    `backend` is "tensorrt", "cpu", "torch" or "auto", which takes the best that is present and names it in
    `self.backend`. If an NVIDIA GPU is there but cannot be used, `self.gpu_fault` says what to install.

    `score_threshold` replaces the model's own thresholds. `precision="fp32"` turns off the reduced precision that a
    back end uses where the hardware has it.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | LoadedModel | None = None,
        backend: BackendName = "auto",
        *,
        score_threshold: float | None = None,
        precision: str = "auto",
    ) -> None:
        loaded = (
            model
            if isinstance(model, LoadedModel)
            else open_backend(Path(model or STARTER_MODEL).expanduser(), backend, precision)
        )
        self._backend: Backend | None = loaded.backend
        self._lock = threading.Lock()
        self.backend, self.info, self.gpu_fault = loaded.backend.description, loaded.info, loaded.gpu_fault
        self.score_threshold = score_threshold
        self.timings = Timings()

    @property
    def score_threshold(self) -> float | None:
        """The lowest score that is reported, from 0 to 1, or None for the model's own thresholds."""
        return self._score_threshold

    @score_threshold.setter
    def score_threshold(self, value: float | None) -> None:
        if value is not None and not 0 <= value <= 1:
            raise ZbError(f"expected a score threshold from 0 to 1, got {value}")
        self._score_threshold = value
        self._thresholds = np.array([own if value is None else value for own in self.info.score_thresholds])

    def __call__(self, rgb: np.ndarray) -> Instances:
        """Segment an RGB uint8 frame [H, W, 3]. Boxes and masks are in that frame's pixels."""
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
            actual = f"{rgb.dtype} {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            raise ZbError(f"expected an RGB uint8 array [H, W, 3], got {actual}")
        size_hw = rgb.shape[0], rgb.shape[1]
        check_size(*size_hw)
        with self._lock:  # The back end's buffers hold one frame.
            if self._backend is None:
                raise ZbError("this Segmenter is closed")
            with self.timings("resize"):
                scale_xy = letterbox(rgb, self._backend.input)
            with self.timings("network"):
                outputs = self._backend.run(self._thresholds.min())
            if not (np.isfinite(outputs.scores).all() and np.isfinite(outputs.boxes).all()):
                raise ZbError(f"the back end ({self.backend}) gave scores or boxes that are not numbers")
            with self.timings("paste"):
                return to_instances(outputs, self.info, self._thresholds, scale_xy, size_hw)

    def close(self) -> None:
        """Free the back end's memory now."""
        with self._lock:
            if self._backend is not None:
                self._backend.close()
                self._backend = None
