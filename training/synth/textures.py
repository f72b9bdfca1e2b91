"""Textures made of noise and strokes. No photo goes into a scene."""

import cv2
import numpy as np

from zb_training.synth.painting import SIDE, embossed, noise, patches, scatter, shaded, strokes
from zb_training.synth.parts import colour, log_uniform

BARK, YOUNG_BARK, MOTTLE, BLUSH, LEAF, SOIL, SWARD, WAVES, HORIZON = range(9)
"""Layers. All but the last two multiply a part's colour. WAVES is relief, and HORIZON is what lies beyond all parts."""
HORIZON_SINE = 0.8
"""HORIZON's rows span the sine of the elevation, from this down to its negative."""
LEAF_TEXELS = 150
"""The length of LEAF's midrib, which starts at the texture's origin."""
EARTH = (12, 42), (0.12, 0.6), (0.35, 0.78)
STRAW = (30, 55), (0.15, 0.45), (0.6, 0.9)
GRASS = (60, 115), (0.3, 0.7), (0.35, 0.7)
_WHITE = np.ones(3)


def _smooth_bark(rng: np.random.Generator) -> np.ndarray:
    """Bark with fine wrinkles, and lenticels that are dots or run across it."""
    image = patches(rng, _WHITE, np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.1, 3)), noise(rng, 1.3, 1.5))
    lenticels = np.full(3, rng.choice([0.45, 1.9]))
    scatter(rng, image, lenticels, int(1500 * rng.random() ** 2), (0.4, log_uniform(rng, 0.5, 7)), 2)
    return shaded(image, noise(rng, rng.uniform(0.6, 1.1), log_uniform(rng, 0.3, 4)) * rng.uniform(0.05, 0.28))


def _old_bark(rng: np.random.Generator, rough: float) -> np.ndarray:
    """Bark that is furrowed, stringy or flaky with the odds `rough`, and may bear lichen, moss and scars."""
    image = _smooth_bark(rng)
    if rng.random() < rough:
        kind = rng.integers(3)
        if kind == 0:
            ridges = np.abs(noise(rng, 1.2, rng.uniform(3, 8), lowest=rng.uniform(8, 25))).clip(0, 1) ** 0.6
            image = shaded(image, (ridges - 0.7) * rng.uniform(0.8, 2.2) + 0.25 * embossed(ridges))
        elif kind == 1:
            image = shaded(image, noise(rng, 0.9, rng.uniform(5, 14), lowest=10) * rng.uniform(0.35, 0.8))
        else:
            plates = np.floor(1.3 * noise(rng, 1.7, rng.uniform(1, 3.5), lowest=rng.uniform(5, 16)))
            image = shaded(image, np.sin(plates * 2.4) * rng.uniform(0.1, 0.45) + 0.35 * embossed(plates).clip(-3, 1.5))
    for growth, odds in (((2, 2.3, 2), 0.25), ((2.2, 1.9, 0.5), 0.08), ((0.7, 1.05, 0.35), 0.15)):  # Lichens, moss.
        if rng.random() < odds:
            cover = (3 * (noise(rng, 1.15, lowest=3) - rng.uniform(0.4, 1.5))).clip(0, 1)[..., None]
            image *= 1 + cover * (np.array(growth, np.float32) - 1)
    scatter(rng, image, np.full(3, 0.35), int(rng.integers(25)), (2, 3), 5)
    return image


def _mottle(rng: np.random.Generator) -> np.ndarray:
    return shaded(np.ones((SIDE, SIDE, 3), np.float32), noise(rng, rng.uniform(1, 1.5), 4) * rng.uniform(0.06, 0.25))


def _blush(rng: np.random.Generator) -> np.ndarray:
    return patches(rng, _WHITE, np.array([1.3, 0.3, 0.5]) ** rng.uniform(0, 1.5), 0.5 * noise(rng, 1.6, 2, lowest=3))


