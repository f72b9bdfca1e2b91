"""Changes that speed up training on a CPU and leave its results as they are."""

from typing import Any

import torch
import torch.nn.functional as F
from timm.optim import Muon
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight
from torch.overrides import TorchFunctionMode


class _WithoutBfloat16(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        return func(*args, **kwargs | ({"dtype": torch.float32} if kwargs.get("dtype") is torch.bfloat16 else {}))


class Float32Muon(Muon):
    """Muon that orthogonalises in fp32. timm's has no such option, and emulated bf16 is slower than the network."""

    def step(self, closure: Any = None) -> Any:
        """Run `closure`, which computes the gradients, and then update the weights."""
        with torch.enable_grad():
            loss = closure() if closure else None
        with _WithoutBfloat16():
            super().step()
        return loss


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


class _DepthwiseConv(nn.Module):
    """Shares the weight of the convolution that it replaces, under the same name in the state dict."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.stride = conv.weight, conv.stride[0]

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled("cpu"):
            x = x.to(torch.get_autocast_dtype("cpu"))
        return _Depthwise.apply(x, self.weight.to(x.dtype), self.stride)


def _has_slow_gradient(conv: nn.Conv2d) -> bool:
    if type(conv) is not nn.Conv2d or not conv.groups == conv.in_channels == conv.out_channels or conv.bias is not None:
        return False
    kernel, stride = conv.kernel_size[0], conv.stride[0]
    shape = conv.kernel_size, conv.stride, conv.padding, conv.dilation
    return (
        shape == ((kernel,) * 2, (stride,) * 2, (kernel // 2,) * 2, (1, 1)) and kernel % 2 == 1 and kernel * stride > 3
    )


def use_fast_depthwise(model: nn.Module) -> None:
    """Replace those depthwise convolutions of `model` whose gradients oneDNN computes slowly."""
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Conv2d) and _has_slow_gradient(module):
            model.set_submodule(name, _DepthwiseConv(module))
