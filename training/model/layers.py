"""Small building blocks."""

from torch import Tensor, nn


def conv_relu(inputs: int, outputs: int, kernel: int, *, norm: bool, groups: int = 1) -> nn.Sequential:
    """Return a convolution that keeps the map's size, an optional batch norm, and a ReLU."""
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=not norm)
    if norm:
        return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    return nn.Sequential(conv, nn.ReLU(inplace=True))


def start_small(layer: nn.Linear | nn.Conv2d, std: float = 0.01) -> None:
    """Make an output layer start near zero."""
    nn.init.normal_(layer.weight, std=std)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def rows(features: Tensor, width: int) -> Tensor:
    """Reshape [B, A * width, H, W] to [B, H * W * A, width]."""
    return features.permute(0, 2, 3, 1).reshape(features.shape[0], -1, width)
