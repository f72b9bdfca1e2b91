"""The starter in the node, on a generated bag whose truth is known."""

import array
import copy
import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from helpers import ROOT, ZB, zb
from ros_rig import new_namespace, running

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from zb_perception.bags.reader import Bag
from zb_perception.geometry.poses import pose_matrix
from zb_perception.messages.cdr import stamp_ns
from zb_perception.messages.depth import compressed_to_metres

FRAMES = 6
SCENE = "--seed=217", "--season=summer", "--height=416", "--width=640", "--distance", 0.55, 0.75
INPUTS = {
    "/camera/color/image_raw/compressed": ("image", CompressedImage),
    "/camera/color/camera_info": ("camera_info", CameraInfo),
    "/camera/depth/image_raw/compressedDepth": ("depth", CompressedImage),
    "/tf": ("tf", TFMessage),
    "/tf_static": ("tf_static", TFMessage),
}
OUTPUTS = dict.fromkeys(("prune_targets", "pick_targets", "refused_targets"), Detection3DArray)
OUTPUTS |= {"prune_poses": PoseArray, "obstacles": PointCloud2, "markers": MarkerArray, "cut_points": Detection2DArray}
IN_THE_WORLD = {"world_frame": "world", "target_frame": "world", "allow_synthetic_model": "true"}


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    out = tmp_path_factory.mktemp("pass") / "bag"
    zb("synth", "--bag", "--out", out, "--frames", FRAMES, *SCENE)
    messages = {name: [] for name, _ in INPUTS.values()}
    for entry in Bag(out):
        name, kind = INPUTS[entry.topic]
        messages[name].append(deserialize_message(entry.serialised, kind))
    objects = json.loads((out / "truth.json").read_text())["objects"]
    return messages, [thing["cut"] for thing in objects if "cut" in thing]


class Robot:
    def __init__(self, rig, messages):
        self.rig, self.messages, self.publishers = rig, copy.deepcopy(messages), {}
        self.heard = {topic: [] for topic in OUTPUTS}
        for topic, kind in OUTPUTS.items():
            rig.node.create_subscription(kind, f"{rig.name}/{topic}", self.heard[topic].append, 100)
        rig.status()

    def send(self, topic, message):
        if topic not in self.publishers:
            profile = QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self.publishers[topic] = self.rig.node.create_publisher(type(message), topic, profile)
            self.rig.until(self.publishers[topic].get_subscription_count)
            self.rig.status()
        self.publishers[topic].publish(message)

    def send_tf(self):
        """All of it at once, so that the latest is never the right one."""
        for topic in ("tf_static", "tf"):
            for message in self.messages[topic]:
                self.send(topic, message)

    def show(self, number, topics=("camera_info", "depth", "image")):
        """The node's answers to a frame, by topic."""
        for messages in self.heard.values():
            messages.clear()
        for topic in topics:
            self.send(topic, self.messages[topic][number])
        stamp = stamp_ns(self.messages["image"][number].header)

        def answers():
            headed = ((topic, m) for topic, messages in self.heard.items() for m in messages)
            found = {topic: m for topic, m in headed if stamp_ns(getattr(m, "markers", [m])[0].header) == stamp}
            return found if len(found) == len(OUTPUTS) else None

        return self.rig.until(answers)

    def play(self):
        return [self.show(number) for number in range(FRAMES)]

    def says(self, words):
        return self.rig.status(lambda status: words in status.message)[0]


