"""Leaves."""

import numpy as np

from zb_perception.geometry.vectors import across, length, unit
from zb_training.synth import parts as columns
from zb_training.synth.parts import FOLIAGE, Parts, Surface, colour, log_uniform, varied
from zb_training.synth.plants import Leaf
from zb_training.synth.pruning_rules import UP
from zb_training.synth.textures import LEAF, LEAF_TEXELS, MOTTLE
from zb_training.synth.tree import Branch, Segments, sideways_of

# Half a blade's outline, from stalk to tip, as (along, across).
DIAMOND = np.array([(0, 0), (0.42, 0.5), (1, 0)])
LEAFLET = np.array([(0, 0), (0.18, 0.38), (0.48, 0.5), (0.78, 0.3), (1, 0)])
_OVATE = np.array([(0, 0), (0.05, 0.24), (0.2, 0.43), (0.42, 0.5), (0.65, 0.41), (0.84, 0.2), (1, 0)])


def _lobed_outline(rng: np.random.Generator) -> np.ndarray:
    """Half of a toothed blade with five lobes."""
    turns = np.linspace(2.8, 0, 17)
    sinuses = rng.uniform(0.1, 0.4) * np.sin(turns * np.pi / 0.875) ** 4
    reach = (1 - 0.19 * turns) * (1 - sinuses) * (1 - 0.09 * (np.arange(17) % 2))
    return np.vstack([(0, 0), np.column_stack([reach * np.cos(turns), reach * np.sin(turns)])])


def leaf_colour(rng: np.random.Generator) -> np.ndarray:
    """Draw a random leaf colour, in linear RGB."""
    return colour(rng, (70, 125) if rng.random() < 0.85 else (110, 150), (0.35, 0.75), (0.3, 0.62))


def add_blades(
    parts: Parts,
    rng: np.random.Generator,
    stalks: np.ndarray,
    spans: np.ndarray,
    normals: np.ndarray,
    tint: np.ndarray,
    outline: np.ndarray,
    owner: int = FOLIAGE,
) -> None:
    """Add a curled blade, folded along its midrib, from each of `stalks` [N, 3] to `stalks + spans`."""
    count, midribs, size = len(spans), unit(spans), length(spans)[:, None]
    normals = unit(across(normals, midribs))
    sideways, fold = np.cross(midribs, normals), rng.normal(rng.uniform(-0.1, 0.45), 0.25, (count, 1))
    tints, curl = varied(rng, tint, count, 0.28), rng.normal(-0.15, 0.15, (count, 1))
    surface = Surface(LEAF, 0, rng.uniform(0.03, 0.5), rng.uniform(0.3, 1), rng.uniform(0.08, 0.25))
    weights = np.column_stack([np.ones(len(outline)), outline, (outline**2).sum(1)])
    fan = [(0, corner, corner + 1) for corner in range(1, len(outline) - 1)]
    for side in (-1, 1):
        rim = weights @ np.stack([stalks, spans, (side * sideways + fold * normals) * size, curl * normals * size], 1)
        parts.add_triangles(rim[:, fan].reshape(-1, 3, 3), np.repeat(tints, len(fan), 0), surface, owner)
        rows = parts.triangles[-1].reshape(count, len(fan), columns.COLUMNS)
        rows[..., columns.GRAIN], rows[..., columns.TEXELS] = midribs[:, None], LEAF_TEXELS / size


def _pinnate(parts: Parts, rng: np.random.Generator, starts: np.ndarray, ends: np.ndarray, tint: np.ndarray) -> None:
    ways, pairs = unit(ends - starts), rng.integers(2, 5)
    facing = unit(across(UP * rng.uniform(0.2, 1.2) + rng.normal(0, 0.6, starts.shape), ways))
    shares = np.r_[np.repeat(np.linspace(0.3, 0.92, pairs), 2), 1][:, None, None]
    sides = np.r_[np.tile([-1, 1], pairs), 0][:, None, None]
    stalks = starts + (ends - starts) * shares
    spans = unit(sides * np.cross(ways, facing) + 0.45 * ways + rng.normal(0, 0.15, stalks.shape))
    spans *= rng.uniform(0.03, 0.06) * (0.7 + 0.4 * shares)
    normals = facing + rng.normal(0, 0.25, stalks.shape)
    stalks, spans, normals = (values.reshape(-1, 3) for values in (stalks, spans, normals))
    add_blades(parts, rng, stalks, spans, normals, tint, LEAFLET * (1, rng.uniform(0.42, 0.62)))


def leaves(branches: list[Branch], rng: np.random.Generator, tint: np.ndarray, kind: Leaf) -> Parts:
    """Return the leaves of the young wood of `branches`."""
    parts, wood = Parts(), Segments.of(branches)
    # Leaves to a piece of wood, the most in a tree, and the length of their stalks.
    density, most, stalk_m = {
        "pinnate": (0.025 / rng.uniform(0.025, 0.08), 4000, (0.06, 0.13)),
        "simple": (log_uniform(rng, 0.8, 3.5), 7000, (0.015, 0.06)),
        "lobed": (rng.uniform(0.5, 1.2), 1500, (0.05, 0.14)),
    }[kind]
    odds = density * ((wood.radii[:, 0] < (0.012 if kind == "simple" else 0.007)) & (wood.arcs[:, 1] > 0.04))
    if kind == "lobed":  # Growers thin the leaves around the bunches.
        odds *= np.where(wood.arcs[:, 0] < rng.uniform(0.28, 0.5), log_uniform(rng, 0.07, 0.6), 1)
    rows = np.repeat(np.arange(len(odds)), (odds * min(1, most / odds.sum()) + rng.random(len(odds))).astype(int))
    starts, tangents = wood.starts[rows], wood.tangents[rows]
    ways = unit(sideways_of(tangents, rng) + 0.4 * tangents - 0.15 * UP)
    ends = starts + ways * rng.uniform(*stalk_m, (len(rows), 1))
    parts.add_cones(starts, ends, np.array([0.001, 0.0006]), tint * (1.8, 1.3, 1), Surface(MOTTLE, 1000), FOLIAGE)
    if kind == "pinnate":
        _pinnate(parts, rng, starts, ends, tint)
        return parts
    lobed = kind == "lobed"
    outline = _lobed_outline(rng) if lobed else _OVATE * (1, rng.uniform(0.4, 0.78))
    droop, size = (1.3, rng.uniform(0.065, 0.11)) if lobed else (rng.uniform(0, 1.3), log_uniform(rng, 0.045, 0.125))
    spans = unit(ways - droop * UP + rng.normal(0, 0.3, ways.shape)) * size * rng.uniform(0.55, 1.25, (len(rows), 1))
    normals = 0.6 * UP + ways * (0.4, 1.5, 1) + rng.normal(0, 0.4, ways.shape)
    add_blades(parts, rng, ends, spans, normals, tint, outline)
    return parts
