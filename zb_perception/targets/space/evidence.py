"""What one frame proves about the space along each of its rays, on a coarse grid.

A reading proves its ray free up to the reading. A ray with no reading proves nothing, unless colour settles it.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.camera import Camera
from zb_perception.geometry.poses import inverse
from zb_perception.instances import MaskCrop
from zb_perception.targets import thresholds as limits
from zb_perception.targets._kernels.cells import mark_mask, mean_colours, nearest_in_cells
from zb_perception.targets._kernels.rays import HOLE, LINE, MEASURED
from zb_perception.targets._kernels.shadows import shadow_depths
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.space.grids import blobs, box, opened, specks
from zb_perception.targets.space.parallax import Snapshot, far_by_parallax
from zb_perception.targets.space.wires import OPPONENT, thin_structure


@lru_cache(maxsize=2)
def _grid_rays(camera: Camera, size_hw: tuple[int, int], step: int) -> np.ndarray:
    rows, columns = ((np.arange(side) + 0.5) * step - 0.5 for side in size_hw)
    return camera.rays(np.stack(np.meshgrid(columns, rows), -1)).astype(np.float32)


class Proof(NamedTuple):
    """What is known along the ray of each cell."""

    depth_m: np.ndarray
    """Up to where it is free. In a HOLE it is infinite and proves nothing, unless that is a stereo shadow."""
    kinds: np.ndarray
    """MEASURED, a HOLE, or on a LINE that depth has not placed."""
    lines: np.ndarray
    """Whether it is on a line that has no mask, placed or not."""
    level: np.ndarray
    """Whether that line runs across the image, along the baseline."""


class Evidence:
    """One frame's grid. `world_from_camera` is its 4x4 pose, and `earlier` are frames from other places."""

    def __init__(
        self,
        scene: Scene,
        farthest_m: float,
        up: np.ndarray | None,
        world_from_camera: np.ndarray,
        earlier: Sequence[Snapshot] = (),
    ) -> None:
        self.scene, self.world_from_camera = scene, world_from_camera
        self.camera_from_world = inverse(world_from_camera)
        self.farthest_m, self.up, self._earlier = farthest_m, up, earlier
        camera = scene.camera
        self.step = min(max(round(camera.fx * limits.CELL_RADIANS + 1 / 4), 1), camera.height, camera.width)
        self.size_hw = camera.height // self.step, camera.width // self.step
        self.rays = _grid_rays(camera, self.size_hw, self.step)
        depth_m = scene.layers.depth_m
        if depth_m.shape != (camera.height, camera.width):
            depth_m = cv2.resize(depth_m, (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT)
        self.readings_m = nearest_in_cells(depth_m, self.step)
        """The nearest reading in each cell: infinite if there is none, and 0 if something is too near."""
        # It is taken now, since the caller may fill the same array with the next frame.
        colours = None if scene.rgb is None else mean_colours(scene.rgb, self.step)
        self.snapshot = None if colours is None else Snapshot(colours, camera, self.step, world_from_camera)
        """What later frames need of this one, or None if it has no colour."""

    def release_images(self) -> None:
        """Let go of the frame's full-size colour and depth, once it only serves later frames. The grids stay."""
        self.scene = self.scene.flattened(self.scene.camera)
        self.scene.rgb = None

    def cells_at(self, points: np.ndarray) -> np.ndarray:
        """Return the columns and rows [N, 2] of points in the optical frame, or -1 for those behind the camera."""
        pixels = self.scene.camera.project(points)
        return np.where(points[:, 2:] > 0, np.floor((pixels + 0.5) / self.step), -1).astype(int)

    def cells_of(self, instances: Sequence[int]) -> np.ndarray:
        """Return a uint8 image of the cells that these instances' masks touch."""
        return self._cells(self.scene.instances.crops[index] for index in instances)

    def _slits(self) -> np.ndarray:
        """Return the cells of narrow gaps within the masks of wood, where something thin passes before it."""
        crops, gap = (self.scene.instances.crops[index] for index in self.scene.wood), box(2 * self.step + 3)
        return self._cells(
            crop._replace(pixels=cv2.morphologyEx(crop.pixels.view(np.uint8), cv2.MORPH_BLACKHAT, gap, borderValue=0))
            for crop in crops
            if crop.pixels.size
        )

    def _cells(self, crops: Iterable[MaskCrop]) -> np.ndarray:
        cells = np.zeros(self.size_hw, np.uint8)
        for pixels, x, y in crops:
            mark_mask(cells, np.ascontiguousarray(pixels).view(np.uint8), int(x), int(y), self.step)
        return cells

    @cached_property
    def masked(self) -> np.ndarray:
        """The cells that any mask touches."""
        return self.cells_of(range(len(self.scene.instances)))

    def _sky(self, rgb: np.ndarray) -> np.ndarray:
        """Return the cells that are smooth, bright, no warmer than white, and not below the horizon."""
        red, green, blue = cv2.split(rgb)
        smooth = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, box(3)) < 2 * limits.SKY_CONTRAST
        sky = smooth & (blue > limits.SKY_BRIGHTNESS) & (cv2.subtract(cv2.max(red, green), blue) < limits.SKY_CONTRAST)
        if self.up is not None:
            sky &= cv2.transform(self.rays, self.up[None]) > -limits.MAX_SHADOW_RADIANS
        return opened(sky, 3)

    def _background(self, rgb: np.ndarray, far: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Return the cells whose colour is nearly always that of something `far`, where the range is `known`."""
        smooth = cv2.blur(cv2.transform(rgb, OPPONENT), (3, 3))
        far_counts, counts = (
            cv2.calcHist([smooth], [0, 1, 2], flags.view(np.uint8), [16, 32, 32], [0, 256] * 3).ravel()
            for flags in (far, known)
        )
        first, second, third = cv2.split(smooth)
        bins = (first >> 4).astype(np.uint16) << 10 | (second >> 3).astype(np.uint16) << 5 | third >> 3
        return np.asarray((far_counts > np.maximum(limits.BACKGROUND_SHARE * counts, limits.SPECK_CELLS)).take(bins))

    def _settle(self, snapshot: Snapshot, depth_m: np.ndarray, holes: np.ndarray) -> np.ndarray:
        """Take out of `holes` those that are far or in a stereo shadow, and return the depth at which shadows begin.

        A matcher that has nothing to match gives specks of any depth, so a near speck is settled as a hole is.
        """
        unmasked, scale = self.masked == 0, self.scene.camera.fx / self.step
        # A speck may touch wood in the image, far behind it.
        near = (depth_m < self.farthest_m) & (limits.MIN_GIRTH_RATIO * depth_m < cv2.erode(depth_m, box(3)))
        doubtful = holes | (specks(near) & unmasked)
        # A pale strip across a background that has depth may be a pipe. Only open sky speaks for itself.
        shadow = round(limits.MAX_SHADOW_RADIANS * scale)
        far = self._sky(snapshot.rgb) & unmasked & opened(holes | (depth_m < self.farthest_m), shadow)
        if self._earlier:
            far |= far_by_parallax(snapshot, self._earlier, self.rays, self.farthest_m) & unmasked
        depth_m[doubtful & far] = np.inf
        doubtful &= ~far
        narrow = doubtful & unmasked & ~opened(doubtful, shadow)
        far = narrow & self._background(snapshot.rgb, (depth_m >= self.farthest_m) & ~doubtful, ~doubtful)
        shadow_m = shadow_depths(depth_m, doubtful.view(np.uint8), self.scene.sensor.baseline_m * scale) * narrow
        shadow_m[far] = np.inf
        holes &= doubtful & (shadow_m == 0)
        depth_m[shadow_m > 0] = np.inf
        return np.where((shadow_m > 0) & (shadow_m < self.farthest_m), shadow_m, np.float32(np.inf))

    @cached_property
    def proof(self) -> Proof:
        """What the frame proves along each ray."""
        depth_m = self.readings_m.copy()
        holes, lines = depth_m == np.inf, np.zeros(self.size_hw, bool)
        level, unplaced, shadow_m = lines, lines, np.full_like(depth_m, np.inf)
        if self.scene.self_mask is not None:
            own = (self.scene.self_mask > 0).view(np.uint8)
            holes &= cv2.resize(own, self.size_hw[::-1], interpolation=cv2.INTER_NEAREST) == 0
        if self.snapshot:
            rgb, scene = self.snapshot.rgb, self.scene
            shadow_m = self._settle(self.snapshot, depth_m, holes)
            wood = self.cells_of(scene.wood), self._slits()
            steep, level, unplaced = thin_structure(rgb, self.readings_m, depth_m, *wood, scene.sensor, self.farthest_m)
            lines = steep | level
        slips = blobs(holes)
        np.copyto(depth_m, cv2.erode(depth_m, box(5), borderType=cv2.BORDER_REPLICATE), where=slips)
        kinds = np.full(self.size_hw, MEASURED, np.uint8)
        kinds[shadow_m < depth_m], kinds[unplaced], kinds[holes & ~slips] = HOLE, LINE, HOLE
        return Proof(np.where(kinds == HOLE, shadow_m, depth_m), kinds, lines, level)

    @cached_property
    def unproved(self) -> np.ndarray:
        """The cells that prove nothing, and their neighbours: a wire may lie a cell beside where the poses put it."""
        depth_m, kinds, *_ = self.proof
        return cv2.dilate(((kinds == LINE) | ((kinds == HOLE) & (depth_m == np.inf))).view(np.uint8), box(3)).view(bool)

    def points(self, cells: np.ndarray | None = None) -> np.ndarray:
        """Return the readings [N, 3] of the flagged `cells`, or else those in range, in metres in the optical frame."""
        depth_m = self.readings_m
        chosen = np.flatnonzero((depth_m > 0) & (depth_m < self.farthest_m) if cells is None else cells)
        return np.asarray(self.rays.reshape(-1, 3).take(chosen, 0) * depth_m.take(chosen)[:, None])
