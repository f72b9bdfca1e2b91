"""What flows between the stages of the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

type Pyramid = dict[int, Tensor]
"""Level l to features [B, C, H / 2^l, W / 2^l]."""


class Truth(NamedTuple):
    """The labelled instances of a batch. Every image has G slots, and the unused ones hold a box of one empty pixel."""

    present: Tensor  # [B, G] bool
    boxes: Tensor  # [B, G, 4] xyxy
    labels: Tensor  # [B, G], from 0; negative where the class is not known
    moments: Tensor  # [B, G, 5] centroid x, y and covariance xx, xy, yy of each mask
    outlines: Tensor  # [B, G, N, 2] points on each mask's outline, xy
    areas: Tensor  # [B, G] pixels
    cover: dict[int, Tensor]  # Pyramid level to [B, G, cells]: the share of each cell that each mask covers
    pixels: Tensor  # [P] bool: the crops of all masks, row by row, one after another
    crops: Tensor  # [B, G, 5] each crop's x, y, width, height and first index in `pixels`
    ignore: Tensor  # [B, H, W] bool: crowd regions, which teach neither object nor background

    def pixel_indices(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """Return the column and row under `places` [..., 2], or those of the nearest pixel for a place outside."""
        x, y = places.long().unbind(-1)
        return x.clamp(0, self.ignore.shape[2] - 1), y.clamp(0, self.ignore.shape[1] - 1)

    def masks_at(self, images: Tensor, instances: Tensor, places: Tensor) -> Tensor:
        """Return whether `places` [R, ..., 2] lie on the masks that `images` [R] and `instances` [R] name."""
        x, y = self.pixel_indices(places)
        left, top, width, height, first = self.crops[images, instances].T.reshape(5, -1, *[1] * (x.ndim - 1))
        x, y = x - left, y - top
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        return inside & self.pixels[(first + y * width + x) * inside]


class Detections(NamedTuple):
    """The graph's outputs: D slots, of which the unused have score 0."""

    boxes: Tensor  # [B, D, 4] xyxy
    scores: Tensor  # [B, D]
    class_probs: Tensor  # [B, D, classes], summing to 1
    masks: Tensor  # [B, D, h, w] logits over the box with its margin, or [B, D, C + 6] terms if there is a basis
    overflow_score: Tensor  # [B, 1] best score for which there was no slot
    mask_basis: Tensor | None = None  # [B, h, w, C]

    def present(self) -> list[Tensor]:
        """Return the outputs that this model has, in the graph's order."""
        return [field for field in self if field is not None]


def take(values: Tensor, index: Tensor) -> Tensor:
    """Gather the rows `index` [B, K] of `values` [B, N, ...]."""
    batch, count = values.shape[:2]
    if batch > 1:
        index = index + count * torch.arange(batch, device=index.device)[:, None]
    return values.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape)


@dataclass(frozen=True)
class Regions:
    """Scored boxes [B, R, 4]. Seeded ones also have an ellipse [B, R, 5] and their cell's features [B, R, C]."""

    boxes: Tensor
    scores: Tensor
    ellipses: Tensor | None = None
    seeds: Tensor | None = None

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        """Apply `function` to each of the tensors."""
        ellipses, seeds = (None if field is None else function(field) for field in (self.ellipses, self.seeds))
        return type(self)(function(self.boxes), function(self.scores), ellipses, seeds)

    def take(self, index: Tensor) -> Self:
        """Return the regions `index` [B, K]."""
        return self.map(lambda field: take(field, index))
