"""Ellipses, which tell apart shoots that share a box.

An ellipse is a Gaussian [..., 5]: centre x, y and covariance xx, xy, yy. The two diagonals of one box have the same
box but very different ellipses, and so have two parallel shoots a few pixels apart.
"""

import torch
from torch import Tensor

from zb_training.model.boxes import centres_and_sizes

# Added to every variance, so that an error of a pixel does not make two views of one twig differ.
_BLUR_VARIANCE = 2.5**2


def from_moments(moments: Tensor) -> Tensor:
    """Convert masks' moments [..., 5] to ellipses, with a blur that forgives an error of a pixel."""
    x, y, xx, xy, yy = moments.unbind(-1)
    return torch.stack([x, y, xx + _BLUR_VARIANCE, xy, yy + _BLUR_VARIANCE], -1)


def from_boxes(boxes: Tensor) -> Tensor:
    """Return the ellipses of filled boxes."""
    centre, size = centres_and_sizes(boxes)
    xx, yy = (size * size / 12).unbind(-1)
    return from_moments(torch.cat([centre, torch.stack([xx, xx * 0, yy], -1)], -1))


def decode(values: Tensor, anchors: Tensor) -> Tensor:
    """Network outputs (tx, ty, m, a, b) to ellipses.

    The root of the covariance is S = s exp([[m + a, b], [b, m - a]]), with s a quarter of the anchor's size, and the
    centre lies S t from the anchor's. Unlike an angle and two lengths, this has no seam and no singular circle.
    """
    origin, size = centres_and_sizes(anchors)
    tx, ty, m, a, b = values.unbind(-1)
    radius = (a * a + b * b + 1e-4).sqrt()
    scale = (size[..., 0] * size[..., 1]).sqrt() / 4 * m.clamp(-3, 3).exp()
    stretch = radius.clamp(max=2.5).exp()
    cosh, sinh = scale * (stretch + 1 / stretch) / 2, scale * (stretch - 1 / stretch) / (2 * radius)
    p, q, r = cosh + sinh * a, sinh * b, cosh - sinh * a
    x, y = origin[..., 0] + p * tx + q * ty, origin[..., 1] + q * tx + r * ty
    return torch.stack([x, y, p * p + q * q, q * (p + r), q * q + r * r], -1)


def _determinant(xx: Tensor, xy: Tensor, yy: Tensor) -> Tensor:
    return (xx * yy - xy * xy).clamp(min=1e-2)


def _distance_parts(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The distance is the first, plus half the logarithm of the second."""
    ax, ay, *a_cov = a.unbind(-1)
    bx, by, *b_cov = b.unbind(-1)
    xx, xy, yy = (p / 2 + q / 2 for p, q in zip(a_cov, b_cov, strict=True))
    dx, dy, determinant = ax - bx, ay - by, _determinant(xx, xy, yy)
    shift = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (8 * determinant)
    return shift - _determinant(*a_cov).log() / 4 - _determinant(*b_cov).log() / 4, determinant


def distance(a: Tensor, b: Tensor) -> Tensor:
    """Bhattacharyya distance of ellipses that broadcast: d' C^-1 d / 8 + ln(|C| / sqrt(|A| |B|)) / 2, C their mean."""
    rest, determinant = _distance_parts(a, b)
    return rest + determinant.log() / 2


def near(a: Tensor, b: Tensor, limit: float) -> Tensor:
    """`distance(a, b) < limit`, with no logarithm for each pair: OpenVINO's is slow."""
    rest, determinant = _distance_parts(a, b)
    return determinant < (2 * (limit - rest)).exp()


def whitening(ellipses: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return p, q and r, with which the squared Mahalanobis distance is (p dx + q dy)^2 + (r dy)^2.

    In this form, no large terms cancel.
    """
    xx, xy, yy = ellipses[..., 2:].unbind(-1)
    across = (yy / _determinant(xx, xy, yy)).sqrt()
    return across, -across * xy / yy, 1 / yy.sqrt()


def squared_radius(ellipses: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Return the squared Mahalanobis distance of the pixels `x`, `y` from ellipses."""
    (p, q, r), dx, dy = whitening(ellipses), x - ellipses[..., 0], y - ellipses[..., 1]
    return (p * dx + q * dy).square() + (r * dy).square()
