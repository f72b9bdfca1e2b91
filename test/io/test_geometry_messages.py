import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from zb_perception import Camera, ZbError
from zb_perception.io import messages
from zb_perception.io.bag_reading import Bag
from zb_perception.io.camera_info import camera_from_info
from zb_perception.io.depth_messages import check_depth_units, compressed_to_metres, raw_to_metres
from zb_perception.io.transforms import NotYetError, Transforms, pose_matrix, quaternion

MILLIMETRES = np.array([[0, 500, 1234], [65535, 1, 700]], np.uint16)
SECOND = 10**9
seeds = st.integers(0, 2**32)


def raw(values, encoding, padding=0):
    rows = np.pad(values.view(np.uint8), ((0, 0), (0, padding)))
    shape = {"height": 2, "width": 3, "step": rows.shape[1], "is_bigendian": values.dtype.byteorder == ">"}
    return messages.message("sensor_msgs/msg/Image", encoding=encoding, data=rows.ravel(), **shape)


def compressed(form, values, prefix=b""):
    return messages.message(
        "sensor_msgs/msg/CompressedImage", format=form, data=prefix + cv2.imencode(".png", values)[1].tobytes()
    )


@pytest.mark.parametrize(("encoding", "kind"), [("16UC1", "u2"), ("mono16", "u2"), ("32FC1", "f4")])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("padding", [0, 3])
def test_raw_depth(encoding, kind, order, padding):
    values = (MILLIMETRES / (1000 if kind == "f4" else 1)).astype(order + kind)
    assert raw_to_metres(raw(values, encoding, padding)) == pytest.approx(MILLIMETRES / 1000)


def test_compressed_depth():
    for form, prefix in (
        ("16UC1; compressedDepth png", bytes(12)),
        ("16UC1; compressedDepth", bytes(12)),
        ("png", b""),
    ):
        assert compressed_to_metres(compressed(form, MILLIMETRES, prefix)) == pytest.approx(MILLIMETRES / 1000)
    inverse = np.array([[0, 10100 / 0.5 - 1009, 10100 / 2 - 1009]], np.uint16)
    message = compressed("32FC1; compressedDepth png", inverse, struct.pack("<iff", 0, 10100, -1009))
    assert compressed_to_metres(message).tolist() == [[0, 0.5, 2]]


def test_depth_that_cannot_be_read_is_named():
    with pytest.raises(ZbError, match="unknown depth encoding"):
        raw_to_metres(raw(MILLIMETRES, "rgb8"))
    with pytest.raises(ZbError, match="too few"):
        raw_to_metres(raw(MILLIMETRES, "32FC1"))
    with pytest.raises(ZbError, match="16-bit"):
        compressed_to_metres(compressed("png", MILLIMETRES.astype(np.uint8)))
    with pytest.raises(ZbError, match="RVL"):
        compressed_to_metres(compressed("16UC1; compressedDepth rvl", MILLIMETRES))


def test_a_real_cameras_depth_is_the_same_in_each_form(reference_data):
    depths = []
    for name in ("raw", "compressed", "compressedDepth"):
        for entry in Bag(reference_data / "bags" / name):
            message = messages.typestore().deserialize_cdr(entry.serialised, entry.type_name)
            if (getattr(message, "encoding", None) or message.format).startswith("16UC1"):
                depths.append((raw_to_metres if name == "raw" else compressed_to_metres)(message))
    assert len(depths) >= 3
    assert any(np.array_equal(depths[0], other) for other in depths[1:])


def info(**fields):
    k, p = [600, 0, 319.5, 0, 610, 239.5, 0, 0, 1], [580, 0, 322, 0, 0, 590, 241, 0, 0, 0, 1, 0]
    values = {"width": 640, "height": 480, "k": k, "p": p, "d": [0.1, 0, 0, 0, 0], "distortion_model": "plumb_bob"}
    return messages.message("sensor_msgs/msg/CameraInfo", **values | fields)


def test_camera_info():
    assert camera_from_info(info(), rectified=False) == Camera(600, 610, 319.5, 239.5, 640, 480, (0.1, 0, 0, 0, 0))
    assert camera_from_info(info(), rectified=True) == Camera(580, 590, 322, 241, 640, 480)
    assert camera_from_info(info(d=[], binning_x=2, binning_y=2), rectified=False) == Camera(
        300, 305, 159.5, 119.5, 320, 240
    )
    assert camera_from_info(info(distortion_model="equidistant"), rectified=False).fisheye
    for fields, cause in (({"k": [0] * 9}, "not calibrated"), ({"distortion_model": "mei"}, "unknown distortion")):
        with pytest.raises(ZbError, match=cause):
            camera_from_info(info(**fields), rectified=False)


@given(st.floats(-0.25, 0.25), st.floats(0, 639), st.floats(0, 479), st.booleans())
def test_a_pixels_ray_projects_back_to_it(k1, x, y, fisheye):
    camera = Camera(600, 610, 319.5, 239.5, 640, 480, (k1, 0.03, 0.001, -0.002), fisheye)
    assert camera.project(2 * camera.rays(np.array([x, y]))) == pytest.approx([x, y], abs=0.02)


def tf(when_ns, parent, child, pose):
    stamped = messages.message(
        "geometry_msgs/msg/TransformStamped", header=messages.header(when_ns, parent), child_frame_id=child
    )
    shift, turn = stamped.transform.translation, stamped.transform.rotation
    shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w = pose
    return stamped


@given(seeds, st.integers(0, SECOND // 2))
def test_a_look_up_interpolates_along_the_tree(seed, when_ns):
    rng, tree = np.random.default_rng(seed), Transforms()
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
    tree, still = Transforms(), (0, 0, 0, 0, 0, 0, 1)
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


def test_a_short_max_range_does_not_make_a_near_scene_look_like_wrong_units():
    scene_m = np.full((40, 60), 0.6, np.float32)
    check_depth_units(scene_m, max_range=0.2)
    with pytest.raises(ZbError, match="units are likely wrong"):
        check_depth_units(10 * scene_m, max_range=0.2)
