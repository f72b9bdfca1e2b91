"""From instances and depth to cuts and picks. docs/targets.md gives the principles and the method."""

from zb_perception.targets._kernels.compiled import compile_kernels, preparing

__all__ = ["compile_kernels", "preparing"]
