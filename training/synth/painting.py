"""The noise and the strokes from which textures are painted."""

import cv2
import numpy as np

from zb_training.synth.parts import varied

SIDE = 512
_SHADES = 12


def noise(
    rng: np.random.Generator, roughness: float, stretch: float = 1, side: int = 256, lowest: float = 1
) -> np.ndarray:
    """Return tileable noise [SIDE, SIDE] with deviation 1, its grain `stretch` times as long as it is high.

    Its spectrum falls with the power `roughness`, from about `lowest` waves a side.
    """
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side) * stretch).astype(np.float32)
    spectrum = rng.standard_normal((*frequency.shape, 2), np.float32).view(np.complex64)[..., 0]
    field = np.fft.irfft2(spectrum * (frequency + np.float32(lowest / side)) ** np.float32(-roughness))
    return cv2.resize(((field - field.mean()) / field.std()).astype(np.float32), (SIDE, SIDE))


def embossed(heights: np.ndarray) -> np.ndarray:
    """Return the light and shade, with deviation 1, of `heights` under a slanting light."""
    slope = heights - np.roll(heights, (2, 1), (0, 1))
    return slope / slope.std()


def shaded(image: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Return `image` times the exponential of `field` [SIDE, SIDE]."""
    return image * cv2.merge([np.exp(field, dtype=np.float32)] * 3)


def patches(rng: np.random.Generator, first: np.ndarray, second: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Return an image of the colour `first`, with patches of `second` where `field` is high."""
    share = np.clip((field + rng.normal(0, 0.7)) * rng.uniform(0.4, 2), 0, 1)
    return cv2.merge([share * float(to - start) + float(start) for start, to in zip(first, second, strict=True)])


def strokes(
    rng: np.random.Generator, image: np.ndarray, tint: np.ndarray, starts: np.ndarray, spans: np.ndarray, width: int
) -> None:
    """Draw a line from each of `starts` [N, 2] by `spans`, in shades of `tint`, up to `width` texels wide."""
    starts = np.column_stack([starts[:, 0] % SIDE, starts[:, 1]])
    lines = np.stack([starts, starts + spans], 1).astype(np.int32)
    for number, shade in enumerate(varied(rng, tint, _SHADES, 0.55).tolist()):
        cv2.polylines(image, lines[number::_SHADES], False, shade, 1 + number % width)


def scatter(
    rng: np.random.Generator, image: np.ndarray, tint: np.ndarray, count: int, size_xy: tuple[float, ...], width: int
) -> None:
    """Strew `count` strokes over all of `image`: straws, stones or lenticels."""
    strokes(rng, image, tint, rng.uniform(0, SIDE, (count, 2)), rng.normal(0, size_xy, (count, 2)), width)
