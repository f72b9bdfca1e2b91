"""Finding TensorRT and the GPU."""

import importlib
import logging
from functools import cache
from types import ModuleType
from typing import Any

from zb_perception.errors import ZbError

_OLDEST = (10, 3)
_log = logging.getLogger(__name__)


class TensorRtAbsent(ZbError):
    """This computer has no TensorRT, or no GPU to run it on."""


def import_tensorrt(*, rtx: bool = False) -> ModuleType:
    """TensorRT if it is installed, else TensorRT-RTX."""
    causes = []
    for name in ("tensorrt_rtx",) if rtx else ("tensorrt", "tensorrt_rtx"):
        try:
            module = importlib.import_module(name)
        except (ImportError, OSError) as error:
            causes.append(str(error))
            continue
        if name == "tensorrt_rtx" or tuple(map(int, module.__version__.split(".")[:2])) >= _OLDEST:
            return module
        causes.append(f"TensorRT {module.__version__} is older than 10.3")
    raise TensorRtAbsent(f"cannot import TensorRT ({'; '.join(causes)})")


@cache
def trt_logger(trt: ModuleType) -> Any:
    """One logger for the life of the process, as TensorRT requires. `errors` collects what it complains of."""

    class Logger(trt.ILogger):  # type: ignore[name-defined]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                self.errors = [*self.errors[-2:], message]
            _log.debug("TensorRT: %s", message)

        def failure(self, what: str) -> ZbError:
            causes, self.errors = self.errors, []
            return ZbError(f"TensorRT {what}: {'; '.join(causes) or 'it gave no reason'}")

    return Logger()


class Gpu:
    """The first visible GPU, through CUDA's driver API, which needs no toolkit of a matching version."""

    def __init__(self) -> None:
        try:
            self.driver = importlib.import_module("cuda.bindings.driver")
            self.call("cuInit", 0)
        except ImportError as error:
            raise ZbError(f"TensorRT is installed, but cuda-bindings is not: {error}") from error
        except (ZbError, RuntimeError, OSError) as error:
            raise TensorRtAbsent(f"no NVIDIA GPU or driver: {error}") from error
        device = self.call("cuDeviceGet", 0)
        self.name: str = self.call("cuDeviceGetName", 256, device).split(b"\0")[0].decode().strip()
        attributes = self.driver.CUdevice_attribute
        major = self.call("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
        minor = self.call("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
        self.capability = f"{major}.{minor}"
        # The primary context is the one that TensorRT uses too.
        self._context = self.call("cuDevicePrimaryCtxRetain", device)
        self.make_current()

    def call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self.driver, function)(*arguments)
        if status != self.driver.CUresult.CUDA_SUCCESS:
            raise ZbError(f"CUDA: {function} failed with {status.name}")
        return results[0] if results else None

    def make_current(self) -> None:
        """A context belongs to a thread, and the node loads a model on one thread and runs it on another."""
        self.call("cuCtxSetCurrent", self._context)


def open_system() -> tuple[ModuleType, Gpu]:
    """The GPU is looked for first, since importing TensorRT takes 100 MB that a computer with none can spare."""
    try:
        gpu = Gpu()
    except TensorRtAbsent:
        raise
    except ZbError:
        import_tensorrt()  # With no TensorRT either, that is the cause to give.
        raise
    return import_tensorrt(), gpu
