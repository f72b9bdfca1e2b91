"""What stands around a tree: ground, weeds, other trees and the photographer's cloth."""

import cv2
import numpy as np

from zb_perception.geometry.vectors import length, unit
from zb_training.synth.foliage import DIAMOND, LEAFLET, add_blades, leaf_colour
from zb_training.synth.parts import SCENERY, Parts, Surface, colour, log_uniform, varied
from zb_training.synth.pruning_rules import UP
from zb_training.synth.textures import BARK, EARTH, GRASS, MOTTLE, SOIL, STRAW, SWARD
from zb_training.synth.tree import Branch, Segments, heading
from zb_training.synth.wood import bark_colour

_LEVEL = np.array([1, 1, 0])
_FAR_LEAVES, _FAR_PIECES = 40_000, 22_000


def _strewn(rng: np.random.Generator, count: float, spread_m: float) -> np.ndarray:
    return rng.normal(0, spread_m, (int(count), 3)) * _LEVEL


def _litter(parts: Parts, rng: np.random.Generator) -> None:
    """Add clods or stones, prunings, dead leaves and windfalls."""
    clods, earth = _strewn(rng, 5000 * rng.random() ** 1.5, 0.9), Surface(SOIL, 1500, 0, 0, 0.5)
    sizes = 0.003 + rng.exponential(rng.uniform(0.002, 0.006), (len(clods), 2))
    ends = clods + rng.normal(0, 0.012, clods.shape)
    parts.add_cones(clods, ends, sizes, varied(rng, np.ones(3), len(clods), 0.3), earth, SCENERY)
    sticks = _strewn(rng, 1200 * rng.random() ** 2, 1.1) + 0.004 * UP
    ends, tints = (
        sticks + rng.normal(0, (0.06, 0.06, 0.006), sticks.shape),
        varied(rng, colour(rng, *STRAW), len(sticks), 0.5),
    )
    parts.add_cones(
        sticks, ends, rng.uniform(0.0007, 0.0028, (len(sticks), 1)), 0.6 * tints, Surface(MOTTLE, 900), SCENERY
    )
    fallen = _strewn(rng, 2500 * rng.random() ** 3, 1.2) + 0.012 * UP
    spans, normals = rng.normal(0, (0.03, 0.03, 0.006), fallen.shape), UP + rng.normal(0, 0.4, fallen.shape)
    add_blades(parts, rng, fallen, spans, normals, colour(rng, *EARTH), DIAMOND * (1, 0.6), SCENERY)
    windfalls = _strewn(rng, rng.uniform(0, 90) * (rng.random() < 0.2), 1) + 0.012 * UP
    tints = varied(rng, colour(rng, (0, 80), (0.3, 0.6), (0.6, 0.85)), len(windfalls), 0.3)
    parts.add_balls(windfalls, rng.uniform(0.012, 0.028, len(windfalls)), tints, Surface(MOTTLE, 900, 0.3), SCENERY)


def _weeds(parts: Parts, rng: np.random.Generator, bare_m: float) -> None:
    """Add tufts of grass, few of them within `bare_m` of the row, and rosettes of broad leaves."""
    tufts = _strewn(rng, 1400 * rng.random() ** 1.5, 1.7)
    tufts = tufts[(np.abs(tufts[:, 1]) > bare_m) | (rng.random(len(tufts)) < 0.08)]
    feet = np.repeat(tufts, 14, 0) + _strewn(rng, 14 * len(tufts), 0.04)
    heights = np.repeat(rng.uniform(0.4, 1.2, (len(tufts), 1)), 14, 0) * log_uniform(rng, 0.04, 0.16)
    tips = feet + (UP + rng.normal(0, (0.55, 0.55, 0.25), feet.shape)) * heights
    tints = np.repeat(varied(rng, colour(rng, *(GRASS if rng.random() < 0.7 else STRAW)), len(tufts), 0.35), 14, 0)
    corners = np.stack([feet, feet + rng.normal(0, 0.005, feet.shape), tips], 1)
    parts.add_triangles(corners, 1.3 * tints, Surface(MOTTLE, 500, 0.1, 0.8), SCENERY)
    stalks = np.repeat(_strewn(rng, 150 * rng.random() ** 3, 1.2), 12, 0)
    stalks[:, 2] = rng.uniform(0, log_uniform(rng, 0.03, 0.2), len(stalks))
    spans = unit(rng.normal(size=stalks.shape) * _LEVEL + 0.5 * UP) * rng.uniform(0.03, 0.09, (len(stalks), 1))
    add_blades(
        parts, rng, stalks, spans, UP + rng.normal(0, 0.3, spans.shape), leaf_colour(rng), LEAFLET * (1, 0.4), SCENERY
    )


