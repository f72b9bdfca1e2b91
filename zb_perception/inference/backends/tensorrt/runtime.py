"""Running an engine: pinned buffers, one stream, and one CUDA graph that holds the copies and the network."""

import ctypes
import math
import weakref
from contextlib import ExitStack
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from zb_perception.inference.backends.interface import INPUT_NAME, Outputs
from zb_perception.inference.backends.tensorrt.system import Gpu, trt_logger


class _Buffer(NamedTuple):
    array: np.ndarray
    host: int
    device: Any


def _drop(objects: list[Any]) -> None:
    """Release TensorRT's objects in the reverse order of their creation, as it requires."""
    while objects:
        objects.pop()


def _release(gpu: Gpu, resources: ExitStack) -> None:
    gpu.make_current()
    resources.close()


class TensorRtBackend:
    """Runs a serialised engine, `plan`, with one CUDA graph launch for each frame."""

    def __init__(self, trt: ModuleType, gpu: Gpu, plan: bytes, precision: str, outputs: list[str]) -> None:
        self.description = f"tensorrt ({trt.__name__} {trt.__version__}, {precision}, {gpu.name})"
        self._gpu, self._logger = gpu, trt_logger(trt)
        gpu.make_current()
        with ExitStack() as resources:
            alive = [trt.Runtime(self._logger)]
            resources.callback(_drop, alive)
            alive.append(alive[0].deserialize_cuda_engine(plan))
            if alive[1] is None:
                raise self._logger.failure("could not load the engine")
            alive.append(alive[1].create_execution_context())
            if alive[2] is None:
                raise self._logger.failure("could not create an execution context")
            _, engine, context = alive
            self._stream = gpu.call("cuStreamCreate", int(gpu.driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
            resources.callback(gpu.call, "cuStreamDestroy", self._stream)
            buffers = []
            for name in (INPUT_NAME, *outputs):
                shape, dtype = tuple(engine.get_tensor_shape(name)), np.dtype(trt.nptype(engine.get_tensor_dtype(name)))
                buffers.append(self._allocate(shape, dtype, resources))
                if not context.set_tensor_address(name, int(buffers[-1].device)):
                    raise self._logger.failure(f"could not bind {name}")
            self._graph = self._capture(context, buffers, resources)
            self.input, self._outputs = buffers[0].array[0], Outputs(*(buffer.array[0] for buffer in buffers[1:]))
            self._finalise = weakref.finalize(self, _release, gpu, resources.pop_all())
            self._finalise.atexit = False

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype, resources: ExitStack) -> _Buffer:
        size = math.prod(shape) * dtype.itemsize
        host = int(self._gpu.call("cuMemHostAlloc", size, 0))
        resources.callback(self._gpu.call, "cuMemFreeHost", host)
        device = self._gpu.call("cuMemAlloc", size)
        resources.callback(self._gpu.call, "cuMemFree", device)
        array = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(host)).view(dtype).reshape(shape)
        array[...] = 0
        return _Buffer(array, host, device)

    def _enqueue(self, context: Any, buffers: list[_Buffer]) -> None:
        image, *outputs = buffers
        self._gpu.call("cuMemcpyHtoDAsync", image.device, image.host, image.array.nbytes, self._stream)
        if not context.execute_async_v3(int(self._stream)):
            raise self._logger.failure("could not run the engine")
        for output in outputs:
            self._gpu.call("cuMemcpyDtoHAsync", output.host, output.device, output.array.nbytes, self._stream)

    def _capture(self, context: Any, buffers: list[_Buffer], resources: ExitStack) -> Any:
        gpu = self._gpu
        # The first run loads kernels and allocates, which a capture does not allow.
        self._enqueue(context, buffers)
        gpu.call("cuStreamSynchronize", self._stream)
        mode = gpu.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        gpu.call("cuStreamBeginCapture", self._stream, mode)
        try:
            self._enqueue(context, buffers)
        finally:
            graph = gpu.call("cuStreamEndCapture", self._stream)
            resources.callback(gpu.call, "cuGraphDestroy", graph)
        executable = gpu.call("cuGraphInstantiate", graph, 0)
        resources.callback(gpu.call, "cuGraphExecDestroy", executable)
        return executable

    def run(self, lowest_score: float = 0) -> Outputs:
        self._gpu.make_current()
        self._gpu.call("cuGraphLaunch", self._graph, self._stream)
        self._gpu.call("cuStreamSynchronize", self._stream)
        return self._outputs

    def close(self) -> None:
        self._finalise()
