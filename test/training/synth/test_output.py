import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import zb_error, zb_json
from pycocotools import mask as rle
from scipy.spatial.transform import Rotation

from zb_perception.bags.reader import Bag
from zb_perception.camera import Camera
from zb_perception.classes import CLASSES
from zb_perception.geometry.vectors import transformed
from zb_perception.io.coco import read_data_set
from zb_perception.messages import cdr
from zb_perception.messages.images import compressed_to_rgb
from zb_training.synth.orchard import Choices, Orchard, View
from zb_training.synth.stereo import stereo_depth


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("synth") / "花椒"
    assert zb_json("synth", "--out", out, "--frames", 20, "--seed", 7, "--pepper-only")["images"] == 20
    return out


def test_the_set_reads_as_generated_and_has_every_class(folder):
    data = read_data_set(folder / "annotations.json")
    labels = [label for photo in data.photos for label in photo.labels]
    assert data.generated
    assert {label.class_name for label in labels if not label.crowd} == set(CLASSES)
    assert any(label.unclassed for label in labels)


def test_masks_depth_and_true_cuts_agree(folder):
    content, gaps = json.loads((folder / "annotations.json").read_text()), []
    for label in content["annotations"]:
        image = content["images"][label["image_id"] - 1]
        if "cut" not in label:
            continue
        camera, position = Camera(**image["camera"]), np.array(label["cut"]["position"])
        x, y = pixel = camera.project(position).round().astype(int)
        if camera.sees(pixel) and rle.decode(label["segmentation"])[y, x]:
            depth = cv2.imread(str(folder / image["exact_depth"]), cv2.IMREAD_UNCHANGED)
            gaps.append((position[2] - depth[y, x]) / (label["cut"]["diameter"] / 2))
    assert len(gaps) > 20
    assert np.median(gaps) == pytest.approx(1, abs=0.15)


def test_a_seed_gives_the_same_view_in_any_process_and_another_seed_does_not(folder):
    stored = cv2.imread(str(folder / "exact_depth/seed7_tree00001_2.tiff"), cv2.IMREAD_UNCHANGED)
    same, other = (Orchard(seed, 1, Choices(pepper_only=True)).view(2).rendering.depth_m for seed in (7, 8))
    assert np.array_equal(stored, same)
    assert not np.array_equal(stored, other)


def measured(depth_m, camera, rng, noise_px=0.15):
    return stereo_depth(View(camera, None, SimpleNamespace(depth_m=depth_m), None, None, noise_px), rng)


def test_matched_stereo_reads_the_scene_and_is_not_the_noise_model():
    (view,) = Orchard(3, 0, Choices((240, 320), "winter", True, matched_stereo=True)).wrist_pass(0, np.zeros(1), 0)
    depth, true = stereo_depth(view, np.random.default_rng(0)), view.rendering.depth_m
    near = (true > 0.3) & (true < 1.5) & (depth > 0)
    assert near.sum() > 1000
    assert np.median(np.abs(depth[near] / true[near] - 1)) < 0.03
    assert not np.allclose(depth, measured(true, view.camera, np.random.default_rng(0)))


def test_stereo_noise_grows_with_range_and_thin_wood_bleeds():
    camera, rng = Camera(900, 900, 640, 360, 1280, 720), np.random.default_rng(0)
    for range_m in (0.4, 0.8):
        depth = measured(np.full((720, 1280), range_m, np.float32), camera, rng)
        assert depth[depth > 0].std() == pytest.approx(0.15 * range_m**2 / (900 * 0.05), rel=0.1)
    scene = np.full((720, 1280), 2, np.float32)
    scene[:, 600:606] = 0.5
    depth = measured(scene, camera, rng)
    assert ((depth[:, 606] > 0) & (depth[:, 606] < 1)).mean() > 0.4
    assert (depth[:, 534:537] == 0).all()


def test_a_bags_tf_depth_and_truth_agree(tmp_path):
    zb_json("synth", "--out", tmp_path / "bag", "--bag", "--frames", 3, "--season", "winter", "--seed", 3)
    topics = {}
    for entry in Bag(tmp_path / "bag"):
        topics.setdefault(entry.topic, []).append(cdr.typestore().deserialize_cdr(entry.serialised, entry.type_name))
    colour, info = topics["/camera/color/image_raw/compressed"], topics["/camera/color/camera_info"][0]
    assert (len(colour), compressed_to_rgb(colour[0]).shape) == (3, (384, 640, 3))
    world_from_camera = np.eye(4)
    for tf in (topics["/tf"][1].transforms[0].transform, topics["/tf_static"][0].transforms[0].transform):
        step, shift, turn = np.eye(4), tf.translation, tf.rotation
        step[:3] = np.c_[Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix(), [shift.x, shift.y, shift.z]]
        world_from_camera = world_from_camera @ step
    depth = cv2.imdecode(topics["/camera/depth/image_raw/compressedDepth"][0].data[12:], cv2.IMREAD_UNCHANGED) / 1000
    objects = json.loads((tmp_path / "bag/truth.json").read_text())["objects"]
    cuts = transformed(
        np.linalg.inv(world_from_camera), np.array([o["cut"]["position"] for o in objects if "cut" in o])
    )
    camera = Camera(*info.k[[0, 4, 2, 5]], info.width, info.height)
    cuts = cuts[camera.sees(camera.project(cuts)) & (cuts[:, 2] > 0.2) & (cuts[:, 2] < 1)]
    x, y = camera.project(cuts).round().astype(int).T
    assert np.median(np.abs(depth[y, x] - cuts[:, 2])[depth[y, x] > 0]) < 0.02


def test_refusals(folder, tmp_path):
    assert "already exists" in zb_error("synth", "--out", folder)
    assert "already exists" in zb_error("synth", "--out", folder, "--bag")
    assert "--distance" in zb_error("synth", "--out", tmp_path / "new", "--distance", 1, 0.5)
