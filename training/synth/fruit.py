"""Clusters at the tips of twigs."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from zb_perception.geometry.vectors import length, unit
from zb_training.synth.parts import FIRST_OBJECT, Parts, Surface, colour
from zb_training.synth.pruning_rules import UP
from zb_training.synth.textures import MOTTLE
from zb_training.synth.tree import Branch

_GREEN = (60, 105), (0.3, 0.68), (0.55, 0.88)
_RED = (-18, 14), (0.55, 0.9), (0.45, 0.85)
_PURPLE = (-60, -10), (0.3, 0.75), (0.2, 0.5)
_BLUE_BLACK = (-135, -60), (0.15, 0.5), (0.2, 0.48)
_YELLOW = (45, 70), (0.4, 0.7), (0.6, 0.88)
_MAX_PANICLES, _MAX_BUNCHES = 300, 110


class Cluster(NamedTuple):
    """One cluster of berries, in the world frame."""

    berries: np.ndarray
    berry_radius: float
    stalk: np.ndarray
    """Where the stalk enters the cluster, and is cut."""
    bearer: Branch

    @property
    def centre(self) -> np.ndarray:
        return self.berries.mean(0)


def _panicle(rng: np.random.Generator, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """A pepper's berries, along +z from the origin, and the stalks [N, 2, 3] that bear them.

    Rays of unequal length leave a short axis, and each ends in a lobe of tufts.
    """
    reach, count = rng.uniform(0.02, 0.04), rng.integers(4, 9)
    heights, turns = np.linspace(0.05, 1, count), 2.4 * np.arange(count) + rng.normal(0, 0.5, count)
    out = reach * (1.05 - 0.8 * heights**2) * rng.uniform(0.45, 1.15, count)
    forks = heights[:, None] * UP * reach * rng.uniform(0.5, 1.3)
    lobes = forks + np.column_stack([out * np.cos(turns), out * np.sin(turns), 0.3 * out + 0.006])
    bearing = lobes[rng.integers(count, size=int(rng.uniform(18, 36) * (reach / 0.027) ** 2))]
    tufts = bearing + rng.normal(0, 0.19 * reach, bearing.shape).clip(-0.35 * reach, 0.35 * reach)
    berries = (tufts[:, None] + unit(rng.normal(size=(len(tufts), 5, 3))) * radius * 1.7).reshape(-1, 3)
    stalks = np.stack([np.vstack([np.zeros(3), forks, bearing]), np.vstack([forks[-1], lobes, tufts])], 1)
    return berries[berries[:, 2] > 0], stalks


def _bunch(rng: np.random.Generator, radius: float, fill: float) -> tuple[np.ndarray, np.ndarray]:
    """A lumpy, tapering bunch, sometimes with a wing, and its stalks. `fill` is 1 where it is tight."""
    extent = radius * rng.uniform(9, 25)
    girth, count = radius * rng.uniform(2.8, 5.6), int(fill * 30 * extent / radius)
    along, turn = rng.random(count), rng.uniform(0, 2 * np.pi, count)
    out = girth * np.minimum(0.45 + 3.5 * along, 1.15 - rng.uniform(0.3, 0.85) * along) * rng.uniform(0.6, 1.1, count)
    out *= 1 + rng.uniform(0, 0.9) * (1 - along) ** 2 * np.maximum(np.cos(turn), 0) ** 2
    out *= 1 + 0.2 * np.sin(along * rng.uniform(5, 14) + 2 * turn)
    berries = np.column_stack([out * np.cos(turn), out * np.sin(turn), radius + along * extent])
    ends = np.vstack([0.8 * extent * UP, berries[::25]])
    return berries, np.stack([np.vstack([np.zeros(3), 0.8 * ends[1:] * UP]), ends], 1)


def _apart(berries: np.ndarray, radius: float) -> np.ndarray:
    kept = [True] * len(berries)
    for first, second in sorted(cKDTree(berries).query_pairs(1.55 * radius)):
        if kept[first]:
            kept[second] = False
    return berries[kept]


def bear_fruit(branches: list[Branch], rng: np.random.Generator, *, pepper: bool) -> tuple[list[Cluster], Parts]:
    """Grow clusters at the twigs' tips. With `pepper` false, they are hanging bunches of larger berries."""
    parts = Parts()
    clusters: list[Cluster] = []
    radius = rng.uniform(0.002, 0.0025) if pepper else rng.uniform(0.005, 0.009)
    palette = (
        (_GREEN, _RED, _RED, _PURPLE) if pepper else (*[_GREEN] * 5, _YELLOW, _RED, _PURPLE, _BLUE_BLACK, _BLUE_BLACK)
    )
    kind = palette[rng.integers(len(palette))]
    ripe, other = (
        colour(rng, *kind),
        colour(rng, *(kind if rng.random() < (0.6 if pepper else 0.8) else (_GREEN, _RED, _PURPLE)[rng.integers(3)])),
    )
    surface = Surface(MOTTLE, 4000, rng.uniform(0.03, 0.6), rng.uniform(0.1, 0.9), 0.08)
    stem, crop, shade = colour(rng, (10, 90), (0.4, 0.7), (0.35, 0.6)), rng.uniform(0.45, 0.95), rng.uniform(0.3, 2)
    twigs, fill = [branch for branch in branches if branch.role == "twig"], rng.uniform(0.25, 1.3)
    crop = min(crop, (_MAX_PANICLES if pepper else _MAX_BUNCHES) / len(twigs))
    for twig in twigs:
        if rng.random() > crop:
            continue
        size = radius * rng.uniform(0.9, 1.1) if not pepper else radius
        local, stalks = _panicle(rng, size) if pepper else _bunch(rng, size, fill)
        local = _apart(local, size)
        axis = unit(twig.tangents[-1] + (0.15 if pepper else -5) * UP)
        side = unit(np.cross(axis, rng.normal(size=3)))
        stalk = twig.points[-1] + 0.006 * axis
        frame = np.array([side, np.cross(axis, side), axis])
        berries, stalks = stalk + local @ frame, stalk + stalks @ frame
        owner = FIRST_OBJECT + len(branches) + len(clusters)
        ripeness = np.clip(rng.normal(rng.uniform(-0.2, 0.5), 0.3, (len(berries), 1)), 0, 1)
        tints = ripe ** (1 - ripeness) * other**ripeness * np.exp(rng.normal(0, 0.17, (len(berries), 1)))
        # Little light reaches the inner berries.
        outwardness = length((local - local.mean(0)) / np.ptp(local, axis=0))
        tints *= np.minimum(outwardness / np.percentile(outwardness, 40), 1)[:, None] ** shade
        parts.add_balls(berries, size * rng.uniform(0.88, 1.08, len(berries)), tints, surface, owner)
        parts.add_cones(twig.points[-1:], stalk[None], np.array(0.0012), stem, surface, owner)
        parts.add_cones(stalks[:, 0], stalks[:, 1], np.array([0.0009, 0.0005]), stem, surface, owner)
        clusters.append(Cluster(berries, size, stalk, twig))
    return clusters, parts
