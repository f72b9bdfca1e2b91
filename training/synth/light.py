"""Daylight, from overcast to hard sun, and sometimes the robot's lamp."""

from typing import NamedTuple, Self

import numpy as np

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
    lamp: float
    haze: float
    """Per metre."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        """Draw a random light."""
        sun = rng.uniform(0.8, 3) if rng.random() < 0.6 else rng.uniform(0, 0.5)
        warmth = np.array([1, 0, -1]) * rng.uniform(0, 0.2)
        sky = rng.uniform(0.9, 1.5) / (1 + 0.35 * sun)
        return cls(
            heading(rng.uniform(0, 2 * np.pi), rng.uniform(10, 78)),
            sun * (1 + warmth),
            sky * (1 - warmth),
            sky * rng.uniform(0.2, 0.8) * np.array([1.1, 1, 0.75]),
            rng.uniform(0.3, 1),
            rng.uniform(0.1, 0.7) * (rng.random() < 0.12),
            rng.uniform(0, 0.03),
        )
