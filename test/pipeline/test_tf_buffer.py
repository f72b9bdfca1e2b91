import numpy as np
import pytest
from drawn_pass import transform as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from zb_perception import ZbError
from zb_perception.geometry.poses import pose_matrix, quaternion
from zb_perception.pipeline.tf_buffer import TfBuffer
from zb_perception.pipeline.tf_links import NotYetError

SECOND = 10**9
seeds = st.integers(0, 2**32)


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


def along_x(metres):
    return (metres, 0, 0, 0, 0, 0, 1)


def test_a_gap_in_which_a_link_moved_is_not_bridged():
    tree = TfBuffer()
    for seconds, metres in ((1, 0), (3, 0), (5, 0.1)):
        tree.add(tf(seconds * SECOND, "world", "camera", along_x(metres)), static=False)
    assert tree.look_up("world", "camera", 2 * SECOND)[0, 3] == 0
    with pytest.raises(ZbError, match=r"gap of 2\.0 s"):
        tree.look_up("world", "camera", 4 * SECOND)


@pytest.mark.parametrize("hz", [5, 30, 500])
def test_a_quick_arm_and_a_localiser_that_jumps_are_not_taken_for_two_sources(hz):
    tree = TfBuffer()
    for step in range(2 * hz):
        when_ns, swing = step * SECOND // hz, 0.2 * np.sin(6 * step / hz)
        tree.add(tf(when_ns, "map", "odom", along_x(0.3 * (step > hz))), static=False)
        tree.add(tf(when_ns, "odom", "camera", along_x(swing)), static=False)
        assert tree.look_up("map", "camera", when_ns)[0, 3] == pytest.approx(swing + 0.3 * (step > hz))


@pytest.mark.parametrize("behind_ns", [5 * 10**6, 60 * SECOND])
def test_a_second_source_that_publishes_seldom_is_doubted_until_it_has_stopped(behind_ns):
    tree, doubted = TfBuffer(), []
    for step in range(600):
        tree.add(tf(when_ns := 100 * SECOND + step * SECOND // 100, "world", "camera", along_x(0)), static=False)
        if step in (50, 150, 250):
            tree.add(tf(when_ns - behind_ns, "world", "camera", along_x(0.08)), static=False)
            continue
        try:
            assert tree.look_up("world", "camera", when_ns)[0, 3] == 0
        except ZbError as error:
            doubted += [step] * ("two sources" in str(error))
    assert (doubted[0], 449 <= doubted[-1] <= 451, len(doubted)) == (51, True, doubted[-1] - 52)
