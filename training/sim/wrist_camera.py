"""A stereo camera on the wrist, which sees its own tool."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.geometry.vectors import transformed
from zb_training.sim.tool import Tool
from zb_training.synth.light import Light
from zb_training.synth.orchard import Orchard
from zb_training.synth.render import Rendering, Stage
from zb_training.synth.sensor import Sensor
from zb_training.synth.stereo import matched_depth

_DEGREES_WIDE, _MASK_MARGIN_SHARE = 69, 0.01


class Picture(NamedTuple):
    """What the camera gives, and the exact rendering that it comes from."""

    rgb: np.ndarray
    depth_m: np.ndarray
    """From a stereo matcher, with 0 for no reading."""
    exact: Rendering


def _overlaid(scene: Rendering, tool: Rendering) -> Rendering:
    before = tool.depth_m < scene.depth_m
    radiance, depth_m, owners = (plane.copy() for plane in scene)
    radiance[before], depth_m[before], owners[before] = (plane[before] for plane in tool)
    return Rendering(radiance, depth_m, owners)


class WristCamera:
    """Renders both lenses' views under one daylight. Only the noise is drawn anew while nothing moves."""

    def __init__(self, orchard: Orchard, tool: Tool, rng: np.random.Generator) -> None:
        self.intrinsics = orchard.camera(_DEGREES_WIDE)
        self._tool, self._tool_stage, self._rng = tool, Stage(tool.parts(), orchard.textures), rng
        self._light, self._sensor = Light.draw(rng), Sensor.draw(rng)
        self._scene_views, self._tool_views = (lru_cache(1)(self._render) for _ in range(2))

    def _render(self, stage: Stage, rounded_pose: tuple[float, ...]) -> tuple[Rendering, Rendering]:
        left = np.reshape(rounded_pose, (4, 4))
        right = left.copy()
        right[:3, 3] += self.intrinsics.stereo_baseline * left[:3, 0]
        # The right view only feeds the matcher, which blurs it.
        return (
            stage.render(self.intrinsics, left, self._light),
            stage.render(self.intrinsics, right, self._light, smooth=False),
        )

    def shoot(self, stage: Stage, world_from_camera: np.ndarray, tool_from_camera: np.ndarray) -> Picture:
        """Take a picture of `stage`."""
        scene = self._scene_views(stage, tuple(world_from_camera.round(6).flat))
        tool = self._tool_views(self._tool_stage, tuple(tool_from_camera.round(6).flat))
        left, right = map(_overlaid, scene, tool)
        return Picture(
            self._sensor.expose(left, self._rng), matched_depth(left, right, self.intrinsics, self._rng), left
        )

    def self_mask(self, wrist_from_camera: np.ndarray) -> np.ndarray:
        """Return a mask [H, W] that is true wherever the tool can show."""
        camera, points = self.intrinsics, transformed(np.linalg.inv(wrist_from_camera), self._tool.outline())
        # What lies behind the lens is brought before it, where it is still far outside the image.
        pixels = camera.project(np.maximum(points, (-np.inf, -np.inf, 0.02))).round().astype(np.int32)
        mask, hull = np.zeros((camera.height, camera.width), np.uint8), cv2.convexHull(pixels)
        cv2.fillConvexPoly(mask, hull, 1)
        cv2.polylines(mask, [hull], True, 1, max(round(_MASK_MARGIN_SHARE * camera.width), 1))
        return mask.view(bool)
