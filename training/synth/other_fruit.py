"""Fruit and flowers that are no cluster, and get no label."""

import numpy as np

from zb_perception.geometry.vectors import unit
from zb_training.synth.foliage import LEAFLET, add_blades
from zb_training.synth.parts import FOLIAGE, Parts, Surface, colour, log_uniform, varied
from zb_training.synth.pruning_rules import UP
from zb_training.synth.textures import BLUSH, MOTTLE
from zb_training.synth.tree import Branch, Segments, sideways_of

_GREEN = (55, 95), (0.35, 0.7), (0.5, 0.85)
_YELLOW = (25, 58), (0.5, 0.85), (0.65, 0.92)
_RED = (-12, 12), (0.55, 0.9), (0.35, 0.85)
_PLUM = (-110, -20), (0.3, 0.6), (0.22, 0.5)


def _spurs(branches: list[Branch], rng: np.random.Generator, count: float, most: int) -> np.ndarray:
    """Return `count` points on thin wood, each from one to `most` times."""
    wood = Segments.of(branches)
    points = rng.choice(wood.ends[wood.radii[:, 1] < 0.008], int(count))
    return np.repeat(points, rng.integers(1, most + 1, len(points)), 0)


def hanging_fruit(branches: list[Branch], rng: np.random.Generator, *, cherries: bool) -> Parts:
    """Return apples, pears or plums, or else `cherries` on long stalks, in ones to threes."""
    parts, spurs = Parts(), _spurs(branches, rng, log_uniform(rng, 50, 260), 3 if cherries else 2)
    radius = rng.uniform(0.006, 0.012) if cherries else rng.uniform(0.015, 0.04)
    tint = colour(rng, *(_GREEN, _GREEN, _GREEN, _YELLOW, _RED, _RED, _PLUM)[rng.integers(7)])
    ways, radii = unit(rng.normal(0, 0.6, spurs.shape) - UP), radius * rng.uniform(0.8, 1.1, (len(spurs), 1))
    neck, reach = (0.42, 1.15) if not cherries and rng.random() < 0.4 else (0.95, 0.15)
    tops = spurs + ways * ((0.04 if cherries else 0.018) + neck * radii)
    parts.add_cones(spurs, tops, np.array(0.0009), colour(rng, *_GREEN) * 0.6, Surface(MOTTLE, 500), FOLIAGE)
    skin = Surface(BLUSH, 60 / radius, rng.uniform(0.1, 0.8), 0.2, 0.03)
    parts.add_cones(
        tops, tops + ways * reach * radii, radii * (neck, 1), varied(rng, tint, len(tops), 0.2), skin, FOLIAGE
    )
    calyces = tops + ways * (reach + 0.92) * radii
    parts.add_balls(calyces, radii[:, 0] * (0.09 if cherries else 0.14), tint * 0.15, Surface(MOTTLE, 500), FOLIAGE)
    return parts


def blossom(branches: list[Branch], rng: np.random.Generator) -> Parts:
    """Return bunches of white or pink flowers with five petals."""
    parts, spurs = Parts(), _spurs(branches, rng, log_uniform(rng, 60, 400), 6)
    facing = unit(rng.normal(size=spurs.shape))
    centres, first = spurs + 0.03 * facing, sideways_of(facing, rng)
    turns = np.arange(5)[:, None, None] * 2 * np.pi / 5
    spans = (np.cos(turns) * first + np.sin(turns) * np.cross(facing, first) + 0.3 * facing).reshape(-1, 3)
    tint, stalks = colour(rng, (-35, 5), (0, 0.25), (0.88, 1)), np.tile(centres, (5, 1))
    add_blades(parts, rng, stalks, spans * rng.uniform(0.01, 0.018), np.tile(facing, (5, 1)), tint, LEAFLET * (1, 0.85))
    parts.add_cones(spurs, centres, np.array([0.0006, 0.0022]), colour(rng, *_GREEN), Surface(MOTTLE, 500), FOLIAGE)
    return parts
