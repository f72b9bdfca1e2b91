"""A frozen vision transformer as the source of C4 and C5.

Its features were learnt from real photos and never change, so heads that read them carry over from generated scenes to
real trees. It sees patches of 16 pixels, which is too coarse for thin wood: C2 and C3 come from a convolutional stem.
"""

from typing import Any

import timm
import torch
import torch.nn.functional as F
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from zb_perception.errors import ZbError
from zb_training.model.layers import conv_relu

FROZEN_PREFIX = "backbone.foundation.transformer."
"""Of the weights that are fetched by name, and so are left out of a weights file."""
_PATCH, _POSITIONS, _WIDTH = 16, 37, 128
# The depths, as shares of the transformer's, whose tokens are read. Early ones hold shape and late ones meaning.
_TAPS = (0.5, 0.75, 1)


def _resampling(cells: int) -> Tensor:
    """Return the matrix [cells, _POSITIONS] that resamples one axis of the position embedding."""
    identity = torch.eye(_POSITIONS)[None, None]
    return F.interpolate(identity, (cells, _POSITIONS), mode="bicubic", antialias=True)[0, 0]


class _Context(nn.Sequential):
    """An inverted residual block. Stacked, they let a cell see where its branch begins and ends."""

    def __init__(self) -> None:
        inner = 2 * _WIDTH
        spread = conv_relu(inner, inner, 5, norm=True, groups=inner)
        super().__init__(conv_relu(_WIDTH, inner, 1, norm=True), spread, *conv_relu(inner, _WIDTH, 1, norm=True)[:2])

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class Foundation(nn.Module):
    """Gives C4 and C5 from the transformer's tokens and the stem's C3."""

    channels = (_WIDTH, _WIDTH)
    transformer: Any
    down: Tensor
    across: Tensor

    def __init__(self, name: str, c3_channels: int, size_hw: tuple[int, int], pretrained: bool) -> None:
        super().__init__()
        # timm resamples the patch kernel, so that a token lies on a cell of stride 16 with no resizing of the image.
        sizing: dict[str, Any] = {"patch_size": _PATCH, "img_size": _PATCH * _POSITIONS}
        try:
            transformer: Any = timm.create_model(name, pretrained=pretrained, num_classes=0, **sizing)
        except (OSError, RuntimeError, TypeError) as error:
            raise ZbError(f"cannot load the foundation backbone {name}: {error}") from error
        plain = isinstance(transformer, VisionTransformer)
        if not plain or transformer.no_embed_class or transformer.num_prefix_tokens != 1:
            raise ZbError(f"backbone.foundation: {name} is not a plain vision transformer with one class token")
        self.transformer = transformer.requires_grad_(False)
        self.register_buffer("down", _resampling(size_hw[0] // _PATCH), persistent=False)
        self.register_buffer("across", _resampling(size_hw[1] // _PATCH), persistent=False)
        self.taps = [round(share * len(self.transformer.blocks)) for share in _TAPS]
        self.from_tokens = conv_relu(len(_TAPS) * transformer.embed_dim, _WIDTH, 1, norm=True)[:2]
        self.from_stem = nn.Sequential(nn.Conv2d(c3_channels, _WIDTH, 2, 2, bias=False), nn.BatchNorm2d(_WIDTH))
        self.c4 = nn.Sequential(_Context(), _Context())
        self.c5 = nn.Sequential(nn.AvgPool2d(2), _Context(), _Context(), _Context(), _Context())

    def _tokens(self, images: Tensor) -> Tensor:
        """Return the normalised tokens of each tap, [B, taps * C, H / 16, W / 16]."""
        vit = self.transformer
        positions = vit.pos_embed[0, 1:].T.reshape(-1, _POSITIONS, _POSITIONS)
        patches = vit.patch_embed.proj(images) + self.down @ positions @ self.across.T
        first = (vit.cls_token + vit.pos_embed[:, :1]).expand(len(images), -1, -1)
        tokens, tapped = vit.norm_pre(torch.cat([first, patches.flatten(2).transpose(1, 2)], 1)), []
        for depth, block in enumerate(vit.blocks, 1):
            tokens = block(tokens)
            if depth in self.taps:
                tapped.append(vit.norm(tokens)[:, 1:])
        return torch.cat(tapped, 2).unflatten(1, patches.shape[2:]).permute(0, 3, 1, 2)

    def forward(self, images: Tensor, c3: Tensor) -> list[Tensor]:
        """Return C4 and C5 of normalised images [B, 3, H, W]."""
        c4 = self.c4(self.from_tokens(self._tokens(images)) + self.from_stem(c3))
        return [c4, self.c5(c4)]