def _leaf(rng: np.random.Generator, lobed: bool) -> np.ndarray:
    """Veins: a midrib with side veins, or five of those from one point."""
    veins, count = np.zeros((SIDE, SIDE), np.uint8), 4 if lobed else int(rng.integers(6, 13))
    feet = np.tile(np.linspace(0.08, 0.85, count), 2)
    tips = feet + (0.15 if lobed else 0.5) * np.exp(0.85j * np.repeat([-1, 1], count))
    for turn in (0, -0.85, 0.85, -1.8, 1.8)[: 5 if lobed else 1]:
        for lines, value in ((np.column_stack([feet, tips]), 140), (np.array([[0, 1 + 0j]]), 255)):
            ends = lines * np.exp(1j * turn) * LEAF_TEXELS
            cv2.polylines(veins, (np.stack([ends.real, ends.imag], -1) + SIDE // 2).astype(np.int32), False, value, 2)
    share = np.roll(cv2.blur(veins, (2, 2)), (SIDE // 2, SIDE // 2), (0, 1)) * np.float32(rng.uniform(0.2, 1.2) / 255)
    quilting = embossed(cv2.blur(share, (7, 7))) * rng.uniform(0, 0.035)
    return shaded(cv2.merge([1 + 1.3 * share, 1 + share, 1 + 0.8 * share]), 0.08 * noise(rng, 1) + quilting)


def _soil(rng: np.random.Generator) -> np.ndarray:
    earth = colour(rng, *EARTH)
    image = patches(rng, earth, earth * 0.6 if rng.random() < 0.6 else colour(rng, *GRASS), noise(rng, 1.1) - 0.8)
    image = shaded(image, embossed(noise(rng, rng.uniform(1, 1.6), side=SIDE)) * rng.uniform(0.15, 0.6))
    scatter(rng, image, earth * 1.2, int(rng.integers(3000)), (1.5, 1.5), 3)
    scatter(rng, image, colour(rng, *STRAW), int(9000 * rng.random() ** 3), (rng.uniform(3, 12),) * 2, 1)
    return image


def _sward(rng: np.random.Generator) -> np.ndarray:
    grass, dry = colour(rng, *(GRASS if rng.random() < 0.7 else STRAW)), colour(rng, *STRAW)
    image = patches(rng, grass, dry * 0.7, noise(rng, 1.3) - 0.8)
    for tint in (grass, dry):
        scatter(rng, image, tint, int(8000 * rng.random() ** 2), (4, 4), 1)
    return shaded(image, noise(rng, rng.uniform(0.5, 1), side=SIDE) * rng.uniform(0.2, 0.55))


def _waves(rng: np.random.Generator) -> np.ndarray:
    return cv2.merge([noise(rng, 1.7, side=128, lowest=8) for _ in range(3)])


def _far_trees(rng: np.random.Generator, image: np.ndarray, leaf_tint: np.ndarray | None) -> None:
    """Paint a wood or an orchard's far rows: stems that fork three times, with or without leaves."""
    bark, height = colour(rng, (5, 45), (0.1, 0.45), (0.2, 0.58)), log_uniform(rng, 14, 100)
    starts = rng.uniform((0, SIDE / 2), (SIDE, SIDE / 2 + 4), (int(rng.uniform(1500, 5000) / height), 2))
    spans = rng.normal((0, -height), (0.08 * height, 0.3 * height), starts.shape)
    for level in range(4):
        strokes(rng, image, bark, starts, spans, 2 if level == 0 and height > 25 else 1)
        starts, spans = np.repeat(starts, 3, 0), np.repeat(spans, 3, 0)
        starts += spans * rng.uniform(0.3, 1, (len(starts), 1))
        spans = 0.5 * spans + rng.normal(0, 0.3 * height * 0.65**level, spans.shape)
    if leaf_tint is not None:
        starts = starts[rng.integers(len(starts), size=int(250 * height))]
        strokes(rng, image, leaf_tint, starts + rng.normal(0, 4, starts.shape), rng.normal(0, 1.5, starts.shape), 2)


def _horizon(rng: np.random.Generator, leaf_tint: np.ndarray | None) -> np.ndarray:
    sine = np.linspace(HORIZON_SINE, -HORIZON_SINE, SIDE, dtype=np.float32)[:, None]
    blue = colour(rng, (205, 222), (0.4, 0.75) if rng.random() < 0.45 else (0.02, 0.3), (0.85, 1)) * rng.uniform(
        0.8, 1.4
    )
    image = patches(rng, blue, np.full(3, rng.uniform(0.7, 1.4)), 0.7 * noise(rng, 1.7, 2.5) - 2 * sine)
    first, second = (colour(rng, (20, 130), (0.1, 0.5), (0.2, 0.55)) for _ in range(2))
    land = shaded(patches(rng, first, second, noise(rng, 1.2, 3)), noise(rng, 0.7) * rng.uniform(0.1, 0.5))
    land += (blue * 0.15 * rng.random() ** 2).astype(np.float32)
    ridge = rng.uniform(0.1, 0.6) ** 2 * (1 + 0.2 * noise(rng, rng.uniform(2, 2.8))[:1])
    cv2.copyTo(land, (sine < np.maximum(ridge, 0.01)).view(np.uint8), image)
    for _ in range(rng.choice(3, p=[0.15, 0.45, 0.4])):
        _far_trees(rng, image, leaf_tint)
    return image


def make_textures(rng: np.random.Generator, leaf_tint: np.ndarray | None = None, *, vine: bool = False) -> np.ndarray:
    """Return all textures, as linear RGB [layers, SIDE, SIDE, 3]. Far trees are bare unless there is a `leaf_tint`."""
    plant = _old_bark(rng, 0.95 if vine else 0.45), _smooth_bark(rng), _mottle(rng), _blush(rng), _leaf(rng, vine)
    return np.stack([*plant, _soil(rng), _sward(rng), _waves(rng), _horizon(rng, leaf_tint)], dtype=np.float32)
