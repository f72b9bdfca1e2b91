"""A wrist camera that goes round drawn branches, with exact masks and depth, and poses that can be made wrong."""

from functools import cache

import cv2
import numpy as np
from solids import FORK, LIMB, SHOOT, render, through, way

from zb_perception import Camera

CAMERA = Camera(fx=330, fy=330, cx=199.5, cy=149.5, width=400, height=300, stereo_baseline=0.1)
FRAMES, FRAME_SECONDS = 16, 1 / 3
WOOD = (
    LIMB,
    SHOOT,
    through("retained", np.array([-0.15, -0.08, 0.55]), way(25, 10), 0.008, 0.22),
    through("retained", np.array([0.15, -0.08, 0.6]), way(-30, -10), 0.009, 0.22),
    through("retained", np.array([0, 0.16, 0.55]), way(80, 15), 0.008, 0.35),
)
NO_ERROR = (0,) * 7


def rigid(shift, turn):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(np.array(turn, float))[0], shift
    return pose


def turning(number):
    """The pose at a frame, which may be a fraction. The pass repeats itself."""
    phase = 2 * np.pi * number / FRAMES
    around = rigid(FORK, [0.2 * np.sin(2 * phase), 0.3 * np.cos(phase), 0.25 * np.sin(phase)])
    return around @ rigid(-FORK + [0.025 * np.sin(2 * phase), 0, 0], [0, 0, 0])


def sliding(number):
    return rigid([0.07 * np.sin(2 * np.pi * number / FRAMES), 0, 0], [0, 0, 0])


def shot(path, number):
    return _shot(path, number % FRAMES)


@cache
def _shot(path, number):
    return render(*WOOD, camera=CAMERA, pose=path(number))


def reported(path, number, error=NO_ERROR):
    """The pose that TF gives, if it is off by `error`: a shift, a rotation vector and a delay."""
    return path(number - error[6] / FRAME_SECONDS) @ np.linalg.inv(rigid(error[:3], error[3:6]))
