"""From a 720p frame to masks on a CUDA GPU: the torch back end beside torchvision's Mask R-CNN, both in fp16.

It needs no data. `lite` is the starter, on generated frames. The two large networks have random weights, which do not
change their time, and give 15 masks each.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
import torch
import typer
from contenders.rcnn import Rcnn, resnet50

from zb_perception import Segmenter
from zb_perception.apps.bench import demo_frames
from zb_perception.evaluation.text import table
from zb_perception.inference.backends.interface import LoadedModel
from zb_perception.inference.letterbox import letterbox
from zb_perception.shipped import STARTER_WEIGHTS
from zb_training import hardware
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.recipe import load_recipe
from zb_training.torch_backend import CudaGraphBackend, TorchBackend
from zb_training.weights import read_weights

_MASKS = 15


def ours(name: str, device: str, frame: np.ndarray) -> Callable[[], int]:
    recipe, starter = load_recipe(name), read_weights(STARTER_WEIGHTS)
    model = MaskRcnn(recipe, len(starter.info.classes)).eval().to(memory_format=torch.channels_last)
    if name == "lite":
        starter.load_into(model, starter.info.classes)
    else:
        torch.nn.init.ones_(model.mask_head.predict.bias)  # Or else a mask could be empty, and cost nothing to paste.
    backend = CudaGraphBackend(model, exact=False) if device == "cuda" else TorchBackend(model)
    changes = {
        "input_size": recipe.input_size,
        "box_margin": recipe.box_head.margin,
        "mask_frame": recipe.mask_head.frame,
    }
    changes["mask_overlap"] = recipe.mask_head.nms_overlap if name == "lite" else None
    letterbox(frame, backend.input)
    threshold = float(np.sort(backend.run().scores)[-_MASKS])
    segmenter = Segmenter(LoadedModel(backend, starter.info.model_copy(update=changes)), score_threshold=threshold)
    return lambda: len(segmenter(frame))


def torchvision(device: str, frame: np.ndarray) -> Callable[[], int]:
    model = resnet50(1, load_recipe("cluster-swin").input_size, box_detections_per_img=_MASKS)
    # Random weights with frozen norms would overflow fp16.
    for name, values in model.state_dict().items():
        if name.endswith("bn3.weight"):
            values.fill_(0.1)
    peer = Rcnn(model, ("cluster",), device)
    peer.threshold = 0
    return lambda: peer.segment(frame)[0]


def main(
    frames: int = 200,
    device: Annotated[str, typer.Option(help="`cpu` only tries the script.")] = "cuda",
) -> None:
    device, frame, rows = hardware.choose_device(device), demo_frames(1280)[0], []
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    for name, opener in (
        ("lite, 384x640", partial(ours, "lite")),
        ("cluster-swin, 800x1344", partial(ours, "cluster-swin")),
        ("torchvision R50, 800x1344", torchvision),
    ):
        segment, ms = opener(device, frame), []
        for _ in range(frames + frames // 10):
            started = time.perf_counter()
            masks = segment()
            ms.append(1000 * (time.perf_counter() - started))
        rows.append([name, *(f"{value:.2f}" for value in np.percentile(ms[-frames:], (50, 99))), masks])
    print(table([hardware.describe(device), "median ms", "99th percentile", "masks"], rows))


if __name__ == "__main__":
    typer.run(main)
