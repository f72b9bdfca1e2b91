"""Choosing and opening a back end. Each is imported only when it is wanted."""

import logging
from pathlib import Path
from typing import get_args

from zb_perception.errors import ZbError
from zb_perception.extras import training_module
from zb_perception.inference.backend import Backend, BackendName
from zb_perception.inference.model_info import ModelInfo

_log = logging.getLogger(__name__)


def _open_file(path: Path, name: str, precision: str) -> tuple[Backend, ModelInfo]:
    from zb_perception.inference.cpu import CpuBackend
    from zb_perception.inference.model_file import read_model
    from zb_perception.inference.tensorrt.cache import open_engine
    from zb_perception.inference.tensorrt.system import TensorRtAbsent

    model = read_model(path)
    if name == "torch":
        raise ZbError(f"the torch back end reads a training run, but {path} is a model file")
    if name != "cpu":
        try:
            return open_engine(model, exact=precision == "fp32"), model.info
        except ZbError as error:
            if name == "tensorrt":
                raise
            _log.log(logging.INFO if isinstance(error, TensorRtAbsent) else logging.WARNING, "no TensorRT: %s", error)
    return CpuBackend(model.graph, model.int8_ranges, exact=precision == "fp32"), model.info


def open_backend(path: Path, name: BackendName, precision: str) -> tuple[Backend, ModelInfo]:
    if name not in get_args(BackendName):
        raise ZbError(f"unknown back end {name!r}; choose from {', '.join(get_args(BackendName))}")
    if precision not in ("auto", "fp32"):
        raise ZbError(f"unknown precision {precision!r}; choose auto or fp32")
    if not path.is_dir():
        backend, info = _open_file(path, name, precision)
    elif name in ("auto", "torch"):
        backend, info = training_module("torch_backend").open_run(path, exact=precision == "fp32")
    else:
        raise ZbError(f"the {name} back end reads a model file, but {path} is a folder; make one with `zb export`")
    _log.info("back end: %s", backend.description)
    return backend, info
