"""What is known of one frame after each step of the pipeline."""

from typing import NamedTuple

import numpy as np

from zb_perception.camera import Camera
from zb_perception.geometry.vectors import across, length
from zb_perception.instances import Instances
from zb_perception.targets.cut_points import find_cut_points, flat_cut_points
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.target import CutPoint, Target

_JAWS_REACH_M, _OWN_MARGIN_M = 0.03, 0.008


class Frame(NamedTuple):
    """A segmented colour frame, with an id for each instance."""

    stamp_ns: int
    rgb: np.ndarray | None
    instances: Instances
    ids: tuple[str, ...]


class DepthView(NamedTuple):
    """The depth image, the intrinsics and the 4x4 pose that place a frame in space.

    Tracks are kept in the world frame.
    """

    depth_m: np.ndarray
    camera: Camera
    world_from_camera: np.ndarray
    up: np.ndarray | None
    """In the camera's frame."""


class Located(NamedTuple):
    """A frame's targets in space, with the depth data that they were found in."""

    targets: list[Target]
    """In the camera's frame: what is offered, in work order, then what is withheld."""
    evidence: Evidence

    @property
    def scene(self) -> Scene:
        """The frame's masks, depth and camera."""
        return self.evidence.scene

    def obstacles(self) -> np.ndarray:
        """Return the depth points [N, 3] in range, in metres in the optical frame.

        Offered clusters are left out, and so are offered branches where the jaws close.
        """
        points = self.evidence.points()
        kept = np.ones(len(points), bool)
        for target in self.targets:
            if not target.refusal:
                offsets, margin = (
                    points - target.position.astype(np.float32),
                    self.scene.sensor.tolerance(target.position[2]) + _OWN_MARGIN_M,
                )
                near = np.flatnonzero(
                    length(offsets) < (_JAWS_REACH_M if target.is_cut else target.size.max() / 2 + margin)
                )
                if target.is_cut:
                    near = near[length(across(offsets[near], target.axis)) < target.diameter / 2 + margin]
                for point, axis, radius, _ in target.parents:
                    near = near[length(across(points[near] - point, np.array(axis))) > radius + target.diameter / 2]
                kept[near] = False
        return points.compress(kept, 0)


def cut_points(frame: Frame, located: Located | None) -> list[CutPoint]:
    """Return the frame's cuts in the image: projected from 3D where they were measured, or else from the masks."""
    if located is None:
        return find_cut_points(frame.instances, frame.rgb)
    cuts = {
        cut.instance: CutPoint.of(cut.instance, cut.cylinder, located.scene.camera)
        for cut in located.targets
        if cut.is_cut and cut.located and cut.instance is not None
    }
    return [*cuts.values(), *flat_cut_points(located.scene, skip=cuts)]
