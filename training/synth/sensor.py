"""From radiance to the picture that a colour camera gives."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from zb_training.synth.parts import log_uniform
from zb_training.synth.render import Rendering

_WHITE = 1.9
"""The exposed radiance at which the sensor is full."""


def _sunk(depth_m: np.ndarray, radius_px: int, reach_m: float) -> np.ndarray:
    """Return how deep each pixel lies in the shade of its neighbours at `radius_px`, from 0 to 1.

    Opposite neighbours count together, so a slope has no shade. One more than `reach_m` in front casts none.
    """
    (height, width), padded = depth_m.shape, np.pad(depth_m, radius_px, mode="edge")
    shade, slant = np.zeros_like(depth_m), round(0.6 * radius_px)
    for down, right in ((0, radius_px), (radius_px, 0), (slant, slant), (slant, -slant)):
        one, other = (
            depth_m - padded[radius_px + sign * down :, radius_px + sign * right :][:height, :width] for sign in (-1, 1)
        )
        shade += np.clip((one + other) * (6 / reach_m), 0, 1) * np.clip(
            2 - np.maximum(one, other) * (2 / reach_m), 0, 1
        )
    return shade / 4


class Sensor(NamedTuple):
    """A colour camera's exposure, blur and noise. Sizes are pixels of a picture 640 wide."""

    exposure: float
    """The mean grey that the camera aims at, linear."""
    gains: np.ndarray
    saturation: float
    gamma: float
    crevices: float
    """How much darker it is between berries and under leaves."""
    far_blur: float
    blur: float
    smear: np.ndarray
    sharpen: float
    noise: float
    glare: float
    """The share of the light that the lens scatters, which veils the shadows."""
    vignette: float
    contrast: float
    sky_weight: float
    """How much the sky counts when the camera meters. With none, it burns out."""
    jpeg_quality: int

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        """Draw a random sensor."""
        return cls(
            exposure=0.18 * np.exp(rng.normal(0, 0.35)),
            gains=np.exp(rng.normal(0, 0.05 if rng.random() < 0.7 else 0.14, 3)),
            saturation=rng.uniform(0.62, 1.05),
            gamma=rng.uniform(1.8, 2.5),
            crevices=rng.uniform(0.4, 1.8),
            far_blur=log_uniform(rng, 0.6, 3.5) * (rng.random() < 0.5),
            blur=rng.uniform(0.4, 1.1) * (rng.random() < 0.2),
            smear=rng.normal(0, 1.5, 2) * (rng.random() < 0.12),
            sharpen=1.2 * rng.random() ** 2,
            noise=rng.uniform(0, 2.5) ** 2,
            glare=0.15 * rng.random() ** 5,
            vignette=0.5 * rng.random() ** 2,
            contrast=rng.uniform(0, 0.6),
            sky_weight=rng.random() ** 2,
            jpeg_quality=int(rng.integers(45, 100)),
        )

    def _shaded(self, rendering: Rendering, scale: float) -> np.ndarray:
        """Stand in for ambient occlusion and depth of field, from the depth image."""
        depth = np.minimum(rendering.depth_m, 50)
        near, size_wh = np.minimum(depth, 4), depth.shape[::-1]
        crevices = _sunk(near, max(round(2.5 * scale), 1), 0.06)
        hollows = cv2.resize(cv2.blur(_sunk(near[::3, ::3], max(round(5 * scale), 1), 0.25), (2, 2)), size_wh)
        shade = np.exp(-self.crevices * (1.3 * crevices + 0.8 * hollows) * np.clip(2 - near / 1.5, 0, 1))
        image = rendering.radiance * cv2.merge([shade] * 3)
        if not self.far_blur:
            return image
        far = np.clip((depth - 1.6) / 1.5, 0, 1)
        weights = cv2.GaussianBlur(far, (0, 0), self.far_blur * scale) + 1e-4
        soft = cv2.GaussianBlur(image * cv2.merge([far] * 3), (0, 0), self.far_blur * scale) / cv2.merge([weights] * 3)
        share = cv2.erode(far, np.ones((3, 3)))
        return cv2.blendLinear(image, soft, 1 - share, share)

    def expose(self, rendering: Rendering, rng: np.random.Generator) -> np.ndarray:
        """Convert a rendering's radiance to an RGB uint8 image."""
        scale = max(rendering.depth_m.shape) / 640
        image = self._shaded(rendering, scale)
        if self.blur:
            image = cv2.GaussianBlur(image, (0, 0), self.blur * scale)
        if reach := (self.smear * scale).round().astype(int).tolist() if self.smear.any() else None:
            half = max(map(abs, reach))
            kernel = np.zeros((2 * half + 1,) * 2, np.float32)
            cv2.line(kernel, (half - reach[0], half - reach[1]), (half + reach[0], half + reach[1]), 1)
            image = cv2.filter2D(image, -1, kernel / kernel.sum())
        image = self._toned(self._through_lens(image), rendering.depth_m)
        image = cv2.addWeighted(image, 1 + self.sharpen, cv2.GaussianBlur(image, (0, 0), 0.8 * scale), -self.sharpen, 0)
        grain = rng.standard_normal(image.shape[:2], np.float32) * np.float32(self.noise)
        bgr = cv2.cvtColor(cv2.convertScaleAbs(cv2.max(image + cv2.merge([grain] * 3), 0)), cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])[1]
        return cv2.cvtColor(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)

    def _through_lens(self, image: np.ndarray) -> np.ndarray:
        """Add veiling glare around what is bright, and darken the corners."""
        size_wh, steps = image.shape[1::-1], np.linspace(-1, 1, 32, dtype=np.float32)
        veil = cv2.GaussianBlur(cv2.resize(image[::4, ::4], (32, 32), interpolation=cv2.INTER_AREA), (0, 0), 4)
        falloff = cv2.merge([1 - np.float32(self.vignette / 2) * (steps**2 + steps[:, None] ** 2)] * 3)
        return cv2.scaleAdd(cv2.resize(veil, size_wh), self.glare, image * cv2.resize(falloff, size_wh))

    def _toned(self, image: np.ndarray, depth_m: np.ndarray) -> np.ndarray:
        """Apply auto exposure, white balance and the tone curve. Return floats from 0 to 255."""
        roots = np.sqrt(image[::8, ::8].clip(0, 2)).mean(2)
        sky = np.isinf(depth_m[::8, ::8])
        grey = np.average(roots, weights=np.where(sky, self.sky_weight + 0.01, 1))
        highlight = np.percentile(roots * ~sky, 98) * 1.2
        # A lamp lights little of the picture, and the camera does not let that little burn out.
        gain = float(min(self.exposure / max(grey**2, 1e-3), _WHITE / max(highlight**2, 1e-3)))
        mix = (self.saturation * np.eye(3) + (1 - self.saturation) / 3) * self.gains * gain
        roots = cv2.convertScaleAbs(cv2.sqrt(cv2.max(cv2.transform(image, mix), 0)), alpha=255 / _WHITE**0.5)
        linear = np.linspace(0, 1, 256) ** 2 * _WHITE
        curve = np.minimum(linear / np.sqrt(1 + 0.7 * linear**2), 1) ** (1 / self.gamma)
        curve += self.contrast * curve * (1 - curve) * (2 * curve - 0.9)
        return cv2.LUT(roots, (255 * curve).astype(np.float32))
