import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as rle
from scipy.spatial.transform import Rotation

from zb_perception.geometry.boxes import box_iou
from zb_perception.geometry.poses import is_rigid, pose_matrix, quaternion

seeds = st.integers(0, 2**32)


@given(seeds)
def test_box_iou_is_that_of_pycocotools(seed):
    xywh = np.random.default_rng(seed).uniform(0, 50, (7, 4))
    xyxy = np.c_[xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]
    assert box_iou(xyxy[:3], xyxy[3:]) == pytest.approx(rle.iou(xywh[:3], xywh[3:], [0] * 4))
    assert box_iou(xyxy, np.zeros((0, 4))).shape == (7, 0)


@given(seeds)
def test_poses_convert_as_in_scipy(seed):
    values = np.random.default_rng(seed).normal(size=7)
    turn = Rotation.from_quat(values[3:])
    pose = pose_matrix((*values[:3], *turn.as_quat()))
    assert pose[:3] == pytest.approx(np.c_[turn.as_matrix(), values[:3]])
    assert abs(np.dot(quaternion(pose[:3, :3]), turn.as_quat())) == pytest.approx(1)
    assert (is_rigid(pose), is_rigid(pose.astype(np.float32)), is_rigid(pose.T)) == (True, True, False)
