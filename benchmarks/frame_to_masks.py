"""Time a model beside YOLO26n-seg and torchvision's Mask R-CNN, from a 1280x720 frame in memory to masks."""

import os
import tempfile
import time
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import peers
import torch
import typer

from zb_perception import Segmenter
from zb_perception.evaluation.text import table
from zb_perception.io.sources import sample_photos

_FRAME_WH = (1280, 720)


def as_frame(photo: np.ndarray) -> np.ndarray:
    """The middle of the photo at 16:9."""
    height = min(photo.shape[1] * 9 // 16, photo.shape[0])
    top = (photo.shape[0] - height) // 2
    return cv2.resize(photo[top : top + height], _FRAME_WH)


def ours(segmenter: Segmenter, frames: list[np.ndarray]) -> peers.Contender:
    def segment(index: int) -> int:
        instances = segmenter(frames[index])
        instances.label_image()
        return len(instances)

    return segment


def main(
    model: Path,
    photos: Annotated[Path, typer.Argument(help="A folder of photos in which the model finds something.")],
    rounds: Annotated[int, typer.Option(help="Times that each contender takes its turn on all frames.")] = 5,
) -> None:
    frames = [as_frame(photo) for photo in sample_photos([photos], most=24)]
    segmenters = [Segmenter(model, "cpu", precision=precision) for precision in ("auto", "fp32")]
    counts, size_hw = [len(segmenters[0](frame)) for frame in frames], segmenters[0].info.input_size
    contenders = {f"{s.info.recipe}, {s.backend}": ours(s, frames) for s in segmenters}
    with tempfile.TemporaryDirectory() as scratch:
        contenders |= dict(peers.yolo_contenders(frames, counts, size_hw, Path(scratch)))
        contenders["torchvision Mask R-CNN R50, PyTorch"] = peers.torchvision_contender(frames, counts, size_hw)
        # Ultralytics leaves torch one core short and OpenCV single-threaded, which would slow it and us.
        cores = len(os.sched_getaffinity(0))
        torch.set_num_threads(cores)
        cv2.setNumThreads(cores)
        samples: dict[str, list[tuple[float, int]]] = {name: [] for name in contenders}
        for turn in range(rounds):
            for name, segment in contenders.items():
                if turn and name.startswith("torchvision"):
                    continue
                # The pause lets the last contender's threads stop spinning.
                time.sleep(0.3)
                for index in (0, 1, *range(len(frames))):
                    started = time.perf_counter()
                    masks = segment(index)
                    samples[name].append((1000 * (time.perf_counter() - started), masks))
                del samples[name][-len(frames) - 2 : -len(frames)]
    rows, ours_ms = [], np.median(next(iter(samples.values())), 0)[0]
    for name, values in samples.items():
        milliseconds, masks = np.transpose(values)
        median, slow = np.percentile(milliseconds, (50, 95))
        rows.append([name, f"{median:.1f}", f"{slow:.1f}", f"{masks.mean():.1f}", f"{median / ours_ms:.2f}"])
    print(f"{len(frames)} frames, network input {size_hw[0]}x{size_hw[1]}, {cores} cores\n")
    print(table(["", "median ms", "95th percentile", "masks a frame", "time against the first row"], rows))


if __name__ == "__main__":
    typer.run(main)
