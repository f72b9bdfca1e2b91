"""An endless stream of augmented batches."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

import cv2
import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from zb_perception.common.memory import keep_freed_memory
from zb_perception.io.coco import DataSet
from zb_training.data.augment import augmented
from zb_training.data.samples import Sample, load_sample
from zb_training.data.truth import to_truth
from zb_training.model.types import Truth
from zb_training.recipe import Augment, Recipe

type Batch = tuple[torch.Tensor, Truth]
# Decoded photos may take so many bytes beside a CPU's training, and this share of the memory in a GPU's loaders.
_CACHE_BYTES, _CACHE_SHARE = 2**29, 1 / 8


def to_batch(frames: Sequence[Sample], recipe: Recipe, rng: np.random.Generator) -> Batch:
    """Convert augmented frames to the images and the truth that `recipe`'s losses read."""
    levels = {*(recipe.rpn.anchor_sizes if recipe.rpn.seeded else ()), *((3,) if recipe.loss.cells else ())}
    return torch.from_numpy(np.stack([frame.image for frame in frames])), to_truth(frames, levels, rng)


class Batches(IterableDataset[Batch]):
    """Goes through the photos in ever new orders, with a share from the set that a teacher has labelled, if any.

    `stream` tells apart resumed runs and parallel processes.
    """

    def __init__(
        self, data: DataSet, recipe: Recipe, stream: tuple[int, ...] = (), taught: DataSet | None = None
    ) -> None:
        self.data, self.recipe, self.stream, self.taught = data, recipe, stream, taught

    def _frames(self, data: DataSet, config: Augment, rng: np.random.Generator) -> Callable[[], Sample]:
        """Return a function that gives the next augmented frame of `data`."""
        worker = get_worker_info()
        height, width = (side * max(config.zoom) for side in self.recipe.input_size)

        room = _CACHE_BYTES
        if worker:
            room = int(_CACHE_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / worker.num_workers)
        capacity, own = int(room / (4 * height * width)), np.arange(len(data.photos))
        if worker and len(own) > max(capacity, worker.num_workers):
            own = own[worker.id :: worker.num_workers]  # Each loader then has only its part to cache.

        @lru_cache(maxsize=capacity)
        def load(index: int) -> Sample:
            return load_sample(data.photos[index], self.data.classes, (height, width))

        def shuffled() -> Iterator[Sample]:
            while True:
                yield from map(load, rng.permutation(own).tolist())

        return partial(augmented, shuffled().__next__, self.recipe.input_size, config, rng)

    def __iter__(self) -> Iterator[Batch]:
        recipe, worker = self.recipe, get_worker_info()
        if worker:
            cv2.setNumThreads(1)
            keep_freed_memory(everything=True)
        rng = np.random.default_rng([recipe.schedule.seed, *self.stream, worker.id if worker else 0])
        labelled = taught = self._frames(self.data, recipe.augment, rng)
        if self.taught:
            zoom = recipe.teaching.zoom or recipe.augment.zoom
            taught = self._frames(self.taught, recipe.augment.model_copy(update={"zoom": zoom}), rng)
        while True:
            sources = rng.random(recipe.schedule.batch_size) < recipe.teaching.share
            yield to_batch([taught() if own else labelled() for own in sources], recipe, rng)
