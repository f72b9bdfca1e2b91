"""The skeletons of other crops, in a row along x. The pruning rules do not apply to their shoots."""

import numpy as np

from zb_perception.geometry.vectors import unit
from zb_training.synth.parts import log_uniform
from zb_training.synth.pruning_rules import UP
from zb_training.synth.tree import Branch, Grower, heading, sideways_of

ROW = np.array([1.0, 0, 0])


def _trunk(grower: Grower, x: float, height: float, radius: float, top_share: float) -> Branch:
    rng = grower.rng
    line = grower.curve(np.array([x, 0, -0.05]), heading(rng.uniform(0, 7), abs(rng.normal(0, 7))), height, 0.035)
    # Some trunks are as straight as a post.
    line += rng.uniform(0, 0.95) * (np.linspace(line[0], line[-1], len(line)) - line)
    grower.branches.append(Branch(line, radius * np.linspace(1, top_share, len(line)), "trunk"))
    return grower.branches[-1]


def _grow(
    grower: Grower, parent: Branch, fork: int, role: str, aim: np.ndarray, extent: float, radius: float
) -> Branch:
    grower.branches.append(grower.sprout(parent, fork, role, unit(aim), extent, min(radius, 0.8 * parent.radii[fork])))
    return grower.branches[-1]


def grow_central_leaders(rng: np.random.Generator, twig_spacing: float) -> list[Branch]:
    """Grow one or two trees like apples, whose trunk runs to the top. Their limbs are free, or tied level."""
    grower, tied = Grower(rng, rng.uniform(0.5, 1.6)), rng.random() < 0.55
    girth, lowest, shoot_spacing = 0.025 * 5 ** rng.random() ** 2, rng.uniform(0.5, 1.1), log_uniform(rng, 0.1, 0.4)
    for x in [0, rng.choice([-1, 1]) * rng.uniform(0.6, 1.3)][: 1 + (girth < 0.06 and rng.random() < 0.5)]:
        trunk = _trunk(grower, x, rng.uniform(2, 2.5), girth * rng.uniform(0.9, 1.1), rng.uniform(0.35, 0.7))
        for number, at in enumerate(grower.forks(trunk, lowest, rng.uniform(0.09, 0.2) + 0.06 * tied, 0.97)):
            azimuth = np.pi * number + rng.normal(0, 0.12 if tied else 0.8)
            aim = heading(azimuth, rng.normal(88, 5) if tied else rng.uniform(45, 110))
            radius = min(trunk.radii[at] * rng.uniform(0.2, 0.55), 0.035)
            limb = _grow(grower, trunk, at, "limb", aim, rng.uniform(0.4, 0.9) + 18 * radius, radius)
            for fork in grower.forks(limb, trunk.radii[at] + rng.uniform(0.04, 0.2), shoot_spacing, 0.9):
                aim = sideways_of(limb.tangents[fork], rng) + rng.uniform(0, 1.6) * UP + 0.4 * limb.tangents[fork]
                _grow(grower, limb, fork, "shoot", aim, log_uniform(rng, 0.12, 0.7), rng.uniform(0.0025, 0.006))
    grower.twigs(twig_spacing)
    return grower.branches


def grow_cordons(rng: np.random.Generator, *, fruiting: bool) -> list[Branch]:
    """Grow a vine: two level arms that bear canes. If it is `fruiting`, a cane has twigs for bunches near its base."""
    grower, girth = Grower(rng, rng.uniform(1, 2.2)), rng.uniform(0.02, 0.042)
    trunk, spacing = _trunk(grower, 0, rng.uniform(0.55, 1.15), girth, 0.9), rng.uniform(0.08, 0.2)
    sprawl, stout = rng.uniform(0.1, 0.3 if fruiting else 0.7), 1 if fruiting else log_uniform(rng, 0.9, 2.5)
    for side in (-1, 1):
        line = grower.curve(trunk.points[-1], side * ROW, rng.uniform(1.4, 1.8), 0.045)
        # An arm rises from the trunk to its wire, and is tied to it.
        share = np.linspace(0, 1, len(line))[:, None]
        line += rng.uniform(0, 0.15) * np.tanh(9 * share) * UP - share * (line[-1] - line[0]) * (0, 1, 1)
        radii = girth * np.linspace(rng.uniform(0.65, 0.9), rng.uniform(0.45, 0.65), len(line))
        grower.branches.append(arm := Branch(line, radii, "limb", trunk, len(trunk.points) - 1))
        for at in grower.forks(arm, 0.06, spacing, 1):
            for _ in range(rng.integers(1, 3)):
                aim, radius = UP + rng.normal(0, sprawl, 3) * (1.3, 0.7, 0.5), rng.uniform(0.003, 0.0058) * stout
                cane = _grow(grower, arm, at, "shoot", aim, rng.uniform(0.6, 1.2), radius)
                for fork in rng.integers(4, 14, rng.integers(1, 3)) if fruiting else rng.integers(4, 22, 1):
                    extent = rng.uniform(0.025, 0.06 if fruiting else 0.25)
                    _grow(grower, cane, fork, "twig", sideways_of(cane.tangents[fork], rng), extent, 0.002)
    return grower.branches
