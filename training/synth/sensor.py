"""From radiance to the picture that a colour camera gives."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from zb_training.synth.render import Rendering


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

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        """Draw a random sensor."""
        return cls(
            exposure=0.21 * np.exp(rng.normal(0, 0.33)),
            gains=np.exp(rng.normal(0, 0.06, 3)),
            saturation=rng.uniform(0.65, 1.08),
            gamma=rng.uniform(1.8, 2.5),
            crevices=rng.uniform(0.4, 1.8),
            far_blur=rng.uniform(0.8, 3.5) * (rng.random() < 0.55),
            blur=rng.uniform(0.4, 1.1) * (rng.random() < 0.2),
            smear=rng.normal(0, 1.5, 2) * (rng.random() < 0.12),
            sharpen=rng.uniform(0, 1.2),
            noise=rng.uniform(0, 2.5) ** 2,
        )

    def _shaded(self, rendering: Rendering, scale: float) -> np.ndarray:
        """Stand in for ambient occlusion and depth of field, from the depth image."""
        depth = np.minimum(rendering.depth_m, 50)
        near = np.minimum(depth, 3)
        behind = near - cv2.blur(cv2.erode(near, np.ones((3, 3))), (round(2 * scale) * 2 + 1,) * 2)
        # Only what lies just behind its neighbours is in their shade.
        crevice = np.clip(behind * 90, 0, 1) * np.clip(1.5 - behind * 15, 0, 1) * (depth < 2.5)
        image = rendering.radiance * cv2.blur(np.exp(-self.crevices * crevice), (2, 2))[..., None]
        if not self.far_blur:
            return image
        far = np.clip((depth - 1.6) / 1.5, 0, 1)
        weights = cv2.GaussianBlur(far, (0, 0), self.far_blur * scale) + 1e-4
        soft = cv2.GaussianBlur(image * far[..., None], (0, 0), self.far_blur * scale) / weights[..., None]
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
        gain = self.exposure / max(float(np.sqrt(image[::8, ::8].clip(0, 2)).mean()) ** 2, 1e-3)
        mix = (self.saturation * np.eye(3) + (1 - self.saturation) / 3) * self.gains * gain
        image = cv2.max(cv2.transform(image, mix), 1e-6)
        image = cv2.pow(image / cv2.sqrt(1 + 0.6 * image * image), 1 / self.gamma) * 255
        image = cv2.addWeighted(image, 1 + self.sharpen, cv2.GaussianBlur(image, (0, 0), 0.8 * scale), -self.sharpen, 0)
        image += rng.standard_normal((*image.shape[:2], 1), np.float32) * np.float32(self.noise)
        return cv2.convertScaleAbs(cv2.max(image, 0))
