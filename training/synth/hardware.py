"""Wires, hoses, posts, gloves and tools near the wood.

All are cones of the owner HARDWARE, some millimetres long and no thinner at their start than at their end. So one
table of capsules tells what a blade could hit.
"""

from collections.abc import Iterator

import numpy as np

from zb_perception.geometry.vectors import distance_to_line, unit
from zb_training.synth import parts as columns
from zb_training.synth.parts import HARDWARE, Parts, Surface, colour, log_uniform
from zb_training.synth.pruning_rules import UP
from zb_training.synth.sites import Site
from zb_training.synth.textures import MOTTLE
from zb_training.synth.tree import sideways_of
from zb_training.synth.trellis import ROW

_ALONG = np.linspace(-4, 4, 81)[:, None]
_CLEAR_OF_THE_LENS_M = 0.12


def _tube(rng: np.random.Generator, points: np.ndarray, radius: float, tint: np.ndarray) -> Parts:
    parts = Parts()
    parts.add_tube(points, radius, tint, Surface(MOTTLE, log_uniform(rng, 400, 2500), rng.uniform(0.05, 0.7)), HARDWARE)
    return parts


def _wire(rng: np.random.Generator, point: np.ndarray, way: np.ndarray) -> Parts:
    return _tube(
        rng, point + _ALONG[::4] * way, rng.uniform(0.001, 0.002), colour(rng, (0, 240), (0, 0.15), (0.2, 0.9))
    )


def _hose(rng: np.random.Generator, point: np.ndarray, way: np.ndarray) -> Parts:
    sag = np.cos(_ALONG * rng.uniform(1, 5) + rng.uniform(0, 7)) * rng.uniform(0, 0.05) * UP
    black, bright = ((200, 240), (0, 0.3), (0.08, 0.32)), ((90, 260), (0.4, 0.9), (0.4, 0.8))
    tint = colour(rng, *(black if rng.random() < 0.8 else bright))
    return _tube(rng, point + _ALONG * way + sag, rng.uniform(0.006, 0.011), tint)


def _post(rng: np.random.Generator, point: np.ndarray, radius: float) -> Parts:
    """A straight post or stake: of steel or concrete, or of treated wood or bamboo."""
    grey, wooden = ((20, 230), (0, 0.2), (0.4, 0.95)), ((35, 150), (0.2, 0.5), (0.45, 0.85))
    tint = colour(rng, *(grey if rng.random() < 0.6 else wooden))
    return _tube(rng, point + _ALONG[::4] / 2 * unit(UP + rng.normal(0, 0.03, 3)), radius, tint)


def hand(rng: np.random.Generator, palm: np.ndarray, reach: np.ndarray) -> Parts:
    """A gloved hand on a sleeve that comes along `reach`, mostly with secateurs."""
    parts, across = Parts(), sideways_of(reach, rng)
    frame = np.array([reach, across, np.cross(reach, across)])
    glove, sleeve = (colour(rng, (0, 360), (0, 0.85), (0.15, 0.95)) for _ in range(2))
    cloth, steel = Surface(MOTTLE, 2500, 0.03, 0, 0.3), Surface(MOTTLE, 1500, 0.9)

    def limb(points: list, radii: list[float], tint: np.ndarray, surface: Surface) -> None:
        parts.add_tube(palm + np.array(points) @ frame, np.array(radii), tint, surface, HARDWARE)

    limb([(-0.6, 0, 0.05), (-0.3, 0, 0), (-0.11, 0, 0)], [0.052, 0.046, 0.035], sleeve, cloth)
    grip = rng.uniform(0.2, 1.2)
    for y in (-0.03, -0.01, 0.01, 0.03):
        limb([(-0.1, y / 2, 0), (0.03, y, 0)], [0.02, 0.014], glove, cloth)
        bends = grip * np.arange(1, 4) * rng.uniform(0.7, 1)
        steps = 0.028 * np.column_stack([np.cos(bends), np.full(3, 4 * y), np.sin(bends)])
        limb(np.vstack([(0.03, y, 0), steps]).cumsum(0).tolist(), [0.0115, 0.011, 0.01, 0.009], glove, cloth)
    limb([(-0.05, 0.02, 0), (-0.01, 0.055, 0.02), (0.03, 0.06, 0.04)], [0.017, 0.012, 0.01], glove, cloth)
    handles = colour(rng, (-10, 50), (0.7, 0.95), (0.2, 0.95))
    for side in (-1, 1) if rng.random() < 0.7 else ():
        pivot = (0.06, 0.07, 0.03)
        limb([pivot, (0.03 + 0.02 * side, 0.02, 0.03), (0.03 * side, -0.07, 0.03)], [0.008] * 3, handles, steel)
        blade = [pivot, (0.07 - 0.014 * side, 0.1, 0.03), (0.085 - 0.012 * side, 0.13, 0.03)]
        limb(blade, [0.008, 0.007, 0.001], np.full(3, rng.uniform(0.05, 0.5)), steel)
    return parts


