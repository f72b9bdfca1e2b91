"""Choosing and opening a back end. Each is imported only when it is wanted."""

import logging
from pathlib import Path
from typing import get_args

from zb_perception.common.extras import needs_training
from zb_perception.errors import ZbError
from zb_perception.inference.backends.interface import BackendName, LoadedModel
from zb_perception.inference.backends.tensorrt import hardware

_log = logging.getLogger(__name__)


def _open_file(path: Path, name: str, precision: str) -> LoadedModel:
    from zb_perception.inference.backends.cpu import CpuBackend
    from zb_perception.inference.backends.tensorrt.cache import open_engine
    from zb_perception.inference.backends.tensorrt.system import NoGpuError
    from zb_perception.inference.model_file import read_model

    model, gpu_fault = read_model(path), ""
    if name == "torch":
        raise ZbError(f"the torch back end reads a training run, but {path} is a model file")
    if name != "cpu":
        try:
            return LoadedModel(open_engine(model, exact=precision == "fp32"), model.info)
        except ZbError as error:
            if name == "tensorrt":
                raise
            gpu_fault = "" if isinstance(error, NoGpuError) else str(error)
    backend = CpuBackend(model.graph, model.int8_ranges, exact=precision == "fp32", cached=True)
    return LoadedModel(backend, model.info, gpu_fault)


def _open_run(folder: Path, precision: str) -> LoadedModel:
    with needs_training():
        from zb_training import torch_backend
    backend, info = torch_backend.open_run(folder, exact=precision == "fp32")
    unused = isinstance(backend, torch_backend.TorchBackend) and hardware.gpu_expected()
    return LoadedModel(backend, info, "torch finds no CUDA device: install a CUDA build of torch" if unused else "")


def open_backend(path: Path, name: BackendName, precision: str) -> LoadedModel:
    """Open a model file or a training run on the named back end, or with "auto" on the best that works."""
    if name not in get_args(BackendName):
        raise ZbError(f"unknown back end {name!r}; choose from {', '.join(get_args(BackendName))}")
    if precision not in ("auto", "fp32"):
        raise ZbError(f"unknown precision {precision!r}; choose auto or fp32")
    if not path.is_dir():
        loaded = _open_file(path, name, precision)
    elif name in ("auto", "torch"):
        loaded = _open_run(path, precision)
    else:
        raise ZbError(f"the {name} back end reads a model file, but {path} is a folder; make one with `zb export`")
    if loaded.gpu_fault:
        _log.warning("the NVIDIA GPU is not used: %s", loaded.gpu_fault)
    _log.info("back end: %s", loaded.backend.description)
    return loaded
