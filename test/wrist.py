"""A wrist camera that nears the drawn shoot, with a pipeline behind it. It has no depth nearer than 0.24 m."""

import cv2
import numpy as np
from solids import CUT, LIMB, SHOOT, UP, Ball, render

from zb_perception import Camera, Instances, Pipeline

CAMERA = Camera(fx=450, fy=450, cx=159.5, cy=119.5, width=320, height=240)
CLUSTER = Ball("cluster", np.array([-0.09, -0.01, 0.5]), 0.025)
TREE, NEAREST_M = (LIMB, SHOOT), 0.24


class Wrist:
    """Ten frames a second. The solids' frame is the world's."""

    def __init__(self, **options):
        self.pipeline, self.seconds, self.failures = Pipeline(**options), 100.0, []
        self.pipeline.on_failure = self.failures.append

    def look(self, *solids, at=0.45, frames=1, focus=CUT, pan=0.0, masks=True, edit=None):
        """The last frame's targets, from `at` metres before `focus`. `edit` may change its depth and colour."""
        self.pose = np.eye(4)
        self.pose[:3] = np.c_[cv2.Rodrigues(np.radians([0.0, pan, 0]))[0], focus - (0, 0, at)]
        instances, depth, rgb, shown = render(*solids, camera=CAMERA, pose=self.pose)
        depth[depth < NEAREST_M] = 0
        if edit:
            edit(depth, rgb, shown)
        instances = instances if masks else Instances.none(depth.shape)
        for _ in range(frames):
            self.seconds += 0.1
            place = {"stamp": self.seconds, "world_from_camera": self.pose, "up": UP @ self.pose[:3, :3]}
            targets = self.pipeline.update(instances, depth, CAMERA, rgb=rgb, **place)
        return targets

    def offer(self, *solids, **options):
        (target,) = (t for t in self.look(*solids or TREE, frames=3, **options) if not t.refusal)
        return target

    def claim(self, *solids, until=0.45, **options):
        """Claim the one offer, and go in to `until` metres. Returns its id."""
        target_id = self.offer(*solids, **options).id
        assert self.pipeline.claim(target_id)
        for at in np.arange(0.4, until - 0.001, -0.05):
            self.look(*solids or TREE, at=at, **options)
        assert self.pipeline.claimed.state
        return target_id

    @property
    def says(self):
        claimed = self.pipeline.claimed
        assert (claimed.state is None) != (claimed.refusal is None)
        return claimed.state or claimed.refusal

    def states(self):
        return [entry.state or f"refused:{entry.refusal}" for entry in self.pipeline.inventory()]
