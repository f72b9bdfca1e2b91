import array
import json
import os
import signal

import cv2
import drawings
import numpy as np
import passes
import pytest
from helpers import ZB, zb, zb_error
from pycocotools import mask as rle
from ros_rig import change_state, image_message, new_namespace, pixels, rclpy, running, set_parameter

from zb_perception.shipped import STARTER_MODEL

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import GetState
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CompressedImage

from zb_perception.io.images import read_photo, write_photo

SCENE = passes.photos()[0]


def start(model, **parameters):
    namespace = new_namespace()
    options = [word for name, value in {"model": model, **parameters}.items() for word in ("-p", f"{name}:={value}")]
    return running([*ZB, "node", "--ros-args", "-r", f"__ns:={namespace}", *options], namespace)


def assert_topics_match_zb_predict(rig, model, photos, out):
    zb("predict", *photos, "--model", model, "--out", out)
    saved = json.loads((out / "predictions.json").read_text())
    assert len(saved["annotations"]) >= len(saved["images"]) == len(photos)
    for image in saved["images"]:
        rgb = read_photo(out / image["file_name"])
        answer = rig.ask(image_message(rgb))
        records = [record for record in saved["annotations"] if record["image_id"] == image["id"]]
        labels = np.zeros(rgb.shape[:2], np.uint8)
        for index, (record, detection) in enumerate(zip(records, answer["detections"].detections, strict=True)):
            labels[(rle.decode(record["segmentation"]) > 0) & (labels == 0)] = index + 1
            (x, y, width, height), box, hypothesis = record["bbox"], detection.bbox, detection.results[0].hypothesis
            centre = box.center.position
            expected = pytest.approx((x + width / 2, y + height / 2, width, height), abs=0.02)
            assert (centre.x, centre.y, box.size_x, box.size_y) == expected
            assert hypothesis.class_id == saved["categories"][record["category_id"] - 1]["name"]
            assert hypothesis.score == pytest.approx(record["score"], abs=1e-4)
            assert detection.header == answer["masks"].header
        np.testing.assert_array_equal(pixels(answer["masks"]), labels)
        assert (answer["masks"].encoding, answer["masks"].header.frame_id) == ("mono8", "camera_optical")
        assert pixels(answer["overlay"]).shape == rgb.shape


@pytest.fixture
def rig():
    with start(STARTER_MODEL) as rig:
        rig.connect()
        yield rig


def test_a_subscriber_gets_what_zb_predict_gives_at_any_size_and_orientation(rig, tmp_path):
    for name, size_wh in (("small", (480, 312)), ("hd", (1920, 1080)), ("odd", (641, 427)), ("portrait", (720, 800))):
        write_photo(tmp_path / f"{name}.png", cv2.resize(SCENE, size_wh))
    assert_topics_match_zb_predict(rig, STARTER_MODEL, list(tmp_path.glob("*.png")), tmp_path / "out")


@pytest.mark.skipif("ZB_GRAPE_MODEL" not in os.environ, reason="ZB_GRAPE_MODEL is not set")
def test_the_same_on_real_photos(reference_data, tmp_path):
    folder, model = reference_data / "grapes", os.environ["ZB_GRAPE_MODEL"]
    photos = [folder / image["file_name"] for image in json.loads((folder / "test.json").read_text())["images"]]
    with start(model) as rig:
        rig.connect()
        assert_topics_match_zb_predict(rig, model, photos, tmp_path / "out")


def test_it_follows_a_camera_from_reliable_to_best_effort_to_compressed(rig):
    expected = pixels(rig.ask(image_message(SCENE))["masks"])
    assert expected.any()
    rig.connect(reliability=ReliabilityPolicy.BEST_EFFORT)
    np.testing.assert_array_equal(pixels(rig.ask(image_message(SCENE[..., ::-1], encoding="bgr8"))["masks"]), expected)
    rig.connect(CompressedImage)
    data = array.array("B", cv2.imencode(".png", SCENE[..., ::-1])[1].tobytes())
    np.testing.assert_array_equal(pixels(rig.ask(CompressedImage(format="png", data=data))["masks"]), expected)


