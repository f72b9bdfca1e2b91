import ast
import subprocess
import sys

import pytest
from helpers import ROOT

from zb_perception.shipped import DEMO_BAG

TRAINING = {"torch", "torchvision", "timm", "lightning", "zb_training"}
ROS = {"rclpy", "rcl_interfaces", "sensor_msgs", "std_msgs", "vision_msgs", "diagnostic_msgs"}
ROS |= {"builtin_interfaces", "geometry_msgs", "rosgraph_msgs", "std_srvs", "tf2_msgs", "visualization_msgs"}
NEVER = {"ultralytics", "cv_bridge", "pycuda"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "forbidden"), [("zb_perception", TRAINING | ROS | NEVER), ("training", ROS | NEVER), ("test", NEVER)]
)
def test_layers_import_only_what_they_may(folder, forbidden):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    for path in files:
        allowed = ROS if path.is_relative_to(ROOT / "zb_perception" / "ros") else set()
        assert not set(imported(path)) & (forbidden - allowed), path


def without(modules, *arguments):
    script = f"import sys; sys.modules.update(dict.fromkeys({sorted(modules)})); import zb_perception.__main__"
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


def test_robot_commands_work_with_neither_torch_nor_ros(model, val_set, tmp_path):
    for arguments in (
        ("predict", val_set.parent, "--model", model, "--out", tmp_path / "out"),
        ("eval", model, "--data", val_set),
        ("info", model),
        ("replay", DEMO_BAG, "--model", model, "--out", tmp_path / "replay"),
        ("engine", model, "--trial", "8.6"),
    ):
        result = without(TRAINING | ROS, *arguments)
        assert result.returncode == 0, result.stderr


def test_commands_say_what_they_lack():
    assert '".[train]"' in without({"torch"}, "info", "lite").stderr
    assert "needs ROS 2" in without(ROS, "node").stderr


def test_openvino_is_imported_without_its_telemetry():
    script = """
from zb_perception.inference.telemetry import import_openvino
import_openvino()
from openvino.tools.ovc import telemetry_utils
print(telemetry_utils.tm.__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip().endswith("telemetry_stub")
