"""One frame as a claim and the check of the work read it: look-ups by points in the world frame, with no masks."""

from functools import cached_property

import cv2
import numpy as np

from zb_perception.geometry.vectors import transformed
from zb_perception.loop import thresholds as limits
from zb_perception.targets._kernels import rays
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.space.grids import box
from zb_perception.targets.space.sweep import heights_above
from zb_perception.targets.target import Target

# The offset keeps the noise of dark pixels from passing for a hue.
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + 24)
_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [-1 / 2, 1, -1 / 2]], np.float32)
COLOUR_UNITS = np.array([limits.BRIGHTNESS_LOG, limits.HUE_LOG, limits.HUE_LOG], np.float32)


class Sight:
    """A frame's evidence, on its grid of cells."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.sensor = evidence, evidence.scene.sensor
        self.camera_from_world = evidence.camera_from_world
        self.camera_position = evidence.world_from_camera[:3, 3]

    @cached_property
    def colours(self) -> np.ndarray | None:
        """Each cell's brightness and two hues, in units of what light and noise explain. None with no colour image."""
        if (snapshot := self.evidence.snapshot) is None:
            return None
        return cv2.transform(cv2.LUT(snapshot.rgb, _LOGARITHM), _OPPONENT / COLOUR_UNITS[:, None])

    @cached_property
    def blurred(self) -> np.ndarray | None:
        """Its `colours` without the detail that changes with every step of the camera."""
        return None if self.colours is None else cv2.GaussianBlur(self.colours, (0, 0), limits.BLUR_CELLS)

    @cached_property
    def colour_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest of its `colours` about each cell, as [cells, 3]."""
        assert self.colours is not None
        about = box(limits.SAME_PLACE_CELLS)
        return cv2.erode(self.colours, about).reshape(-1, 3), cv2.dilate(self.colours, about).reshape(-1, 3)

    @cached_property
    def tool(self) -> np.ndarray:
        """The cells that the robot's own tool hides, or blurs."""
        if (mask := self.evidence.scene.self_mask) is None:
            return np.zeros(self.evidence.size_hw, bool)
        cells = cv2.resize((mask > 0).astype(np.float32), self.evidence.size_hw[::-1], interpolation=cv2.INTER_AREA)
        return cv2.dilate((cells > 0).view(np.uint8), box(7)).view(bool)

    @cached_property
    def free_m(self) -> np.ndarray:
        """The depth up to which each cell's ray is proved to be free, or 0."""
        proof = self.evidence.proof
        in_shadow = (proof.kinds == rays.HOLE) & (proof.depth_m < np.inf)
        return np.where(((proof.kinds == rays.MEASURED) | in_shadow) & ~self.tool, proof.depth_m, 0)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where points [..., 3] in the world frame lie on the grid, as x and y, and their depths."""
        local = transformed(self.camera_from_world, points)
        places = (self.evidence.scene.camera.project(local) + 0.5) / self.evidence.step - 0.5
        places[local[..., 2] <= 0] = -1
        return places, local[..., 2]

    def cells(self, places: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """Return the rows and columns of `places`, as an index, and whether each shows, clear of the tool."""
        x, y = np.moveaxis(np.rint(places), -1, 0)
        height, width = self.evidence.size_hw
        index = y.clip(0, height - 1).astype(int), x.clip(0, width - 1).astype(int)
        return index, (index[0] == y) & (index[1] == x) & ~self.tool.take(index[0] * width + index[1])

    def heights(self, target: Target) -> np.ndarray:
        """Return how far each cell's reading lies above a target's bark, its parents' too, or its berries."""
        local = target.transformed(self.camera_from_world)
        return heights_above(local, self.evidence, self.evidence.readings_m, np.s_[:, :])

    def is_too_near(self, target: Target, settings: TargetSettings) -> bool:
        """Return whether a target is so near that readings of it may be missing, or false."""
        nearest_m = limits.NEAR_RATIO * max(self.sensor.nearest_m, settings.min_range, limits.NEAR_M)
        local = transformed(self.camera_from_world, target.position)
        # The edge of a wide image is this much further away than its depth.
        return bool(local[2] < nearest_m and np.linalg.norm(local) < limits.NEAR_RATIO * nearest_m)
