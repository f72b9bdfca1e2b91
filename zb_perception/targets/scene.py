"""One frame's instances, depth and colour, and look-ups in them."""

from functools import cached_property

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_perception.classes import BRANCHES
from zb_perception.errors import ZbError
from zb_perception.instances import Instances
from zb_perception.targets.centre_line import CentreLine, centre_line

_SAME_SHAPE, _FARTHEST_M = 0.01, 1000
_WINDOW = np.stack(np.meshgrid(*[np.linspace(-1, 1, 7)] * 2), -1).reshape(-1, 2)


def _check(size_hw: tuple[int, int], camera: Camera, images: dict[str, np.ndarray | None]) -> None:
    height, width = size_hw
    if (camera.height, camera.width) != size_hw:
        raise ZbError(f"the calibration is for {camera.width}x{camera.height}, but the image is {width}x{height}")
    for name, image in images.items():
        if image is None:
            continue
        if image.ndim != 2 or not image.size:
            raise ZbError(f"expected {name} as an array [H, W], got {image.shape}")
        if abs(image.shape[1] / image.shape[0] * height / width - 1) > _SAME_SHAPE:
            raise ZbError(
                f"{name} is {image.shape[1]}x{image.shape[0]}, so it is not registered to an image of {width}x{height}"
            )


def _with_infinite_holes(depth_m: np.ndarray) -> np.ndarray:
    readings = cv2.inRange(depth_m, 1 / _FARTHEST_M, _FARTHEST_M)
    return cv2.copyTo(depth_m, readings, np.full_like(depth_m, np.inf))


class Scene:
    """`depth_m` and `self_mask` show what the image shows, at any resolution. Depth under `self_mask` is dropped."""

    def __init__(
        self,
        instances: Instances,
        camera: Camera,
        depth_m: np.ndarray | None = None,
        rgb: np.ndarray | None = None,
        self_mask: np.ndarray | None = None,
    ) -> None:
        _check(instances.size_hw, camera, {"depth": depth_m, "self_mask": self_mask})
        if rgb is not None and rgb.shape != (*instances.size_hw, 3):
            raise ZbError(f"expected the RGB image of the instances, {(*instances.size_hw, 3)}, got {rgb.shape}")
        if depth_m is not None:
            if depth_m.dtype.kind != "f":
                raise ZbError(f"expected depth as floating-point metres, got {depth_m.dtype}")
            depth_m = _with_infinite_holes(np.ascontiguousarray(depth_m, np.float32))
            if self_mask is not None:
                own = cv2.resize((self_mask > 0).view(np.uint8), depth_m.shape[::-1], interpolation=cv2.INTER_NEAREST)
                depth_m[own > 0] = np.inf
        self.instances, self.camera, self.rgb = instances, camera, rgb
        self.depth_m = depth_m
        """Infinite where there is no reading."""
        self.slack_px = max(instances.size_hw) / 320
        """How far off a network's mask usually is."""
        self.wood = [index for index, name in enumerate(instances.class_names) if name in BRANCHES]
        self._boxes = np.array([crop.xyxy for crop in instances.crops])
        self._lines: dict[int, CentreLine | None] = {}

    @cached_property
    def labels(self) -> np.ndarray:
        return self.instances.label_image()

    def line(self, index: int) -> CentreLine | None:
        if index not in self._lines:
            self._lines[index] = centre_line(self.instances.crops[index])
        return self._lines[index]

    def covers(self, index: int, pixels: np.ndarray) -> np.ndarray:
        crop = self.instances.crops[index]
        return look_up(crop.pixels, pixels - (crop.x, crop.y), False)

    def instance_at(self, pixels: np.ndarray) -> np.ndarray:
        """-1 for none."""
        return look_up(self.labels, pixels, 0).astype(int) - 1

    def depth_at(self, pixels: np.ndarray) -> np.ndarray:
        assert self.depth_m is not None
        if self.depth_m.shape == self.instances.size_hw:
            return look_up(self.depth_m, pixels, np.inf)
        scale = np.divide(self.depth_m.shape, self.instances.size_hw)[::-1]
        return look_up(self.depth_m, (pixels + 0.5) * scale - 0.5, np.inf)

    def depth_near(self, index: int, pixel: np.ndarray, reach_px: float) -> float | None:
        """The depth of an instance's surface around a pixel."""
        pixels = pixel + reach_px * _WINDOW
        depths = np.sort(self.depth_at(pixels[self.covers(index, pixels)]))
        depths = depths[depths < np.inf]
        return float(depths[len(depths) * 2 // 5]) if len(depths) >= 3 else None

    def bark_at(self, index: int, line: CentreLine, arc: float) -> np.ndarray | None:
        """The point that the camera sees at a place on an instance's centre line."""
        pixel = line.at(np.array(arc))
        depth_m = self.depth_near(index, pixel, max(line.width(arc, arc), 2 * self.slack_px))
        return None if depth_m is None else self.camera.rays(pixel) * depth_m

    def touching(self, index: int, reach_px: float) -> list[int]:
        """The instances whose boxes come within reach of this one's."""
        boxes = self._boxes
        near = ((boxes[:, :2] < boxes[index, 2:] + reach_px) & (boxes[:, 2:] > boxes[index, :2] - reach_px)).all(1)
        return [other for other in np.flatnonzero(near).tolist() if other != index]


def look_up(image: np.ndarray, pixels: np.ndarray, outside: float) -> np.ndarray:
    """The nearest pixel's value, for pixels [..., 2]."""
    x, y = np.rint(pixels.reshape(-1, 2).T).astype(np.intp)
    # As unsigned numbers, negative ones are too large.
    beyond = (x.view(np.uintp) >= image.shape[1]) | (y.view(np.uintp) >= image.shape[0])
    if not image.size:
        return np.full(pixels.shape[:-1], outside, image.dtype)
    values = image.take(y * image.shape[1] + x, mode="clip")
    values[beyond] = outside
    return values.reshape(pixels.shape[:-1])
