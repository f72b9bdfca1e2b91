"""Textures made of noise and strokes. No photo goes into a scene."""

import cv2
import numpy as np

from zb_training.synth.parts import colour

SIDE = 512
BARK, MOTTLE, GROUND, HORIZON = range(4)
"""Layers. The first two multiply a part's colour. HORIZON is what a ray sees that hits nothing."""
HORIZON_SINE = 0.8
"""HORIZON's rows span the sine of the elevation, from this down to its negative."""
_SOILS = (
    ((10, 40), (0.15, 0.7), (0.3, 0.8)),
    ((30, 55), (0.15, 0.45), (0.6, 0.95)),
    ((60, 120), (0.3, 0.8), (0.3, 0.7)),
)


def noise(rng: np.random.Generator, roughness: float, stretch: float = 1, side: int = 256) -> np.ndarray:
    """Return tileable noise [SIDE, SIDE] with deviation 1, its grain `stretch` times as long as it is high."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side) * stretch) + 1 / side
    spectrum = (rng.normal(size=frequency.shape) + 1j * rng.normal(size=frequency.shape)) / frequency**roughness
    field = np.fft.irfft2(spectrum).astype(np.float32)
    return cv2.resize((field - field.mean()) / field.std(), (SIDE, SIDE))


def _patches(rng: np.random.Generator, first: np.ndarray, second: np.ndarray, field: np.ndarray) -> np.ndarray:
    share = np.clip((field + rng.normal(0, 0.7)) * rng.uniform(0.4, 2), 0, 1)[..., None]
    return first.astype(np.float32) * (1 - share) + second.astype(np.float32) * share


def _scatter(
    rng: np.random.Generator, image: np.ndarray, tint: np.ndarray, count: int | np.integer, size: float, thin: bool
) -> None:
    """Straws if `thin`, else stones, clods and dead leaves."""
    tints = (tint * np.exp(rng.normal(0, 0.55, (count, 1)) + rng.normal(0, 0.08, (count, 3)))).tolist()
    starts = rng.integers(0, SIDE, (count, 2))
    ends = (starts + rng.normal(0, size, (count, 2))).astype(int)
    widths = np.ones(count, int) if thin else (1 + rng.exponential(size, count)).astype(int)
    for start, end, shade, width in zip(starts.tolist(), ends.tolist(), tints, widths.tolist(), strict=True):
        cv2.line(image, start, end, shade, width)


def _bark(rng: np.random.Generator) -> np.ndarray:
    grain = noise(rng, rng.uniform(0.6, 1.3), np.exp(rng.uniform(-0.5, 2.3))) * rng.uniform(0.1, 0.8)
    image = _patches(rng, np.ones(3), np.exp(rng.normal(0.2, 0.4) + rng.normal(0, 0.12, 3)), noise(rng, 1.5, 2))
    _scatter(rng, image, np.full(3, 1.8), rng.integers(1200), 1.2, False)
    return image * np.exp(grain)[..., None]


def _mottle(rng: np.random.Generator) -> np.ndarray:
    image = np.ones((SIDE, SIDE, 3), np.float32)
    _scatter(rng, image, np.array([1.5, 1.4, 1.1]), rng.integers(250), 30, True)
    return image * np.exp(noise(rng, rng.uniform(1, 1.7)) * rng.uniform(0.08, 0.3))[..., None]


def _ground(rng: np.random.Generator) -> np.ndarray:
    first, second, litter, stones = (colour(rng, *_SOILS[kind]) for kind in rng.integers(0, (3, 3, 3, 2)))
    image = _patches(rng, first, second, noise(rng, 1.5, rng.uniform(1, 5)))
    _scatter(rng, image, stones, rng.integers(2500), rng.uniform(0.7, 3), False)
    _scatter(rng, image, litter, int(7000 * rng.random() ** 2), rng.uniform(3, 14), True)
    return image * np.exp(noise(rng, rng.uniform(0.4, 1.1), side=SIDE) * rng.uniform(0.15, 0.55))[..., None]


def _horizon(rng: np.random.Generator) -> np.ndarray:
    sine = np.linspace(HORIZON_SINE, -HORIZON_SINE, SIDE, dtype=np.float32)[:, None]
    blue = colour(rng, (200, 225), (0.03, 0.7), (0.8, 1)) * rng.uniform(0.7, 1.6)
    sky = _patches(rng, blue, np.full(3, rng.uniform(0.6, 1.6)), noise(rng, 1.7, 2.5) - 2 * sine)
    first, second = (colour(rng, (15, 150), (0.05, 0.6), (0.15, 0.65)) for _ in range(2))
    land = _patches(rng, first, second, noise(rng, 1.2))
    land *= np.exp(noise(rng, 0.7, rng.uniform(0.2, 2), SIDE) * rng.uniform(0.1, 0.8))[..., None]
    if rng.random() < 0.4:  # A hedge, with light through it.
        _scatter(rng, land, colour(rng, (70, 140), (0.4, 0.8), (0.3, 0.7)), 9000, rng.uniform(0.7, 2), False)
    for x, y, width, height in rng.integers((0, 170, 5, 5), (SIDE, 260, 70, 60), (rng.integers(8), 4)).tolist():
        land[y : y + height, x : x + width] = colour(rng, (0, 360), (0, 0.5), (0.2, 1))
    ridge = rng.uniform(0, 0.7) ** 2 * (1 + 0.4 * noise(rng, rng.uniform(1, 2))[:1]) + 0.02 * noise(rng, 0.8)
    return np.where((sine > ridge)[..., None], sky, land)


def make_textures(rng: np.random.Generator) -> np.ndarray:
    """Return all textures, as linear RGB [layers, SIDE, SIDE, 3]."""
    return np.stack([paint(rng) for paint in (_bark, _mottle, _ground, _horizon)]).astype(np.float32)
