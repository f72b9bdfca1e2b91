"""Finding TensorRT and the GPU."""

import importlib
import logging
from functools import cache
from types import ModuleType
from typing import Any

from zb_perception.errors import ZbError
from zb_perception.inference.backends.tensorrt import hardware

_OLDEST = (10, 3)
_log = logging.getLogger(__name__)


class NoGpuError(ZbError):
    """This computer shows no sign of an NVIDIA GPU, so running on the CPU is no fault."""


def import_tensorrt(*, rtx: bool = False) -> ModuleType:
    """Import TensorRT if it is installed, else TensorRT-RTX. Raise `ZbError` saying what to install."""
    command = f"pip install --upgrade {'tensorrt-rtx' if rtx else 'tensorrt'}"
    jetson, faults = hardware.is_jetson(), []
    for name in ("tensorrt_rtx",) if rtx else ("tensorrt", "tensorrt_rtx"):
        try:
            module = importlib.import_module(name)
        except (ImportError, OSError) as error:
            fix = "sudo apt install python3-libnvinfer" if jetson else command
            faults.append(f"cannot import TensorRT ({error}): run `{fix}`")
            continue
        if name == "tensorrt_rtx" or tuple(map(int, module.__version__.split(".")[:2])) >= _OLDEST:
            return module
        fix = "install JetPack 6.1 or later" if jetson else f"run `{command}`"
        faults.append(f"TensorRT {module.__version__} is older than 10.3: {fix}")
    raise ZbError(faults[0])


@cache
def trt_logger(trt: ModuleType) -> Any:
    """Return the process's one TensorRT logger. Its `failure` makes a `ZbError` of the latest errors."""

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
            raise ZbError(f"cannot import cuda-bindings ({error}): run `pip install 'cuda-bindings==12.*'`") from error
        except (ZbError, RuntimeError, OSError) as error:
            fix = "install NVIDIA's driver, and start a container with its GPU runtime"
            raise ZbError(f"CUDA finds no NVIDIA GPU ({error}): {fix}") from error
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
        """Call a function of the CUDA driver, and return its result. Raise `ZbError` if it fails."""
        status, *results = getattr(self.driver, function)(*arguments)
        if status != self.driver.CUresult.CUDA_SUCCESS:
            raise ZbError(f"CUDA: {function} failed with {status.name}")
        return results[0] if results else None

    def make_current(self) -> None:
        """Bind the context to this thread. The node loads a model on one thread and runs it on another."""
        self.call("cuCtxSetCurrent", self._context)


def open_system() -> tuple[ModuleType, Gpu]:
    """Return TensorRT and the GPU. Raise `NoGpuError`, or a `ZbError` that lists everything to install.

    The GPU is looked for first, since importing TensorRT takes 100 MB that a computer with none can spare.
    """
    try:
        gpu = Gpu()
    except ZbError as gpu_error:
        if not hardware.gpu_expected():
            raise NoGpuError("this computer has no NVIDIA GPU") from gpu_error
        try:
            import_tensorrt()
        except ZbError as error:
            raise ZbError(f"{gpu_error}; {error}") from error
        raise
    return import_tensorrt(), gpu
