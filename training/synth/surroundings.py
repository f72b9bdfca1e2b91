"""What stands around a tree: ground, grass, other trees, hardware and the photographer's cloth."""

import numpy as np

from zb_perception.geometry.vectors import unit
from zb_training.synth.foliage import add_blades
from zb_training.synth.parts import HARDWARE, SCENERY, Parts, Surface, colour
from zb_training.synth.pruning_rules import UP
from zb_training.synth.textures import BARK, GROUND, MOTTLE
from zb_training.synth.tree import Branch, heading


def ground(rng: np.random.Generator) -> Parts:
    """Return the soil and its grass."""
    parts = Parts()
    corners = np.array([[[-80, -50, 0], [80, -50, 0], [0, 90, 0]]], float)
    parts.add_triangles(corners, np.ones(3), Surface(GROUND, rng.uniform(70, 300)), SCENERY)
    if rng.random() < 0.35:
        tufts = rng.uniform(-5, 5, (rng.integers(100, 700), 1, 3)) * (1, 1, 0)
        feet = (tufts + rng.normal(0, 0.05, (len(tufts), 12, 3)) * (1, 1, 0)).reshape(-1, 3)
        tips = feet + (UP + rng.normal(0, 0.45, feet.shape)) * rng.uniform(0.05, 0.25)
        corners = np.stack([feet, feet + rng.normal(0, 0.007, feet.shape), tips], 1)
        tints = colour(rng, (35, 110), (0.3, 0.8), (0.4, 0.85)) * np.exp(rng.normal(0, 0.3, (len(feet), 1)))
        parts.add_triangles(corners, tints, Surface(MOTTLE, 500, 0, 0.5), SCENERY)
    return parts


def neighbours(branches: list[Branch], rng: np.random.Generator, leaf_tint: np.ndarray | None) -> Parts:
    """Return a ring of coarse copies of a tree, far enough that no robot would work on them from here."""
    parts, lines = Parts(), [(b.points[::4], b.radii[::4]) for b in branches if b.role != "twig"]
    a, b = np.concatenate([p[:-1] for p, _ in lines]), np.concatenate([p[1:] for p, _ in lines])
    radii = np.concatenate([np.column_stack([r[:-1], r[1:]]) for _, r in lines])
    spread, tint = np.linalg.norm(b[:, :2], axis=1).max(), colour(rng, (5, 45), (0.1, 0.5), (0.25, 0.7))
    count, lobed = int(rng.choice([0, 8, 16, 32], p=[0.1, 0.2, 0.35, 0.35])), rng.random() < 0.3
    for number in range(count):
        scale, turn = min(rng.uniform(1.4, 2.4) / spread, 1.2), rng.uniform(0, 2 * np.pi)
        shape = scale * np.array([heading(turn, 90), heading(turn + np.pi / 2, 90), UP * rng.uniform(1, 1.5)])
        foot = heading(2 * np.pi * number / count + rng.normal(0, 0.2), 90) * (spread + rng.uniform(2.8, 4 + count / 8))
        parts.add_cones(
            a @ shape + foot, b @ shape + foot, radii * rng.uniform(0.8, 1.5), tint, Surface(BARK, 800), SCENERY
        )
        if leaf_tint is not None:
            stalks = b[rng.integers(len(b), size=min(1200, 16000 // count) // (2 if lobed else 1))] @ shape + foot
            stalks += rng.normal(0, 0.18, stalks.shape)
            spans = unit(rng.normal(size=stalks.shape) - UP) * rng.uniform(0.12, 0.24)
            normals = rng.normal(size=stalks.shape)
            add_blades(parts, rng, stalks, spans, normals, leaf_tint * 1.3, 0.8, lobed=lobed, owner=SCENERY)
    return parts


def hardware(places: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> Parts:
    """Return wires, hoses and poles near some of `places`, each a point and the level direction of its row."""
    parts, along = Parts(), np.linspace(-4, 4, 81)[:, None]
    metal = Surface(MOTTLE, 600, rng.uniform(0.1, 0.8))
    for point, row in places:
        way = unit(row + rng.normal(0, (0.25, 0.25, 0.04)))
        for _ in range(rng.choice(4, p=[0.6, 0.2, 0.12, 0.08])):
            line = point + rng.normal(0, (0.12, 0.12, 0.2)) + along[::4] * way
            parts.add_tube(
                line, rng.uniform(0.001, 0.002), colour(rng, (0, 240), (0, 0.15), (0.2, 0.9)), metal, HARDWARE
            )
        if rng.random() < 0.16:
            sag = np.cos(along * rng.uniform(1, 5) + rng.uniform(0, 7)) * rng.uniform(0, 0.05) * UP
            tint = (
                colour(rng, (200, 240), (0, 0.25), (0.08, 0.25))
                if rng.random() < 0.75
                else colour(rng, (90, 260), (0.4, 0.9), (0.4, 0.8))
            )
            parts.add_tube(
                point + rng.normal(0, 0.16, 3) + along * way + sag, rng.uniform(0.006, 0.011), tint, metal, HARDWARE
            )
        if rng.random() < 0.2:
            top = point + way * rng.choice([-1, 1]) * rng.uniform(0.08, 0.5) + rng.normal(0, 0.1, 3)
            line = top + along[::4] / 2 * unit(UP + rng.normal(0, 0.03, 3))
            tint = (
                colour(rng, (20, 230), (0, 0.2), (0.4, 0.95))
                if rng.random() < 0.7
                else colour(rng, (30, 150), (0.2, 0.5), (0.4, 0.8))
            )
            parts.add_tube(line, rng.uniform(0.012, 0.04), tint, metal, HARDWARE)
    return parts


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
