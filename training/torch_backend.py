"""The torch back end, which reads a training run."""

from pathlib import Path

import torch

from zb_perception.inference.backends.interface import Outputs
from zb_perception.inference.model_info import ModelInfo
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.run import Run


class TorchBackend:
    """Runs a model where its weights lie, in float32."""

    def __init__(self, model: MaskRcnn) -> None:
        self._model, self._device = model, next(model.parameters()).device
        self._host = torch.zeros(1, *model.recipe.input_size, 3, dtype=torch.uint8)
        self.input = self._host.numpy()[0]
        self.description = f"torch {torch.__version__} on {self._device.type}, fp32"

    @torch.no_grad()
    def run(self, lowest_score: float = 0) -> Outputs:
        return Outputs(*(field[0].cpu().numpy() for field in self._model(self._host.to(self._device)).present()))

    def close(self) -> None:
        del self._model


class CudaGraphBackend:
    """Captures the copies and the whole network once as a CUDA graph, and replays it for every frame."""

    def __init__(self, model: MaskRcnn, *, exact: bool) -> None:
        self._model, self._exact = model.cuda(), exact
        self._host = torch.zeros(1, *model.recipe.input_size, 3, dtype=torch.uint8).pin_memory()
        self.input = self._host.numpy()[0]
        self.description = f"torch {torch.__version__} on {torch.cuda.get_device_name()}, {'fp32' if exact else 'fp16'}"
        # Libraries pick kernels and allocate on first use, which a capture does not allow.
        warm_up = torch.cuda.Stream()
        warm_up.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(warm_up):
            for _ in range(3):
                detections = self._forward()
        torch.cuda.synchronize()
        self._outputs = [torch.empty(field.shape, dtype=torch.float32).pin_memory() for field in detections]
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            for pinned, field in zip(self._outputs, self._forward(), strict=True):
                pinned.copy_(field, non_blocking=True)

    @torch.no_grad()
    def _forward(self) -> list[torch.Tensor]:
        with torch.autocast("cuda", torch.float16, enabled=not self._exact, cache_enabled=False):
            return self._model(self._host.to("cuda", non_blocking=True)).present()

    def run(self, lowest_score: float = 0) -> Outputs:
        self._graph.replay()
        torch.cuda.current_stream().synchronize()
        return Outputs(*(field.numpy()[0] for field in self._outputs))

    def close(self) -> None:
        del self._graph, self._model


def open_run(folder: Path, *, exact: bool) -> tuple[TorchBackend | CudaGraphBackend, ModelInfo]:
    """Load a run's model on the GPU if there is one, or else on the CPU."""
    model, info = Run.open(folder).load()
    model.to(memory_format=torch.channels_last)
    return CudaGraphBackend(model, exact=exact) if torch.cuda.is_available() else TorchBackend(model), info
