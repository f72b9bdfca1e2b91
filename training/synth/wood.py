"""Bark, thorns, buds and knots on a skeleton. Their look depends on girth alone, never on a branch's class."""

import numpy as np

from zb_perception.geometry.vectors import unit
from zb_training.synth import parts as columns
from zb_training.synth.parts import FIRST_OBJECT, Parts, Surface, colour, log_uniform, varied
from zb_training.synth.pruning_rules import UP
from zb_training.synth.textures import BARK, YOUNG_BARK
from zb_training.synth.tree import Branch, Segments, sideways_of

_THICK_M = 0.011
"""The radius from which wood is knotty."""


def bark_colour(rng: np.random.Generator) -> np.ndarray:
    """Draw a random colour of old bark: grey, brown or red, from pale to nearly black."""
    if rng.random() < 0.45:
        return colour(rng, (-20, 60), (0.02, 0.2), (0.33, 0.8))
    return colour(rng, (0, 45), (0.12, 0.5), (0.15, 0.65))


class _Bark:
    def __init__(self, branches: list[Branch], rng: np.random.Generator, gnarl: float) -> None:
        self.rng, self.gnarl, self.parts, self.wood = rng, gnarl, Parts(), Segments.of(branches)
        self.tangents, self.radii, self.owners = (
            self.wood.tangents,
            self.wood.radii[:, :1],
            self.wood.branch + FIRST_OBJECT,
        )
        old = bark_colour(rng)
        young = colour(rng, (-5, 50), (0.2, 0.7), (0.28, 0.78)) if rng.random() < 0.65 else old
        self.age = np.clip(self.radii / rng.uniform(0.006, 0.014) - 0.5, 0, 1)
        self.tints = (young + (old - young) * self.age) * varied(rng, np.ones(3), len(branches), 0.16)[self.wood.branch]
        self.surface = Surface(BARK, log_uniform(rng, 600, 2600), rng.uniform(0, 0.55) ** 2, 0, 0.1 + 0.2 * gnarl)

    def _add(
        self, rows: np.ndarray, a: np.ndarray, b: np.ndarray, radii: np.ndarray, shade: float | np.ndarray
    ) -> None:
        self.parts.add_cones(a, b, radii, self.tints[rows] * shade, self.surface, self.owners[rows])

    def paint_trunk(self) -> None:
        """Whitewash the foot of the trunk, or tie a coloured tape round it."""
        rng, heights, trunk = self.rng, self.wood.starts[:, 2], self.wood.branch == 0
        if rng.random() < 0.12:
            self.tints[trunk & (heights < rng.uniform(0.4, 1))] = colour(rng, (20, 220), (0, 0.08), (0.75, 0.92))
        if rng.random() < 0.25:
            band = trunk & (np.abs(heights - rng.uniform(0.2, 0.7)) < 0.014)
            self.tints[band] = colour(rng, (-140, 60), (0.5, 0.9), (0.6, 0.95))

    def stems(self) -> None:
        """Add the wood itself. Thick wood is lumpy, and flares at the ground."""
        rng, wood = self.rng, self.wood
        phases = rng.uniform(0, 7, (wood.branch[-1] + 1, 1, 4))[wood.branch]
        lumps = np.sin(wood.arcs[..., None] * rng.uniform(8, 80, 4) + phases).sum(2) * (0.008 + 0.07 * self.gnarl)
        heights = np.column_stack([wood.starts[:, 2], wood.ends[:, 2]])
        flare = rng.uniform(0, 0.5) * np.exp(-np.abs(heights) / 0.08)
        swell = lumps * np.minimum(wood.radii, 0.025) + flare * wood.radii
        radii = wood.radii + swell * np.clip(wood.radii / _THICK_M - 1, 0, 1)
        self._add(np.arange(len(radii)), wood.starts, wood.ends, radii, 1)
        rows = self.parts.cones[-1]
        rows[:, columns.ALONG] = wood.arcs[:, 0] + phases[:, 0, 0]
        rows[self.age[:, 0] < 0.4, columns.LAYER] = YOUNG_BARK

    def thorns(self, spacing: float) -> None:
        """Add a pepper's thorns, in pairs at the nodes."""
        rng, rows = self.rng, np.repeat(self.wood.nodes(spacing), 2)
        nodes, radii, tangents = self.wood.ends[rows], self.radii[rows], self.tangents[rows]
        sides = sideways_of(tangents, rng)
        reach = np.minimum(rng.uniform(0.003, 0.014), 2.5 * radii) * rng.uniform(0.5, 1.2, radii.shape)
        feet, foot_radii = nodes + sides * radii * 0.75, np.minimum(0.5 * radii, 0.12 * radii + 0.2 * reach)
        self._add(rows, feet, nodes + sides * (radii + reach) + 0.3 * reach * tangents, foot_radii * (1, 0.1), 1.15)

    def buds(self, spacing: float, swelling: float) -> None:
        """Add a bud at each node of thin wood, where the wood is `swelling` times as thick."""
        rng, rows = self.rng, self.wood.nodes(spacing)
        rows = rows[self.radii[rows, 0] < 0.008]
        nodes, radii, tangents = self.wood.ends[rows], self.radii[rows], self.tangents[rows]
        self._add(rows, nodes - tangents * radii, nodes, radii * (1, swelling), 0.85)
        sides, size = sideways_of(tangents, rng), rng.uniform(0.0012, 0.0022) * swelling
        feet = nodes + sides * radii
        self._add(
            rows, feet, feet + (tangents + 0.6 * sides) * 2.2 * size, size * np.array([1, 0.4]), rng.uniform(0.4, 1.4)
        )

    def spurs(self, spacing: float) -> None:
        """Add short, crooked spurs that end in a fat bud."""
        rng, rows = self.rng, np.flatnonzero(self.rng.random(len(self.radii)) < 0.025 / spacing)
        rows = rows[(self.radii[rows, 0] > 0.003) & (self.radii[rows, 0] < 0.025)]
        aims = unit(sideways_of(self.tangents[rows], rng) + 0.5 * UP)
        sizes = rng.uniform(0.004, 0.022, (len(rows), 1))
        knees = self.wood.ends[rows] + aims * (self.radii[rows] + sizes)
        tips = knees + unit(aims + rng.normal(0, 0.5, aims.shape)) * sizes
        self._add(rows, self.wood.ends[rows], knees, np.array([0.003, 0.0022]), 0.85)
        self._add(rows, knees, tips, np.array([0.002, 0.0026]), 0.75)
        self._add(rows, tips, tips + 0.006 * aims, np.array([0.003, 0.001]), rng.uniform(0.5, 1.6))

    def burrs(self, odds: np.ndarray, count: int, size: float) -> None:
        """Add a heap of `count` dark knots to each piece of thick wood, with its `odds`."""
        rng = self.rng
        rows = np.flatnonzero((rng.random(len(odds)) < odds) & (self.radii[:, 0] > _THICK_M))
        sides, rows = np.repeat(sideways_of(self.tangents[rows], rng), count, 0), np.repeat(rows, count)
        radii, spread = self.radii[rows], np.minimum(self.radii[rows], 0.035) * size
        knots = self.wood.ends[rows] + sides * (radii - 0.35 * spread) + rng.normal(0, 0.3, sides.shape) * spread
        ways = (self.tangents[rows] + rng.normal(0, 0.6, sides.shape)) * spread * 0.4
        sizes = spread * rng.uniform(0.2, 0.6, (len(rows), 2))
        self._add(rows, knots - ways, knots + ways, sizes, rng.uniform(0.35, 1, radii.shape))

    def scars(self) -> None:
        """Add pruning scars to thick wood: a collar, and in it a pale or a weathered face."""
        rng = self.rng
        rows = np.flatnonzero((rng.random(len(self.radii)) < rng.uniform(0, 0.07)) & (self.radii[:, 0] > _THICK_M))
        sides, radii = sideways_of(self.tangents[rows], rng), self.radii[rows]
        sizes = np.minimum(radii, 0.045) * rng.uniform(0.3, 0.6, radii.shape)
        collars = self.wood.ends[rows] + sides * (radii - 0.45 * sizes)
        self._add(rows, collars - sides * sizes, collars, sizes, 0.7)
        faces = np.where(rng.random(radii.shape) < 0.4, (2.4, 2.1, 1.5), 0.3)
        self._add(rows, collars, collars + 0.27 * sides * sizes, 0.8 * sizes, faces)


def add_bark(branches: list[Branch], rng: np.random.Generator, *, pepper: bool, vine: bool = False) -> Parts:
    """Return the bark, buds and knots of `branches`. A `pepper` has thorns, and a `vine` is gnarled."""
    bark = _Bark(branches, rng, rng.uniform(0.4, 1.3) if vine else rng.random() ** 3)
    spacing = rng.uniform(0.06, 0.11) if vine else rng.uniform(0.025, 0.08)
    bark.paint_trunk()
    bark.stems()
    bark.scars()
    bark.buds(spacing, rng.uniform(1.02, 1.12) if pepper else rng.uniform(1.1, 1.45))
    bark.burrs(np.full(len(bark.radii), 0.015 + 0.25 * bark.gnarl), 3 if pepper else 6, 0.7 if pepper else 0.9)
    if pepper:
        bark.thorns(spacing)
    elif not vine:
        bark.spurs(log_uniform(rng, 0.04, 0.25))
        graft = bark.wood.ends[:, 2] < rng.uniform(-0.08, 0.16)
        bark.burrs(graft * 1.0, 14, 1.2)
    return bark.parts
