import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from zb_perception import ZbError
from zb_perception.geometry.poses import pose_matrix, quaternion
from zb_perception.messages import cdr
from zb_perception.pipeline.tf_buffer import NotYetError, TfBuffer

SECOND = 10**9
seeds = st.integers(0, 2**32)


def tf(when_ns, parent, child, pose):
    stamped = cdr.message(
        "geometry_msgs/msg/TransformStamped", header=cdr.header(when_ns, parent), child_frame_id=child
    )
    shift, turn = stamped.transform.translation, stamped.transform.rotation
    shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w = pose
    return stamped


@given(seeds, st.integers(0, SECOND // 2))
def test_a_look_up_interpolates_along_the_tree(seed, when_ns):
    rng, tree = np.random.default_rng(seed), TfBuffer()
    shifts, turns = rng.normal(size=(4, 3)), Rotation.from_quat(rng.normal(size=(4, 4)))
    poses = np.c_[shifts, turns.as_quat()]
    tree.add(tf(SECOND // 2, "world", "wrist", poses[1]), static=False)
    tree.add(tf(0, "/world", "wrist", poses[0]), static=False)
    tree.add(tf(9 * SECOND, "wrist", "camera", poses[2]), static=True)
    tree.add(tf(0, "world", "base", poses[3]), static=True)
    share = when_ns / (SECOND // 2)
    wrist = pose_matrix([*(shifts[0] + share * (shifts[1] - shifts[0])), *Slerp([0, 1], turns[:2])(share).as_quat()])
    expected = np.linalg.inv(pose_matrix(poses[3])) @ wrist @ pose_matrix(poses[2])
    assert tree.look_up("base", "camera", when_ns) == pytest.approx(expected, abs=1e-5)
    assert pose_matrix(poses[0])[:3, :3] == pytest.approx(turns[0].as_matrix())
    assert (Rotation.from_quat(quaternion(turns[0].as_matrix())) * turns[0].inv()).magnitude() < 1e-5


def test_tf_never_stands_in_the_latest_for_the_moment_asked():
    tree, still = TfBuffer(), (0, 0, 0, 0, 0, 0, 1)
    for seconds in range(20, 40):
        tree.add(tf(seconds * SECOND, "world", "camera", still), static=False)
    tree.add(tf(40 * SECOND, "world", "camera", (np.nan, *still[1:])), static=False)
    with pytest.raises(NotYetError, match=r"ends 0\.500 s before"):
        tree.look_up("world", "camera", 39 * SECOND + SECOND // 2)
    for when_ns in (0, 25 * SECOND):
        with pytest.raises(ZbError, match="after the image"):
            tree.look_up("world", "camera", when_ns)
    with pytest.raises(ZbError, match="does not connect"):
        tree.look_up("map", "camera", 35 * SECOND)
    tree.add(tf(SECOND, "world", "camera", still), static=False)
    with pytest.raises(NotYetError):
        tree.look_up("world", "camera", 35 * SECOND)
