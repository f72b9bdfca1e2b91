"""Clusters at the tips of twigs."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from zb_perception.geometry.vectors import length, unit
from zb_training.synth.parts import FIRST_OBJECT, Parts, Surface, colour
from zb_training.synth.pruning_rules import UP
from zb_training.synth.textures import MOTTLE
from zb_training.synth.tree import Branch

_GREEN = (58, 105), (0.35, 0.72), (0.5, 0.85)
_RED = (-18, 14), (0.55, 0.9), (0.45, 0.85)
_PURPLE = (-60, -10), (0.3, 0.75), (0.2, 0.5)
_BLUE_BLACK = (-135, -60), (0.15, 0.5), (0.15, 0.42)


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


def _loose(rng: np.random.Generator, radius: float) -> np.ndarray:
    """A pepper's panicle, along +z from the origin: tufts of berries on a dome."""
    reach = rng.uniform(0.02, 0.038)
    tufts = unit(rng.normal(size=(int(rng.uniform(20, 38) * (reach / 0.027) ** 2), 3)))
    tufts *= rng.uniform(0.2, 1, (len(tufts), 1)) ** 0.4 * reach * (1, 1, rng.uniform(0.7, 1.1))
    berries = (tufts[:, None] + unit(rng.normal(size=(len(tufts), 6, 3))) * radius * 1.7).reshape(-1, 3)
    return berries - (0, 0, berries[:, 2].min())


def _packed(rng: np.random.Generator, radius: float) -> np.ndarray:
    """A tight, tapering bunch, sometimes with a wing."""
    extent = radius * rng.uniform(9, 24)
    girth, count = radius * rng.uniform(2.8, 5.6), int(rng.uniform(10, 32) * extent / radius)
    along, turn = rng.random(count), rng.uniform(0, 2 * np.pi, count)
    out = girth * np.minimum(0.45 + 3.5 * along, 1.15 - rng.uniform(0.3, 0.85) * along) * rng.uniform(0.6, 1.1, count)
    out *= 1 + rng.uniform(0, 0.6) * (1 - along) * np.maximum(np.cos(turn), 0) ** 2
    return np.column_stack([out * np.cos(turn), out * np.sin(turn), radius + along * extent])


def _apart(berries: np.ndarray, radius: float) -> np.ndarray:
    kept = np.ones(len(berries), bool)
    for first, second in sorted(cKDTree(berries).query_pairs(1.55 * radius)):
        kept[second] &= not kept[first]
    return berries[kept]


def bear_fruit(branches: list[Branch], rng: np.random.Generator, *, pepper: bool) -> tuple[list[Cluster], Parts]:
    """Grow clusters at the twigs' tips. With `pepper` false, they are tight, hanging bunches of larger berries."""
    parts = Parts()
    clusters: list[Cluster] = []
    radius = rng.uniform(0.002, 0.0025) if pepper else rng.uniform(0.0035, 0.009)
    palette = (
        (_GREEN, _RED, _RED, _PURPLE) if pepper else (_GREEN, _GREEN, _GREEN, _RED, _PURPLE, _BLUE_BLACK, _BLUE_BLACK)
    )
    kind = palette[rng.integers(len(palette))]
    ripe, other = (
        colour(rng, *kind),
        colour(rng, *(kind if rng.random() < 0.6 else (_GREEN, _RED, _PURPLE)[rng.integers(3)])),
    )
    surface = Surface(MOTTLE, 4000, rng.uniform(0.03, 0.6), rng.uniform(0, 0.5))
    stem, crop, shade = colour(rng, (10, 90), (0.4, 0.7), (0.35, 0.6)), rng.uniform(0.45, 0.95), rng.uniform(0.5, 2.5)
    for twig in branches:
        if twig.role != "twig" or rng.random() > crop:
            continue
        size = radius * rng.uniform(0.9, 1.1) if not pepper else radius
        local = _apart(_loose(rng, size) if pepper else _packed(rng, size), size)
        axis = unit(twig.tangents[-1] + (0.15 if pepper else -3) * UP)
        side = unit(np.cross(axis, rng.normal(size=3)))
        stalk = twig.points[-1] + 0.006 * axis
        berries = stalk + local @ np.array([side, np.cross(axis, side), axis])
        owner = FIRST_OBJECT + len(branches) + len(clusters)
        ripeness = np.clip(rng.normal(rng.uniform(-0.2, 0.5), 0.3, (len(berries), 1)), 0, 1)
        tints = ripe ** (1 - ripeness) * other**ripeness * np.exp(rng.normal(0, 0.17, (len(berries), 1)))
        # Little light reaches the inner berries.
        outwardness = length((local - local.mean(0)) / np.ptp(local, axis=0))
        tints *= np.minimum(outwardness / np.percentile(outwardness, 40), 1)[:, None] ** shade
        parts.add_balls(berries, size * rng.uniform(0.88, 1.08, len(berries)), tints, surface, owner)
        hub, ends = (stalk + berries.mean(0)) / 2, berries[::8]
        parts.add_tube(np.array([twig.points[-1], stalk, hub]), 0.0012, stem, surface, owner)
        parts.add_cones(np.broadcast_to(hub, ends.shape), ends, np.array(0.0005), stem, surface, owner)
        clusters.append(Cluster(berries, size, stalk, twig))
    return clusters, parts
