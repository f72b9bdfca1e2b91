"""An endless stream of augmented batches."""

from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from zb_perception.io.coco import DataSet
from zb_training.data.augment import augmented
from zb_training.data.samples import CROWD, Sample, load_sample
from zb_training.model.types import Truth
from zb_training.recipe import Recipe

type Batch = tuple[torch.Tensor, list[Truth]]
_OUTLINE_POINTS = 64
_CACHE_BYTES = 2**29


def to_truth(sample: Sample, rng: np.random.Generator) -> Truth:
    """Convert a sample's masks to the tensors that the losses read, in its pixels."""
    size_hw = sample.image.shape[:2]
    labels = [label for label in sample.labels if label != CROWD]
    masks, ignore = np.zeros((len(labels), *size_hw), np.uint8), np.zeros(size_hw, bool)
    boxes: list[tuple[int, ...]] = []
    moments, outlines = [], []
    for crop, label in zip(sample.crops, sample.labels, strict=True):
        if label == CROWD:
            ignore[crop.window] |= crop.pixels
            continue
        pixels, origin = crop.pixels.view(np.uint8), np.array([crop.x, crop.y]) + 0.5
        masks[len(boxes)][crop.window] = pixels
        boxes.append(crop.xyxy)
        m = cv2.moments(pixels, binaryImage=True)
        moments.append(np.array([m[key] for key in ("m10", "m01", "mu20", "mu11", "mu02")]) / m["m00"])
        moments[-1][:2] += origin
        outline = np.concatenate(cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
        outlines.append(outline[rng.integers(len(outline), size=_OUTLINE_POINTS)] + origin)

    def floats(values: list, *shape: int) -> torch.Tensor:
        return torch.from_numpy(np.array(values, np.float32).reshape(-1, *shape))

    return Truth(
        boxes=floats(boxes, 4),
        labels=torch.tensor(labels, dtype=torch.long),
        masks=torch.from_numpy(masks),
        moments=floats(moments, 5),
        outlines=floats(outlines, _OUTLINE_POINTS, 2),
        ignore=torch.from_numpy(ignore),
    )


class Batches(IterableDataset[Batch]):
    """Goes through the photos in ever new orders. `stream` tells apart resumed runs and parallel processes."""

    def __init__(self, data: DataSet, recipe: Recipe, stream: tuple[int, ...] = ()) -> None:
        self.data, self.recipe, self.stream = data, recipe, stream

    def __iter__(self) -> Iterator[Batch]:
        recipe, worker = self.recipe, get_worker_info()
        rng = np.random.default_rng([recipe.schedule.seed, *self.stream, worker.id if worker else 0])
        height, width = (side * max(recipe.augment.zoom) for side in recipe.input_size)

        @lru_cache(maxsize=int(_CACHE_BYTES / (4 * height * width * (worker.num_workers if worker else 1))))
        def load(index: int) -> Sample:
            return load_sample(self.data.photos[index], self.data.classes, (height, width))

        def shuffled() -> Iterator[Sample]:
            while True:
                yield from map(load, rng.permutation(len(self.data.photos)).tolist())

        draw = shuffled().__next__
        while True:
            frames = [
                augmented(draw, recipe.input_size, recipe.augment, rng) for _ in range(recipe.schedule.batch_size)
            ]
            yield torch.from_numpy(np.stack([frame.image for frame in frames])), [to_truth(f, rng) for f in frames]
