"""Selective-kernel attention (cluster paper, section 2.3.2).

split:   U_k = conv_k(X) for k = 1, 3, 5
fuse:    z = fc(mean over pixels of U_1 + U_3 + U_5)
select:  V = sum_k softmax_k(fc_k(z)) U_k
"""

from torch import Tensor, nn

from zb_training.model.layers import conv_relu

_KERNELS = (1, 3, 5)


class SkAttention(nn.Module):
    """Mixes three depthwise convolutions with weights that depend on the whole map."""

    def __init__(self, channels: int, *, norm: bool) -> None:
        super().__init__()
        self.split = nn.ModuleList(conv_relu(channels, channels, k, norm=norm, groups=channels) for k in _KERNELS)
        hidden = max(channels // 16, 16)
        self.fuse = conv_relu(channels, hidden, 1, norm=False)
        self.select = nn.Conv2d(hidden, channels * len(_KERNELS), 1)

    def forward(self, features: Tensor) -> Tensor:
        a, b, c = (branch(features) for branch in self.split)
        summary = (a + b + c).mean((2, 3), keepdim=True)
        weights = self.select(self.fuse(summary)).unflatten(1, (len(_KERNELS), -1)).softmax(1).to(a.dtype)
        return a * weights[:, 0] + b * weights[:, 1] + c * weights[:, 2]
