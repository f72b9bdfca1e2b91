"""Rigid poses, as 4x4 matrices and as ROS's positions and quaternions.

SciPy's Rotation and Slerp do the same, and the tests compare these with them. They are not used because a robot would
need SciPy for this alone.
"""

import math

import cv2
import numpy as np

Pose = tuple[float, ...]
"""x, y, z, then the quaternion's x, y, z, w."""


def quaternion(rotation: np.ndarray) -> list[float]:
    """Convert a 3x3 rotation to a unit quaternion x, y, z, w, with w not negative."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    # Each row is the quaternion times four times one of its parts. That of the largest part loses the fewest digits.
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    diagonal = [xx, yy, zz, xx + yy + zz]
    x, y, z, w = rows[diagonal.index(max(diagonal))]
    size = math.copysign(math.hypot(x, y, z, w), w)
    return [x / size, y / size, z / size, w / size]


def pose_matrix(pose: Pose) -> np.ndarray:
    """Convert a position and a quaternion to a 4x4 matrix."""
    matrix, vector = np.eye(4), np.array(pose[3:6], float)
    sine = np.linalg.norm(vector)
    matrix[:3, :3] = cv2.Rodrigues(vector * 2 * np.arctan2(sine, pose[6]) / max(sine, 1e-300))[0]
    matrix[:3, 3] = pose[:3]
    return matrix


def inverse(pose: np.ndarray) -> np.ndarray:
    """Return the inverse of a 4x4 pose."""
    return cv2.invert(pose)[1]


def interpolate(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """Return the 4x4 pose that lies `share` of the way from `first` to `second`: a straight line, and a slerp."""
    pose = first.copy()
    pose[:3, :3] = first[:3, :3] @ cv2.Rodrigues(share * cv2.Rodrigues(first[:3, :3].T @ second[:3, :3])[0])[0]
    pose[:3, 3] += share * (second[:3, 3] - first[:3, 3])
    return pose


def is_rigid(pose: np.ndarray) -> bool:
    """Return whether `pose` is a 4x4 rotation and translation, with no scale and no mirroring."""
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        return False
    rotation = pose[:3, :3]
    error = max(np.abs(rotation.T @ rotation - np.eye(3)).max(), np.abs(pose[3] - (0, 0, 0, 1)).max())
    return bool(error < 1e-3 and np.linalg.det(rotation) > 0)
