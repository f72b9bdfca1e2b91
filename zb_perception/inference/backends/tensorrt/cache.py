"""Engines on disk. One is stored only after it has agreed with the CPU back end."""

import logging
import re
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from zb_perception.errors import ZbError
from zb_perception.inference.backends import cache_files, parity
from zb_perception.inference.backends.cpu import CpuBackend
from zb_perception.inference.backends.interface import output_names
from zb_perception.inference.backends.tensorrt.builder import Precision, build_engine
from zb_perception.inference.backends.tensorrt.runtime import TensorRtBackend
from zb_perception.inference.backends.tensorrt.system import open_system
from zb_perception.inference.model_file import Model
from zb_perception.io import atomic

# Raise it when a change to the builder or to the check should retire the engines that users have.
_CACHE_VERSION = 1
_log = logging.getLogger(__name__)


class EngineRejected(ZbError):
    """The engine builds, but its results are wrong."""


class CachedEngine:
    """The cache entry of one model's engine, for this GPU, TensorRT version and precision."""

    def __init__(self, model: Model, precision: Precision) -> None:
        self._model, self._precision = model, precision
        self._trt, self._gpu = open_system()
        parts = (model.sha256[:24], self._gpu.name, self._gpu.capability, self._trt.__name__, self._trt.__version__)
        key = re.sub(r"[^\w.]+", "-", "-".join((*parts, precision, f"v{_CACHE_VERSION}")))
        self.path: Path = cache_files.folder("engines") / f"{key}.engine"
        self._rejection = self.path.with_suffix(".rejected")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.path.with_suffix(".lock"))

    def _load(self, plan: bytes) -> TensorRtBackend:
        return TensorRtBackend(self._trt, self._gpu, plan, self._precision, output_names(self._model.info.mask_frame))

    def _check(self, backend: TensorRtBackend, frames: Sequence[np.ndarray]) -> parity.Parity:
        with closing(CpuBackend(self._model.graph, exact=True)) as reference:
            return parity.compare(reference, backend, self._model.info, frames, exact=False)

    def _stored_passes(self, frames: Sequence[np.ndarray]) -> bool:
        if plan := cache_files.read(self.path):
            with suppress(ZbError), closing(self._load(plan)) as backend:
                return self._check(backend, frames).passed
        return False

    def build(self, frames: Sequence[np.ndarray] = ()) -> tuple[TensorRtBackend, parity.Parity]:
        """Build the engine, check it on `frames` or on procedural ones, and store it.

        Raise `EngineRejected` if the check fails, and then delete a stored engine only if it fails as well.
        """
        with self._lock, ExitStack() as on_failure:
            _log.info("building a %s TensorRT engine for %s; this can take minutes", self._precision, self._gpu.name)
            plan = build_engine(self._trt, self._model.graph, self._precision)
            backend = on_failure.enter_context(closing(self._load(plan)))
            result = self._check(backend, frames)
            if not result.passed:
                reason = f"the {self._precision} engine disagrees with the CPU back end and will not be used: {result}"
                if self._stored_passes(frames):
                    raise EngineRejected(f"{reason}. The engine that was stored before passes, and stays in use")
                self.path.unlink(missing_ok=True)
                atomic.write_bytes(self._rejection, reason.encode())
                raise EngineRejected(reason)
            cache_files.write(self.path, plan)
            self._rejection.unlink(missing_ok=True)
            on_failure.pop_all()
            return backend, result

    def open(self) -> TensorRtBackend:
        """Load the stored engine, or build a new one if it is missing, damaged or no longer loads."""
        with self._lock:
            if self._rejection.exists():
                raise EngineRejected(f"{self._rejection.read_text()} (`zb engine` tries again)")
            if plan := cache_files.read(self.path):
                try:
                    return self._load(plan)
                except ZbError as error:
                    _log.warning("rebuilding the cached engine: %s", error)
            return self.build()[0]


def open_engine(model: Model, *, exact: bool) -> TensorRtBackend:
    """Open the model's fp16 engine, or its fp32 one if `exact` or if fp16 is wrong on this GPU."""
    try:
        if not exact:
            try:
                return CachedEngine(model, "fp16").open()
            except EngineRejected as error:
                _log.warning("%s; trying fp32", error)
        return CachedEngine(model, "fp32").open()
    except OSError as error:
        raise ZbError(f"cannot use the engine cache (XDG_CACHE_HOME moves it): {error}") from error