@pytest.fixture
def start(bag, request):
    def start(**parameters):
        namespace = new_namespace()
        remaps = ["-r", f"__ns:={namespace}", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        options = [
            word
            for key, value in ({"input_timeout": 60, "precision": "fp32"} | parameters).items()
            for word in ("-p", f"{key}:={value}")
        ]
        node = running([*ZB, "node", "--ros-args", *remaps, *options], namespace)
        rig = node.__enter__()
        request.addfinalizer(partial(node.__exit__, None, None, None))
        return Robot(rig, bag[0])

    return start


def matrix(pose):
    place, turn = pose.position, pose.orientation
    return pose_matrix((place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w))


def reasons(answer):
    return {target.id: target.results[-1].hypothesis.class_id for target in answer["refused_targets"].detections}


def test_cuts_are_published_where_they_truly_are_and_the_planner_is_obeyed(start, bag):
    robot = start(**IN_THE_WORLD)
    robot.send_tf()
    answers = [robot.show(number) for number in range(FRAMES - 1)]
    assert not answers[0]["prune_targets"].detections
    assert "refused:unconfirmed" in reasons(answers[0]).values()
    last = answers[-1]
    cuts = last["prune_targets"].detections
    assert (last["prune_targets"].header.frame_id, len(cuts) >= 1) == ("world", True)
    assert last["prune_poses"].poses == [cut.bbox.center for cut in cuts] == [cut.results[0].pose.pose for cut in cuts]
    for cut in cuts:
        pose = matrix(cut.bbox.center)
        true = min(bag[1], key=lambda true: np.linalg.norm(pose[:3, 3] - true["position"]))
        assert np.linalg.norm(pose[:3, 3] - true["position"]) < 0.01
        assert pose[:3, 0] @ true["axis"] > 0.98
        assert cut.bbox.size.y == pytest.approx(true["diameter"], abs=0.003)
        assert np.linalg.eigvalsh(cut.results[0].pose.covariance.reshape(6, 6)).min() > 0
    robot.rig.until(lambda: len(robot.rig.heard["detections"]) == FRAMES - 1)
    for message in (last["cut_points"], robot.rig.heard["detections"][-1]):
        assert {cut.id for cut in cuts} & {detection.id for detection in message.detections}
    points = np.frombuffer(last["obstacles"].data, "<f4").reshape(-1, 3)
    assert 0.004 < np.linalg.norm(points - pose[:3, 3], axis=1).min() < 0.04
    assert sum(marker.ns == "approach" for marker in last["markers"].markers) == len(cuts) + len(
        last["pick_targets"].detections
    )
    assert robot.says("Finding targets").level == DiagnosticStatus.OK

    ids = cuts[0].id, last["pick_targets"].detections[0].id
    for topic, name in zip(("done", "skip"), ids, strict=True):
        robot.send(f"{robot.rig.name}/{topic}", String(data=name))
    robot.rig.status()
    withheld = reasons(robot.show(FRAMES - 1))
    assert [withheld[name] for name in ids] == ["refused:done", "refused:skipped"]
    assert robot.rig.call(Trigger, "reset").success
    assert not {cut.id for cut in cuts} & set(reasons(robot.show(FRAMES - 1)))


def test_the_example_planner_takes_a_cut_and_loss_of_input_withdraws_the_rest(start):
    robot = start(**IN_THE_WORLD, input_timeout=2)
    namespace = robot.rig.node.get_namespace()
    command = [sys.executable, ROOT / "examples/minimal_planner.py", "--ros-args", "-r", f"__ns:={namespace}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as planner:
        try:
            robot.rig.until(lambda: robot.rig.node.count_subscribers(f"{robot.rig.name}/prune_targets") == 2)
            robot.send_tf()
            first = next(number for number in range(FRAMES) if robot.show(number)["prune_targets"].detections)
            taken = planner.stdout.readline().split()[1]
            # The planner's word and the next frame come from two processes, in no fixed order.
            later = (robot.rig.status() and reasons(robot.show(number)) for number in range(first + 1, FRAMES))
            assert any(refused.get(taken) == "refused:done" for refused in later)
        finally:
            planner.terminate()
    robot.rig.until(lambda: len(robot.heard["prune_targets"]) > 1)
    assert not robot.heard["prune_targets"][-1].detections
    assert abs(robot.heard["prune_targets"][-1].header.stamp.sec - robot.rig.node.get_clock().now().to_msg().sec) < 60


def test_a_fixed_camera_with_float_depth_at_half_size_stamped_a_little_late(start):
    robot = start(camera_up="[0,-1,0]", allow_synthetic_model="true")
    image, depth = (robot.messages[topic][2] for topic in ("image", "depth"))
    metres = compressed_to_metres(depth)[::2, ::2]
    metres = np.where(metres > 0, metres, np.nan)
    for number in range(FRAMES):
        header = robot.messages["depth"][number].header
        header.stamp.nanosec += 5 * 10**6
        data = array.array("B", metres.tobytes())
        robot.messages["depth"][number] = Image(
            header=header, height=208, width=320, step=1280, encoding="32FC1", data=data
        )
        robot.messages["image"][number].data = image.data
    last = robot.play()[-1]["prune_targets"]
    assert (last.header.frame_id, len(last.detections) > 0) == (image.header.frame_id, True)


@pytest.mark.parametrize(
    ("parameters", "reason", "advice"),
    [
        ({}, "no_gravity", "set world_frame"),
        ({"camera_up": "[0.0,-1.0,0.0]"}, "synthetic_model", "allow_synthetic_model"),
    ],
)
def test_by_default_no_cut_is_offered(start, parameters, reason, advice):
    robot = start(**parameters)
    answers = robot.play()
    assert not any(answer["prune_targets"].detections for answer in answers)
    assert f"refused:{reason}" in reasons(answers[-1]).values()
    assert robot.says(advice).level == DiagnosticStatus.WARN


def test_each_missing_input_is_named_while_masks_keep_flowing(start):
    robot = start(**IN_THE_WORLD)
    robot.messages["camera_info"][2].k = [0.0] * 9
    robot.messages["depth"][3].header.frame_id = "camera_depth_optical_frame"
    robot.messages["depth"][5].header.stamp.sec += 1
    everything = "camera_info", "depth", "image"
    steps = [
        (("image",), "no depth has arrived"),
        (("depth", "image"), "no camera_info"),
        (everything, "not calibrated"),
        (everything, "not registered"),
        (everything, "TF does not connect 'world'"),
        (everything, "max_skew"),
    ]
    for number, (topics, cause) in enumerate(steps):
        answer = robot.show(number, topics)
        assert (answer["prune_targets"].detections, answer["refused_targets"].detections) == ([], [])
        assert "No 3D target" in robot.says(cause).message
        assert robot.rig.heard["detections"][number].detections
    assert answer["cut_points"].detections
