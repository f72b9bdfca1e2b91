"""RoI pooling as two matrix products, Wy . F . Wx'."""

from torch import Tensor, where

from zb_training.model import integral_pooling, roi_align
from zb_training.model.boxes import centres_and_sizes
from zb_training.model.types import Pyramid
from zb_training.recipe import Pooling

_WEIGHTS = {"integral": integral_pooling.bin_weights, "roi_align": roi_align.bin_weights}


def pool(kind: Pooling, features: Tensor, boxes: Tensor, bins: int, stride: int) -> Tensor:
    """Pool `features` [B, C, H, W] over `boxes` [B, R, 4], in pixels, to [B, R, bins, bins, C]."""
    batch, channels, height, width = features.shape
    x0, y0, x1, y1 = (boxes / stride).unbind(-1)
    along_x = _WEIGHTS[kind](x0, x1, bins, width).flatten(1, 2)
    along_y = _WEIGHTS[kind](y0, y1, bins, height)
    # The width goes first: it is the longer side, so less is left for the second product.
    columns = along_x @ features.permute(0, 3, 2, 1).flatten(2)
    pooled = along_y[:, :, None] @ columns.reshape(batch, boxes.shape[1], bins, height, channels)
    return pooled.transpose(2, 3)


def pool_pyramid(kind: Pooling, pyramid: Pyramid, levels: tuple[int, ...], boxes: Tensor, bins: int) -> Tensor:
    """Pool each box from the level that suits its size (FPN's rule: 224 pixels on P4)."""
    first, *coarser = sorted(levels)
    pooled = pool(kind, pyramid[first], boxes, bins, 2**first)
    size = centres_and_sizes(boxes)[1]
    area = (size[..., 0] * size[..., 1])[..., None, None, None]
    for level in coarser:
        fits = area >= (224 * 2.0 ** (level - 4)) ** 2
        pooled = where(fits, pool(kind, pyramid[level], boxes, bins, 2**level), pooled)
    return pooled


def pool_maps(kind: Pooling, pyramid: Pyramid, levels: tuple[int, ...], boxes: Tensor, bins: int) -> Tensor:
    """The same as a batch for convolutions: [B * R, C, bins, bins]."""
    return pool_pyramid(kind, pyramid, levels, boxes, bins).flatten(0, 1).permute(0, 3, 1, 2)
