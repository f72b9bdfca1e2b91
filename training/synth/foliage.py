"""Leaves."""

import numpy as np

from zb_perception.geometry.vectors import across, unit
from zb_training.synth.parts import FOLIAGE, Parts, Surface, colour
from zb_training.synth.pruning_rules import UP
from zb_training.synth.textures import MOTTLE
from zb_training.synth.tree import Branch

# Half a blade's outline, from stalk to tip, as (along, across).
_OVATE = np.array([(0, 0), (0.22, 0.42), (0.58, 0.46), (1, 0)])
_LOBED = np.array([(0, 0), (-0.2, 0.25), (0.05, 0.5), (0.27, 0.36), (0.6, 0.52), (0.6, 0.22), (0.8, 0.2), (1, 0)])


def leaf_colour(rng: np.random.Generator) -> np.ndarray:
    """Draw a random leaf colour, in linear RGB."""
    return colour(rng, (70, 145), (0.35, 0.85), (0.28, 0.68))


def add_blades(
    parts: Parts,
    rng: np.random.Generator,
    stalks: np.ndarray,
    spans: np.ndarray,
    normals: np.ndarray,
    tint: np.ndarray,
    breadth: float,
    *,
    lobed: bool = False,
    owner: int = FOLIAGE,
) -> None:
    """Add a leaf blade, folded along its midrib, from each of `stalks` [N, 3] to `stalks + spans`."""
    outline, size = _LOBED if lobed else _OVATE, np.linalg.norm(spans, axis=1)[:, None, None]
    normals = unit(across(normals, unit(spans)))
    sideways, fold = np.cross(unit(spans), normals), rng.normal(0.15, 0.25, (len(spans), 1))
    tints = tint * np.exp(rng.normal(0, 0.22, (len(spans), 1)) + rng.normal(0, 0.1, (len(spans), 3)))
    surface = Surface(MOTTLE, rng.uniform(1000, 3000), rng.uniform(0, 0.45), rng.uniform(0.2, 0.9))
    for side in (-1, 1):
        wing = (side * sideways + fold * normals)[:, None] * size * breadth
        rim = stalks[:, None] + spans[:, None] * outline[:, :1] + wing * outline[:, 1:]
        rim[:, 1:-1] += normals[:, None] * size * rng.normal(0, 0.025, (len(spans), len(outline) - 2, 1))
        for corner in range(1, len(outline) - 1):
            parts.add_triangles(rim[:, [0, corner, corner + 1]], tints, surface, owner)


def leaves(branches: list[Branch], rng: np.random.Generator, tint: np.ndarray, *, pepper: bool) -> Parts:
    """Return pinnate leaves on young wood. With `pepper` false, they are sometimes another plant's broad ones."""
    parts, broad = Parts(), not pepper and rng.random() < 0.7
    spacing = rng.uniform(0.025, 0.08)
    nodes, tangents = [], []
    for branch in branches:
        young = (branch.radii < 0.007) & (branch.arc > 0.04) & (rng.random(len(branch.arc)) < branch.arc[1] / spacing)
        nodes.append(branch.points[young])
        tangents.append(branch.tangents[young])
    starts, tangent = np.concatenate(nodes), np.concatenate(tangents)
    ways = unit(unit(across(rng.normal(size=starts.shape), tangent)) + 0.4 * tangent - 0.15 * UP)
    facing = unit(across(UP * rng.uniform(0.2, 1.2) + rng.normal(0, 0.6, starts.shape), ways))
    ends = starts + ways * rng.uniform(0.06, 0.13, (len(starts), 1))
    parts.add_cones(starts, ends, np.array([0.001, 0.0006]), tint * (1.8, 1.3, 1), Surface(MOTTLE, 1000), FOLIAGE)
    if broad:
        spans = unit(ways - UP) * rng.uniform(0.06, 0.13) * rng.uniform(0.6, 1.3, (len(starts), 1))
        add_blades(parts, rng, ends, spans, facing + ways, tint, rng.uniform(0.8, 1.3), lobed=rng.random() < 0.7)
        return parts
    pairs = rng.integers(2, 5)
    shares = np.r_[np.repeat(np.linspace(0.3, 0.92, pairs), 2), 1][:, None, None]
    sides = np.r_[np.tile([-1, 1], pairs), 0][:, None, None]
    stalks = starts + (ends - starts) * shares
    spans = unit(sides * np.cross(ways, facing) + 0.45 * ways + rng.normal(0, 0.15, stalks.shape))
    spans *= rng.uniform(0.03, 0.06) * (0.7 + 0.4 * shares)
    normals = facing + rng.normal(0, 0.25, stalks.shape)
    stalks, spans, normals = (values.reshape(-1, 3) for values in (stalks, spans, normals))
    add_blades(parts, rng, stalks, spans, normals, tint, rng.uniform(0.45, 0.65))
    return parts
