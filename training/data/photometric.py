"""Augmentations that move no pixel, and so leave every label true."""

import cv2
import numpy as np

from zb_training.recipe import Augment


def _recolour(image: np.ndarray, config: Augment, rng: np.random.Generator) -> np.ndarray:
    """Brightness, contrast, saturation, hue and white balance, as one colour matrix."""
    strengths = (config.brightness, config.contrast, 1.3 * config.colour)
    brightness, contrast, saturation = np.exp(rng.uniform(-1, 1, 3) * strengths)
    hue_turn = cv2.Rodrigues(np.full(3, rng.uniform(-1, 1) * config.colour * 0.5))[0]
    matrix = (saturation * np.eye(3) + (1 - saturation) / 3) @ hue_turn
    gains = brightness * np.exp(rng.uniform(-1, 1, 3) * config.colour * 0.15)
    return cv2.transform(image, gains[:, None] * np.column_stack([contrast * matrix, np.full(3, 110 * (1 - contrast))]))


def relight(image: np.ndarray, config: Augment, rng: np.random.Generator) -> np.ndarray:
    """Return an RGB image with random blur, sharpening, colour changes and noise."""
    if rng.random() < config.blur:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.2))
    if rng.random() < config.sharpen:
        amount = rng.uniform(0.3, 1.5)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), 1), -amount, 0)
    image = _recolour(image, config, rng)
    if rng.random() < config.noise:
        noise = rng.standard_normal(image.shape, np.float32) * rng.uniform(2, 12)
        image = (image + noise).clip(0, 255).astype(np.uint8)
    return image