def ground(rng: np.random.Generator, row_spacing: float = 4) -> Parts:
    """Return soil, grass, or grass with a ragged strip of soil under each row along x, and what lies on it."""
    parts, cover = Parts(), str(rng.choice(["soil", "grass", "strips"], p=[0.27, 0.2, 0.53]))
    soil, sward = (Surface(layer, log_uniform(rng, 150, 600), 0, 0, rng.uniform(0.15, 0.45)) for layer in (SOIL, SWARD))
    corners = np.array([[[-80, -50, 0], [80, -50, 0], [0, 90, 0]]], float)
    parts.add_triangles(corners, np.ones(3), soil if cover == "soil" else sward, SCENERY)
    bare_m, x = rng.uniform(0.35, 1.1), 2 * np.sinh(np.linspace(-3, 3, 200))
    for row in range(-2, 5) if cover == "strips" else ():
        ragged = cv2.blur(rng.normal(0, 0.15, (2, len(x))), (5, 1))
        y = row * row_spacing + bare_m * np.array([[-1], [1]]) + ragged
        parts.add_sheet(np.stack(np.broadcast_arrays(x, y, 0.002), -1), np.ones(3), soil, SCENERY)
    _litter(parts, rng)
    _weeds(parts, rng, {"soil": 2, "grass": 0, "strips": bare_m}[cover])
    return parts


