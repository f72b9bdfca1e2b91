"""The loops over pixels, compiled by Numba. They measure, and leave every decision to the Python around them."""

from zb_perception.targets._kernels import ball, bark, edges, layers, lines, rays, tracing

__all__ = ["ball", "bark", "edges", "layers", "lines", "rays", "tracing"]
