"""Runs wherever ROS's launch system is installed, on a colcon build of this checkout."""

import subprocess
import sys

import pytest
from helpers import ROOT
from passes import photos
from ros_rig import image_message, new_namespace, pixels, running

from zb_perception.shipped import STARTER_MODEL

# isort: split
from vision_msgs.msg import Detection3DArray

from zb_perception.shipped import DEMO_BAG

pytest.importorskip("launch_ros", reason="ROS's launch system is not installed")
SCENE = photos()[0]


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("workspace")
    subprocess.run([sys.executable, "-m", "colcon", "build", "--paths", ROOT], cwd=workspace, check=True)
    in_workspace = ["bash", "-c", f'source {workspace}/install/setup.bash && exec "$@"', "bash"]
    return [*in_workspace, "ros2", "launch", "--noninteractive", "zb_perception", "perception.launch.py"]


def test_the_launched_node_publishes_masks(launch):
    namespace = new_namespace()
    arguments = f"model:={STARTER_MODEL}", "backend:=cpu", "image:=/camera/color", f"namespace:={namespace}"
    with running([*launch, *arguments], namespace, "/camera/color") as rig:
        rig.connect()
        answer = rig.ask(image_message(SCENE))
        assert pixels(answer["masks"]).max() == len(answer["detections"].detections) > 0


def test_it_needs_no_argument(launch):
    with running(launch, "") as rig:
        rig.connect()
        rig.ask(image_message(SCENE))
        assert rig.status()[1]["model"] == "starter"


def test_the_parameter_file_holds_unless_an_argument_says_otherwise(launch, tmp_path):
    file, namespace = tmp_path / "mine.yaml", new_namespace()
    file.write_text(
        f"/**:\n  ros__parameters:\n    model: {STARTER_MODEL}\n    backend: torch\n    score_threshold: 1.0\n"
    )
    arguments = f"params_file:={file}", "backend:=cpu", f"namespace:={namespace}", "use_sim_time:=true"
    with running([*launch, *arguments], namespace) as rig:
        rig.connect()
        assert not rig.ask(image_message(SCENE))["detections"].detections
        # With no /clock, simulated time stands at zero.
        rig.until(lambda: rig.heard["detections"][-1].header.stamp.sec == 0)


@pytest.mark.parametrize("argument", ["model:=absent.onnx", "params_file:=absent.yaml"])
def test_a_missing_file_fails_the_launch(launch, argument):
    result = subprocess.run([*launch, argument], capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    assert f"{argument.partition(':=')[2]}: no such file" in result.stdout


def test_a_preset_names_the_topics_that_no_argument_does(launch):
    namespace = new_namespace()
    with running(
        [*launch, "camera_preset:=oak", "depth:=/mine", f"namespace:={namespace}"], namespace, "/oak/rgb/image_rect"
    ) as rig:
        rig.connect()
        rig.ask(image_message(SCENE))
        rig.status(lambda status: "no depth has arrived on /mine" in status.message)
        assert rig.node.count_subscribers("/oak/rgb/camera_info") == 1


def test_a_bag_is_played_into_the_node_and_the_launch_then_ends(launch):
    namespace, picks = new_namespace(), []
    arguments = f"bag:={DEMO_BAG}", "world_frame:=world", "rate:=0.3", "isolate:=false", f"namespace:={namespace}"
    with running([*launch[:-1], "replay.launch.py", *arguments], namespace) as rig:
        rig.node.create_subscription(Detection3DArray, "zb_perception/pick_targets", picks.append, 100)
        rig.until(lambda: any(message.detections for message in picks) and not picks[-1].detections)
        assert picks[-1].header.stamp.sec == pytest.approx(picks[0].header.stamp.sec, abs=3)
        assert rig.process.wait(60) == 0
