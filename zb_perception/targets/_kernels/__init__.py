"""The loops over pixels, compiled by Numba. They measure, and leave every decision to the Python around them."""

from zb_perception.targets._kernels import ball, bark, cells, edges, hough, layers, lines, rays, shadows, tracing

__all__ = ["ball", "bark", "cells", "edges", "hough", "layers", "lines", "rays", "shadows", "tracing"]