def _near(site: Site, rng: np.random.Generator, odds: float) -> Iterator[Parts]:
    point, way = site.focus, unit(site.sideways + rng.normal(0, (0.25, 0.25, 0.04)))
    for _ in range(rng.choice(4, p=[0.6, 0.2, 0.12, 0.08]) * (rng.random() < odds)):
        yield _wire(rng, point + rng.normal(0, (0.12, 0.12, 0.2)), way)
    if rng.random() < 0.16 * odds:
        yield _hose(rng, point + rng.normal(0, 0.16, 3), way)
    if rng.random() < 0.2 * odds:
        beside = way * rng.choice([-1, 1]) * rng.uniform(0.08, 0.5) + rng.normal(0, 0.1, 3)
        yield _post(rng, point + beside, rng.uniform(0.012, 0.04))
    if rng.random() < 0.04 * odds**0.5:
        reach = unit(way * rng.choice([-1, 1]) + rng.uniform(0, 1) * UP + 0.5 * unit(site.focus - site.eye))
        yield hand(rng, point - reach * rng.uniform(0.12, 0.22) + rng.normal(0, 0.03, 3), reach)


def _trellis(rng: np.random.Generator) -> Iterator[Parts]:
    for height in np.arange(rng.uniform(0.2, 0.8), 2.2, rng.uniform(0.25, 0.6)) if rng.random() < 0.85 else ():
        yield _wire(rng, np.array([0, rng.normal(0, 0.05), height]), unit(ROW + rng.normal(0, 0.01, 3)))
    if rng.random() < 0.6:
        yield _hose(rng, np.array([0, rng.normal(-0.05, 0.12), max(rng.uniform(-0.25, 0.55), 0.03)]), ROW)
    if rng.random() < 0.5:
        yield _post(rng, np.array([rng.choice([-1, 1]) * rng.uniform(0.3, 1.2), 0.05, 1]), rng.uniform(0.018, 0.06))
    if rng.random() < 0.25:
        yield _post(rng, np.array([rng.normal(0, 0.08), 0.07, 0.3]), rng.uniform(0.005, 0.013))


def hardware(sites: list[Site], rng: np.random.Generator, *, trellised: bool) -> Parts:
    """Return what people have put near `sites`, and along the row if it is `trellised`. None of it covers a lens."""
    pieces = [piece for site in sites for piece in _near(site, rng, 0.15 if trellised else 1)]
    parts, eyes = Parts(), np.array([site.eye for site in sites])
    for piece in [*pieces, *(_trellis(rng) if trellised else ())]:
        line = np.concatenate(piece.cones)[:, columns.A]
        if distance_to_line(eyes, line)[0].min() > _CLEAR_OF_THE_LENS_M:
            parts += piece
    return parts
