"""RoI pooling from a pyramid."""

from torch import Tensor, where

from zb_training.model import integral_pooling, roi_align
from zb_training.model.boxes import centres_and_sizes
from zb_training.model.types import Pyramid
from zb_training.recipe import Pooling


def pool_pyramid(kind: Pooling, pyramid: Pyramid, levels: tuple[int, ...], boxes: Tensor, bins: int) -> Tensor:
    """Pool each of `boxes` [B, R, 4] to [B, R, bins, bins, C]. FPN's rule gives the level: 224 pixels on P4."""
    (first, *coarser), size = sorted(levels), centres_and_sizes(boxes)[1]
    suited = {level: size[..., 0] * size[..., 1] >= (224 * 2.0 ** (level - 4)) ** 2 for level in coarser}
    if kind == "roi_align":
        return roi_align.pool(pyramid, {first: None, **suited}, boxes, bins)
    pooled = integral_pooling.pool(pyramid[first], boxes, bins, 2**first)
    for level, suits in suited.items():
        pooled = where(
            suits[..., None, None, None], integral_pooling.pool(pyramid[level], boxes, bins, 2**level), pooled
        )
    return pooled


def pool_maps(kind: Pooling, pyramid: Pyramid, levels: tuple[int, ...], boxes: Tensor, bins: int) -> Tensor:
    """Pool as `pool_pyramid` does, into a batch for convolutions: [B * R, C, bins, bins]."""
    return pool_pyramid(kind, pyramid, levels, boxes, bins).flatten(0, 1).permute(0, 3, 1, 2)