def test_a_backlog_is_skipped_for_the_newest_frame(rig):
    rig.ask(image_message(SCENE))
    rig.process.send_signal(signal.SIGSTOP)
    stamps = [rig.send(image_message(SCENE)) for _ in range(40)]
    rig.process.send_signal(signal.SIGCONT)
    rig.until(lambda: rig.answers(stamps[-1]))
    answered = [m.header.stamp.sec for m in rig.heard["detections"] if m.header.stamp.sec in stamps]
    assert answered == sorted(answered)
    assert len(answered) < 20


def test_undecodable_frames_are_skipped_and_counted(rig):
    rig.ask(image_message(SCENE))
    for count, fault in enumerate(({"encoding": "xyz"}, {"height": 999}, {"width": 0}), 1):
        stamp = rig.send(image_message(SCENE, **fault))
        rig.until(lambda count=count: rig.status()[1]["frames_undecodable"] == str(count))
        assert all(message.header.stamp.sec != stamp for message in rig.heard["detections"])
    assert rig.ask(image_message(SCENE))["detections"].detections


def test_an_empty_frame_and_the_loss_of_input_give_empty_messages(rig):
    answer = rig.ask(image_message(drawings.paint(np.random.default_rng(0), [])))
    assert not answer["detections"].detections
    assert not pixels(answer["masks"]).any()
    assert rig.ask(image_message(SCENE))["detections"].detections
    rig.until(lambda: not rig.heard["detections"][-1].detections and not pixels(rig.heard["masks"][-1]).any())
    assert abs(rig.heard["detections"][-1].header.stamp.sec - rig.node.get_clock().now().nanoseconds / 1e9) < 60
    status, values = rig.status(lambda status: status.level == DiagnosticStatus.STALE)
    assert "no frame arrives" in status.message
    assert values["backend"].startswith(("cpu", "tensorrt"))


def test_parameters_take_effect_or_are_refused_with_the_reason(rig):
    assert set_parameter(rig, "score_threshold", 1).successful
    assert not rig.ask(image_message(SCENE))["detections"].detections
    assert "score_threshold" in set_parameter(rig, "score_threshold", 7.0).reason
    assert "clean up" in set_parameter(rig, "model", "other.onnx").reason
    assert set_parameter(rig, "score_threshold", -1.0).successful
    assert rig.ask(image_message(SCENE))["detections"].detections


def test_a_lifecycle_manager_can_drive_it():
    with start("absent.onnx", autostart="false") as rig:
        assert rig.call(GetState, "get_state").current_state.label == "unconfigured"
        assert not change_state(rig, Transition.TRANSITION_ACTIVATE)
        assert not change_state(rig, Transition.TRANSITION_CONFIGURE)
        assert "absent.onnx" in rig.status(lambda status: status.level == DiagnosticStatus.ERROR)[0].message
        assert set_parameter(rig, "model", str(STARTER_MODEL)).successful
        for _ in range(2):
            assert change_state(rig, Transition.TRANSITION_CONFIGURE)
            assert change_state(rig, Transition.TRANSITION_ACTIVATE)
            rig.connect()
            assert rig.ask(image_message(SCENE))["detections"].detections
            assert change_state(rig, Transition.TRANSITION_DEACTIVATE)
            rig.until(lambda: not rig.camera.get_subscription_count() and not rig.heard["detections"][-1].detections)
            assert change_state(rig, Transition.TRANSITION_CLEANUP)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_withdraws_the_last_result_and_exits_cleanly(number):
    with start(STARTER_MODEL, input_timeout=600) as rig:
        rig.connect()
        assert rig.ask(image_message(SCENE))["detections"].detections
        rig.process.send_signal(number)
        while rig.process.poll() is None:
            rclpy.spin_once(rig.node, timeout_sec=0.01)
        assert rig.process.returncode == 0
        assert not rig.heard["detections"][-1].detections


def test_a_node_that_cannot_start_says_why_in_one_line(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(STARTER_MODEL.read_bytes()[:9999])
    assert "no such file" in zb_error("node", "--ros-args", "-p", "model:=absent.onnx")
    assert "damaged" in zb_error("node", "--ros-args", "-p", f"model:={tmp_path / 'cut.onnx'}")
    assert "backend" in zb_error("node", "--ros-args", "-p", f"model:={STARTER_MODEL}", "-p", "backend:=gpu")
