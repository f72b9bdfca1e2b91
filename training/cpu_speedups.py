"""Changes that speed up training on a CPU and leave its results as they are."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from timm.optim import muon
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight


def run_muon_in_fp32() -> None:
    """timm's Muon has no option for this, and where bf16 is emulated its step takes longer than the network's."""
    muon.zeropower_via_newtonschulz = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)


class _Depthwise(torch.autograd.Function):
    """oneDNN's fast depthwise gradients need a kernel at most 3 wide (weights), and fp32 if strided (input)."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride = stride
        return F.conv2d(x, weight, None, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, weight), stride = ctx.saved_tensors, ctx.stride
        channels, kernel = len(weight), weight.shape[-1]
        dtype = torch.float32 if stride > 1 else x.dtype
        like_x = torch.empty_like(x, dtype=dtype)
        grad_x = torch.ops.aten.convolution_backward(
            *(grad.to(dtype), like_x, weight.to(dtype), None, [stride] * 2, [kernel // 2] * 2, [1, 1]),
            *(False, [0, 0], channels, [True, False, False]),
        )[0]
        padded = F.pad(x, [kernel // 2] * 4)
        height, width = (grad.shape[2] - 1) * stride + kernel, (grad.shape[3] - 1) * stride + 3
        grad_weight = torch.empty_like(weight)
        for left in range(0, kernel - 1, 2):
            strip = padded[..., :height, left : left + width].contiguous(memory_format=torch.channels_last)
            grad_weight[..., left : left + 3] = conv2d_weight(
                strip, (channels, 1, kernel, 3), grad, stride, groups=channels
            )
        return grad_x.to(x.dtype), grad_weight, None


class _DepthwiseConv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled("cpu"):
            x = x.to(torch.get_autocast_dtype("cpu"))
        return _Depthwise.apply(x, self.weight.to(x.dtype), self.stride[0])


def use_fast_depthwise(model: nn.Module) -> None:
    for conv in model.modules():
        if type(conv) is nn.Conv2d and conv.groups == conv.in_channels == conv.out_channels and conv.bias is None:
            kernel, stride = conv.kernel_size[0], conv.stride[0]
            shape = conv.kernel_size, conv.stride, conv.padding, conv.dilation
            if (
                shape == ((kernel,) * 2, (stride,) * 2, (kernel // 2,) * 2, (1, 1))
                and kernel % 2
                and kernel * stride > 3
            ):
                conv.__class__ = _DepthwiseConv
