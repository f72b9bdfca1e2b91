"""Bark, thorns and knots on a skeleton. Their look depends on girth alone, never on a branch's class."""

import numpy as np

from zb_perception.geometry.vectors import across, unit
from zb_training.synth.parts import FIRST_OBJECT, Parts, Surface, colour
from zb_training.synth.textures import BARK
from zb_training.synth.tree import Branch


def add_bark(branches: list[Branch], rng: np.random.Generator, *, pepper: bool) -> Parts:
    """Return the bark, thorns and knots of `branches`. With `pepper` false, it has buds in place of thorns."""
    parts = Parts()
    old = colour(rng, (0, 50), (0.03, 0.45), (0.17, 0.72))
    young = colour(rng, (-5, 60), (0.15, 0.7), (0.3, 0.8)) if rng.random() < 0.65 else old
    surface = Surface(BARK, np.exp(rng.uniform(np.log(400), np.log(3500))), rng.uniform(0, 0.5) ** 2)
    coming_of_age = rng.uniform(0.005, 0.016)
    thorn_length, thorn_spacing = rng.uniform(0.003, 0.014 if pepper else 0.005), rng.uniform(0.025, 0.08)
    gnarl = rng.random() ** (3 if pepper else 0.7)
    for owner, branch in enumerate(branches, FIRST_OBJECT):
        shade = np.exp(rng.normal(0, 0.18) + rng.normal(0, 0.04, 3))
        age = np.clip(branch.radii / coming_of_age - 0.5, 0, 1)[:, None]
        tints = (young + (old - young) * age) * shade
        parts.add_tube(branch.points, branch.radii, tints[:-1], surface, owner)

        # Pepper bears its thorns in pairs, at the nodes.
        arcs = np.repeat(np.arange(rng.uniform(0.02, 0.06), branch.arc[-1], thorn_spacing), 2)
        near = np.searchsorted(branch.arc, arcs)
        nodes, radii, tangents = branch.at(arcs), branch.radius_at(arcs)[:, None], branch.tangents[near]
        sides = unit(across(rng.normal(size=nodes.shape), tangents))
        reach = np.minimum(thorn_length, 2.5 * radii) * rng.uniform(0.5, 1.2, radii.shape)
        feet, foot_radii = nodes + sides * radii * 0.75, np.minimum(0.5 * radii, 0.12 * radii + 0.2 * reach)
        tips = nodes + sides * (radii + reach) + 0.3 * reach * tangents
        parts.add_cones(feet, tips, foot_radii * (1, 0.1), tints[near] * 1.15, surface, owner)

        knotty = (radii[:, 0] > 0.011) & (rng.random(len(arcs)) < 0.5 * gnarl)
        knots = nodes + np.cross(sides, tangents) * radii * rng.uniform(0.4, 0.75, radii.shape)
        # Ridges and burrs: short, dark, and at all angles.
        for _ in range(1 if pepper else 3):
            ways = (tangents + rng.normal(0, 0.6, nodes.shape)) * radii
            sizes = radii * rng.uniform(0.2, 0.7, (len(arcs), 2))
            shades = tints[near] * rng.uniform(0.4, 1.1, radii.shape)
            knots = knots + rng.normal(0, 0.2, nodes.shape) * radii
            parts.add_cones(
                (knots - ways)[knotty], (knots + ways)[knotty], sizes[knotty], shades[knotty], surface, owner
            )
    return parts
