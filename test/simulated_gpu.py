"""Stand-ins for a GPU, held to the API of the real `cuda.bindings.driver` and `tensorrt_rtx` modules.

They show that the runtime makes valid calls in a workable order. They say nothing of what a real engine computes.
"""

import ctypes
import re
from types import SimpleNamespace

import numpy as np
import pytest

from zb_perception.inference.backends.cpu import CpuBackend
from zb_perception.inference.backends.interface import INPUT_NAME

driver = pytest.importorskip("cuda.bindings.driver")
trt = pytest.importorskip("tensorrt_rtx")


class Driver:
    """Memory is host memory, and a stream is a list of jobs that run only when it is synchronised."""

    def __init__(self):
        self.name, self.failing = b"Simulated GPU", None
        self.held, self.queue, self.captured, self.calls = {}, [], None, []

    def __getattr__(self, name):
        real = getattr(driver, name)
        if not name.startswith("cu"):
            return real

        def call(*arguments):
            # The real function converts its arguments, and only then finds that there is no driver.
            with pytest.raises((RuntimeError, OSError), match=r"(?i)driver|libcuda"):
                real(*arguments)
            self.calls.append(name)
            if name == self.failing:
                return (driver.CUresult.CUDA_ERROR_LAUNCH_FAILED,)
            result = self._simulate(name, *arguments)
            return (driver.CUresult.CUDA_SUCCESS, *(() if result is None else (result,)))

        return call

    def _hold(self, thing):
        address = ctypes.addressof(thing) if isinstance(thing, ctypes.Array) else id(thing)
        self.held[address] = thing
        return address

    def enqueue(self, job):
        (self.queue if self.captured is None else self.captured).append(job)

    def _simulate(self, name, *arguments):
        match name, arguments:
            case "cuInit" | "cuCtxSetCurrent", _:
                pass
            case "cuDeviceGet", _:
                return driver.CUdevice(0)
            case "cuDeviceGetName", _:
                return self.name + b"\0   "
            case "cuDeviceGetAttribute", _:
                return 8
            case "cuDevicePrimaryCtxRetain", _:
                return driver.CUcontext(1)
            case "cuStreamCreate", _:
                return driver.CUstream(self._hold([]))
            case "cuMemHostAlloc", (size, _):
                return self._hold(ctypes.create_string_buffer(size))
            case "cuMemAlloc", (size,):
                return driver.CUdeviceptr(self._hold(ctypes.create_string_buffer(size)))
            case "cuMemcpyHtoDAsync" | "cuMemcpyDtoHAsync", (target, source, size, _):
                assert len(self.held[int(target)]) == len(self.held[int(source)]) == size
                self.enqueue(lambda: ctypes.memmove(int(target), int(source), size))
            case "cuStreamBeginCapture", _:
                self.captured = []
            case "cuStreamEndCapture", _:
                jobs, self.captured = self.captured, None
                return driver.CUgraph(self._hold(jobs))
            case "cuGraphInstantiate", (graph, _):
                return driver.CUgraphExec(self._hold(list(self.held[int(graph)])))
            case "cuGraphLaunch", (graph, _):
                self.queue += self.held[int(graph)]
            case "cuStreamSynchronize", _:
                assert self.captured is None
                while self.queue:
                    self.queue.pop(0)()
            case _:
                assert re.search("Free|Destroy", name), name
                del self.held[int(arguments[0])]
        return None


def like(real_class, **methods):
    """An object with those methods, each of which takes only what the real class documents for it."""

    def checked(name, method):
        signatures = re.findall(rf"{name}\(self: [\w.]+(.*)\) ->", getattr(real_class, name).__doc__)
        required = [[kind for kind in re.findall(r", \w+: ([^,]+)", text) if " = " not in kind] for text in signatures]
        python_types = {"str": str, "typing.SupportsInt": int, "collections.abc.Buffer": bytes}

        def call(*arguments):
            assert [type(argument) for argument in arguments] in [[python_types.get(k) for k in r] for r in required]
            return method(*arguments)

        return call

    return SimpleNamespace(**{name: checked(name, method) for name, method in methods.items()})


def runtime_class(gpu, graph, spoil):
    """A `trt.Runtime` whose engines run `graph` on the CPU, and pass its outputs through `spoil(plan, outputs)`."""
    cpu, addresses = CpuBackend(graph, exact=True), {}
    names = [value.name for value in graph.graph.output]
    tensors = {INPUT_NAME: cpu.input} | dict(zip(names, cpu.run(), strict=True))

    def execute(plan):
        ctypes.memmove(cpu.input.ctypes.data, addresses[INPUT_NAME], cpu.input.nbytes)
        for name, values in zip(names, spoil(plan, cpu.run()), strict=True):
            ctypes.memmove(addresses[name], np.ascontiguousarray(values).tobytes(), values.nbytes)

    def engine(plan):
        context = like(
            trt.IExecutionContext,
            set_tensor_address=lambda name, address: addresses.update({name: address}) or True,
            execute_async_v3=lambda stream: gpu.enqueue(lambda: execute(plan)) or True,
        )
        return like(
            trt.ICudaEngine,
            create_execution_context=lambda: context,
            get_tensor_shape=lambda name: trt.Dims([1, *tensors[name].shape]),
            get_tensor_dtype=lambda name: trt.uint8 if name == INPUT_NAME else trt.float32,
        )

    runtime = like(trt.Runtime, deserialize_cuda_engine=engine)
    return lambda logger: runtime if isinstance(logger, trt.ILogger) else None
