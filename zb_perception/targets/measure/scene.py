"""One frame's instances, depth and colour, and look-ups in them."""

from copy import copy
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_perception.classes import BRANCHES
from zb_perception.errors import ZbError
from zb_perception.instances import Instances
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.layers import Layers, bands_of, clean_depth, counts_at, depths_around, sample, sees
from zb_perception.targets._kernels.vec3 import Vec3, scaled
from zb_perception.targets.measure.centre_line import CentreLine, centre_line
from zb_perception.targets.sensor import DepthSensor
from zb_perception.targets.settings import TargetSettings

_SAME_SHAPE = 0.01
_NO_DEPTH = np.zeros((0, 0), np.float32)


class Sample(NamedTuple):
    """What a frame has at one pixel."""

    in_view: bool
    covered: bool
    instance: int
    """The best that covers the pixel, or -1."""
    depth_m: float
    """Infinite where there is no reading."""


def check_sizes(size_hw: tuple[int, int], camera: Camera | None, images: dict[str, np.ndarray | None]) -> None:
    """Raise `ZbError` unless the calibration is for an image of `size_hw`, and `images` have its aspect ratio."""
    height, width = size_hw
    if camera and (camera.height, camera.width) != size_hw:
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


def _layers(instances: Instances, depth_m: np.ndarray, fx: float) -> Layers:
    crops, start = [], 0
    for pixels, x, y in instances.crops:
        crops.append((x, y, pixels.shape[1], pixels.shape[0], start))
        start += pixels.size
    masks = np.concatenate([np.zeros(0, bool), *(crop.pixels.ravel() for crop in instances.crops)])
    height, width = map(int, instances.size_hw)
    table = np.array(crops, np.int64).reshape(-1, 5)
    return Layers(
        masks.astype(bool, copy=False),
        table,
        bands_of(table, width),
        depth_m,
        width,
        height,
        float(fx),
        max(height, width) * limits.MASK_SLACK_SHARE,
    )


def _filled(depth_m: np.ndarray) -> np.ndarray:
    """Fill in a lattice of readings, which is what depth becomes when it is registered from a smaller sensor."""
    read = depth_m[::7] < np.inf
    if np.count_nonzero(read[:, 1:] & read[:, :-1]) >= limits.LATTICE_SHARE * np.count_nonzero(read):
        return depth_m
    return np.where(
        depth_m < np.inf, depth_m, cv2.erode(depth_m, np.ones((3, 3), np.uint8), borderType=cv2.BORDER_REPLICATE)
    )


class Scene:
    """One frame. `depth_m` and `self_mask` show what the image shows, at any resolution."""

    def __init__(
        self,
        instances: Instances,
        camera: Camera,
        settings: TargetSettings,
        depth_m: np.ndarray | None = None,
        rgb: np.ndarray | None = None,
        self_mask: np.ndarray | None = None,
    ) -> None:
        check_sizes(instances.size_hw, camera, {"depth": depth_m, "self_mask": self_mask})
        if rgb is not None and (rgb.shape != (*instances.size_hw, 3) or rgb.dtype != np.uint8):
            wanted = f"uint8 {(*instances.size_hw, 3)}"
            raise ZbError(f"expected the RGB image of the instances, {wanted}, got {rgb.dtype} {rgb.shape}")
        self.sensor, self.self_mask = DepthSensor.of(camera, settings), self_mask
        if depth_m is not None:
            if depth_m.dtype.kind != "f":
                raise ZbError(f"expected depth as floating-point metres, got {depth_m.dtype}")
            with np.errstate(over="ignore"):
                depth_m = np.require(depth_m, np.float32, ("C", "A"))
            depth_m = _filled(clean_depth(depth_m, float(self.sensor.nearest_m)))
            if self_mask is not None:
                own = cv2.resize((self_mask > 0).view(np.uint8), depth_m.shape[::-1], interpolation=cv2.INTER_NEAREST)
                depth_m[own > 0] = np.inf
        self.instances, self.camera = instances, camera
        self.rgb = None if rgb is None else np.ascontiguousarray(rgb)
        self.layers = _layers(instances, _NO_DEPTH if depth_m is None else depth_m, camera.fx)
        self.slack_px = self.layers.slack_px
        self.wood = [index for index, name in enumerate(instances.class_names) if name in BRANCHES]
        self._boxes = [crop.xyxy for crop in instances.crops]
        self._lines: dict[int, CentreLine | None] = {}

    @property
    def flat(self) -> bool:
        """Whether it has no depth image."""
        return not self.layers.depth_m.size

    def flattened(self, camera: Camera) -> "Scene":
        """Return the scene with no depth and another camera. It shares the centre lines that have been found."""
        flat = copy(self)
        flat.camera, flat.layers = camera, self.layers._replace(depth_m=_NO_DEPTH, fx=float(camera.fx))
        return flat

    def line(self, index: int) -> CentreLine | None:
        """Return an instance's centre line, or None if its mask is too small."""
        if index not in self._lines:
            self._lines[index] = centre_line(self.instances.crops[index])
        return self._lines[index]

    def project(self, point: Vec3) -> complex:
        """Return the pixel, as x + iy, of a point in the optical frame."""
        return complex(*self.camera.project(np.array(point)).tolist())

    def rays(self, *pixels: complex) -> list[Vec3]:
        """Return the points that `pixels` show at a depth of 1 m."""
        return list(map(tuple, self.camera.rays(np.array(pixels).view(float).reshape(-1, 2)).tolist()))

    def sees(self, *pixels: complex) -> bool:
        """Return whether all of `pixels` are inside the image."""
        return all(sees(self.layers, pixel) for pixel in pixels)

    def sample(self, pixels: np.ndarray, index: int = -1) -> list[Sample]:
        """Return what is at `pixels` [N, 2], and whether instance `index` covers them."""
        rows = sample(self.layers, index, pixels).tolist()
        return [Sample(in_view > 0, covered > 0, int(best), depth_m) for in_view, covered, best, depth_m in rows]

    def counts_at(self, pixels: np.ndarray) -> list[float]:
        """Return at how many of `pixels`, which are x + iy, each instance shows."""
        return list(counts_at(self.layers, pixels.view(float).reshape(-1, 2)).tolist())

    def depth_near(self, index: int, pixel: complex, reach_px: float) -> float | None:
        """Return the depth in metres of an instance's surface around a pixel, or None if too little is read."""
        depths = sorted(depths_around(self.layers, index, pixel, reach_px).tolist())
        return depths[int(len(depths) * limits.SURFACE_QUANTILE)] if len(depths) >= 3 else None

    def bark_at(self, index: int, line: CentreLine, arc: float) -> Vec3 | None:
        """Return the point that the camera sees at a place on an instance's centre line."""
        pixel = line.at(arc)
        depth_m = self.depth_near(index, pixel, max(line.width(arc, arc), 2 * self.slack_px))
        return None if depth_m is None else scaled(self.rays(pixel)[0], depth_m)

    def touching(self, index: int, reach_px: float) -> list[int]:
        """Return the instances whose boxes come within reach of this one's."""
        box = self._boxes[index]
        x0, y0, x1, y1 = box[0] - reach_px, box[1] - reach_px, box[2] + reach_px, box[3] + reach_px
        return [
            other
            for other, (left, top, right, bottom) in enumerate(self._boxes)
            if left < x1 and top < y1 and right > x0 and bottom > y0 and other != index
        ]
