"""Fusing P2 detail into the mask branch (cluster paper, figure 7 and table 2)."""

import torch
from timm.layers.cbam import CbamModule
from timm.layers.coord_attn import CoordAttn
from torch import Tensor, nn

from zb_training.model.layers import conv_relu
from zb_training.model.sk_attention import SkAttention
from zb_training.recipe import Attention


class DetailFusion(nn.Module):
    """Concatenate mask features with detail, bring them back to one width, and weigh them by attention."""

    def __init__(self, kind: Attention, channels: int, detail_channels: int, *, norm: bool) -> None:
        super().__init__()
        self.mix = conv_relu(channels + detail_channels, channels, 1, norm=norm)
        self.attention: nn.Module
        if kind == "sk":
            self.attention = SkAttention(channels, norm=norm)
        elif kind == "ca":
            self.attention = CoordAttn(channels)
        else:
            self.attention = CbamModule(channels, rd_channels=max(channels // 16, 8))

    def forward(self, features: Tensor, detail: Tensor) -> Tensor:
        return self.attention(self.mix(torch.cat([features, detail], 1)))