def _coarse_tree(branches: list[Branch], rng: np.random.Generator, leaf_tint: np.ndarray | None, count: int) -> Parts:
    """Return a tree with so little detail that a scene can hold `count` copies of it."""
    parts, wood = Parts(), Segments.of(branches, 5)
    rows = np.argsort(-wood.radii[:, 0], kind="stable")[: _FAR_PIECES // count // (1 if leaf_tint is None else 3)]
    radii = np.maximum(wood.radii[rows], 0.0035)
    parts.add_cones(wood.starts[rows], wood.ends[rows], radii, bark_colour(rng), Surface(BARK, 500, 0, 0, 0.3), SCENERY)
    if leaf_tint is not None:
        stalks = rng.choice(wood.ends[wood.radii[:, 1] < 0.008], int(_FAR_LEAVES / count * rng.uniform(0.4, 1)))
        stalks += rng.normal(0, 0.09, stalks.shape)
        spans = (
            unit(rng.normal(size=stalks.shape) - 0.7 * UP)
            * rng.uniform(0.1, 0.18)
            * rng.uniform(0.6, 1.2, (len(stalks), 1))
        )
        tints = varied(rng, 1.2 * leaf_tint, len(stalks), 0.45)
        add_blades(parts, rng, stalks, spans, rng.normal(size=stalks.shape), tints, DIAMOND * (1, 0.75), SCENERY)
        apples = stalks[: len(stalks) // 12 * (rng.random() < 0.3)]
        tints = varied(rng, colour(rng, (-10, 80), (0.4, 0.8), (0.55, 0.85)), len(apples), 0.3)
        parts.add_balls(
            apples, np.full(len(apples), rng.uniform(0.02, 0.04)), tints, Surface(MOTTLE, 500, 0.3), SCENERY
        )
    return parts


def _planted(
    tree: Parts, rng: np.random.Generator, feet: list[np.ndarray], turns: np.ndarray, scale: np.ndarray
) -> Parts:
    parts = Parts()
    for foot, turn, shade in zip(feet, turns, varied(rng, np.ones(3), len(feet), 0.2), strict=True):
        upwards = UP * rng.uniform(0.85, 1.25) + rng.normal(0, 0.04, 3)
        parts += tree.placed(np.array([heading(turn, 90), heading(turn + np.pi / 2, 90), upwards]) * scale, foot, shade)
    return parts


def ring_of_trees(branches: list[Branch], rng: np.random.Generator, leaf_tint: np.ndarray | None) -> Parts:
    """Return coarse copies of a tree all round it, far enough that no robot would work on them from here."""
    count = int(rng.choice([0, 10, 20, 32], p=[0.06, 0.2, 0.37, 0.37]))
    if not count:
        return Parts()
    spread = max(length(branch.points[-1, :2]) for branch in branches)
    azimuths = 2 * np.pi * np.arange(count) / count + rng.normal(0, 0.2, count)
    feet = [heading(azimuth, 90) * (spread + rng.uniform(2.8, 3.6 + count / 12)) for azimuth in azimuths]
    tree = _coarse_tree(branches, rng, leaf_tint, count)
    narrowing = min(rng.uniform(1.5, 2.3) / spread, 1.2)
    return _planted(tree, rng, feet, rng.uniform(0, 7, count), np.array([narrowing, narrowing, rng.uniform(0.9, 1.4)]))


def rows_of_trees(
    branches: list[Branch], rng: np.random.Generator, leaf_tint: np.ndarray | None, row_spacing: float
) -> Parts:
    """Return rows along x of coarse copies of a trellised plant, on its +y side, with their posts and hoses."""
    parts, gap, rows = Parts(), rng.uniform(0.9, 1.7), range(1, 1 + rng.choice([0, 2, 3, 4], p=[0.08, 0.22, 0.4, 0.3]))
    if not rows:
        return parts
    feet = [
        np.array([x, row * row_spacing, 0]) for row in rows for x in np.arange(-5 - row, 5 + row, gap) + rng.random()
    ]
    turns = np.pi * rng.integers(2, size=len(feet)) + rng.normal(0, 0.12, len(feet))
    posts, plain = np.array(feet[:: rng.integers(2, 6)]) + np.array([gap / 2, 0, 0]), Surface(MOTTLE, 300)
    tint = colour(rng, (20, 120), (0, 0.3), (0.4, 0.85))
    parts.add_cones(posts, posts + rng.uniform(1.8, 3) * UP, np.array(rng.uniform(0.015, 0.055)), tint, plain, SCENERY)
    hoses = np.array([(-12, row * row_spacing, rng.uniform(0, 0.45)) for row in rows])
    parts.add_cones(hoses, hoses * (-1, 1, 1), np.array(0.009), np.full(3, 0.02), plain, SCENERY)
    return parts + _planted(_coarse_tree(branches, rng, leaf_tint, len(feet)), rng, feet, turns, np.ones(3))


def cloth(centre: np.ndarray, facing: np.ndarray, rng: np.random.Generator) -> Parts:
    """Return a hanging backdrop with folds."""
    parts, sideways, half = Parts(), unit(np.cross(facing, UP)), rng.uniform(1, 2.6)
    x, z = np.meshgrid(np.linspace(-half, half, 300), np.linspace(-half, half, 12))
    folds = np.sum([np.sin(x * rate + rng.uniform(0, 7)) / rate for rate in rng.uniform(4, 30, 4)], axis=0)
    x = x + rng.normal(0, 0.1) * z
    grid = centre + x[..., None] * sideways + z[..., None] * UP + folds[..., None] * facing * rng.uniform(0.02, 0.2)
    tint = colour(rng, (0, 360), (0, 0.08) if rng.random() < 0.5 else (0.3, 0.85), (0.35, 0.95))
    parts.add_sheet(grid, tint, Surface(MOTTLE, 0, 0, 0.4), SCENERY)
    return parts
