"""Daylight, from overcast to hard sun, and the robot's lamp at night."""

from typing import NamedTuple, Self

import numpy as np

from zb_training.synth.parts import log_uniform
from zb_training.synth.tree import heading


class Light(NamedTuple):
    """The sun, the sky and the lamp of one view."""

    towards_sun: np.ndarray
    sunlight: np.ndarray
    skylight: np.ndarray
    bounce: np.ndarray
    """From the ground."""
    rim_shade: float
    """How far round things darken towards their outline, where their neighbours shade them."""
    lamp: np.ndarray
    haze: float
    """Per metre."""
    sky: float
    """The brightness of the sky as the camera sees it. A high one burns out."""
    land: float
    """That of the land on the horizon."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        """Draw a random daylight."""
        sun = rng.uniform(0.8, 4.5) if rng.random() < 0.6 else rng.uniform(0, 0.5)
        warmth = np.array([1, 0, -1]) * rng.uniform(0, 0.2)
        sky = rng.uniform(0.9, 1.5) / (1 + 0.35 * sun)
        return cls(
            heading(rng.uniform(0, 2 * np.pi), rng.uniform(10, 78)),
            sun * (1 + warmth),
            sky * (1 - warmth),
            sky * rng.uniform(0.2, 0.8) * np.array([1.1, 1, 0.75]),
            rng.uniform(0.3, 1),
            np.full(3, rng.uniform(0.1, 0.7) * (rng.random() < 0.08)),
            0.045 * rng.random() ** 3,
            rng.uniform(0.8, 1.3) if rng.random() < 0.5 else rng.uniform(1.2, 4),
            rng.uniform(0.7, 1.4),
        )

    @classmethod
    def draw_night(cls, rng: np.random.Generator, camera_axis: np.ndarray) -> Self:
        """Draw a lamp on a camera that looks along `camera_axis`, from dusk to full dark."""
        dusk, lamp = log_uniform(rng, 0.002, 0.06), 1 + np.array([1, 0, -1]) * rng.uniform(-0.15, 0.3)
        skylight = dusk * np.array([0.7, 0.9, 1.4])
        return cls(-camera_axis, np.zeros(3), skylight, skylight / 2, 0.5, lamp, 0.1, dusk, dusk / 2)
