import ast
import subprocess
import sys
from importlib.util import find_spec

import drawings
import pytest
from helpers import ROOT

from zb_perception.shipped import DEMO_BAG

TRAINING = {"torch", "torchvision", "timm", "lightning", "zb_training"}
ROS = {"rclpy", "rcl_interfaces", "sensor_msgs", "std_msgs", "vision_msgs", "diagnostic_msgs"}
ROS |= {"builtin_interfaces", "geometry_msgs", "rosgraph_msgs", "std_srvs", "tf2_msgs", "visualization_msgs"}
NEVER = {"ultralytics", "cv_bridge", "pycuda"}


# A part of zb_perception may import those on the lines above it.
LAYERS = (
    ("errors", "classes", "shipped"),
    ("camera", "instances", "common", "geometry"),
    ("io", "targets"),
    ("loop",),
    ("inference", "messages", "viz"),
    ("bags", "evaluation"),
    ("pipeline",),
    ("ros",),
    ("apps",),
    ("cli",),
)
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts}
PACKAGE = ROOT / "zb_perception"


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def packages(nodes):
    return {name.partition(".")[0] for name in imported(nodes)}


def sources(folder):
    files = {path.relative_to(folder): ast.parse(path.read_text()) for path in folder.rglob("*.py")}
    assert files
    return files.items()


@pytest.mark.parametrize(
    ("folder", "forbidden"), [("zb_perception", NEVER), ("training", ROS | NEVER), ("test", NEVER)]
)
def test_no_part_imports_what_is_forbidden_to_it(folder, forbidden):
    if folder == "training" and sys.version_info < (3, 12):
        pytest.skip("the training side is written for Python 3.12")
    for path, tree in sources(ROOT / folder):
        assert not packages(ast.walk(tree)) & forbidden, path


def test_only_the_shells_import_ros_and_training_is_imported_only_when_it_is_called():
    for path, tree in sources(PACKAGE):
        anywhere = packages(ast.walk(tree))
        assert not anywhere & ROS or path.is_relative_to("ros") or path.is_relative_to("apps/demo"), path
        assert not packages(tree.body) & TRAINING, path
        assert not anywhere & TRAINING or path.is_relative_to("cli") or path.name == "selection.py", path


def test_imports_run_one_way():
    for path, tree in sources(PACKAGE):
        if (own := path.parts[0].removesuffix(".py")).startswith("__"):
            continue
        parts = {name.split(".")[1] for name in imported(ast.walk(tree)) if name.startswith("zb_perception.")}
        assert all(LAYER_OF[part] < LAYER_OF[own] for part in parts - {own, "__version__"}), (path, parts)


def test_numbas_cache_key_covers_every_kernel():
    """It hashes `targets`, so a kernel elsewhere would outlive a change to its code."""
    for path, tree in sources(PACKAGE):
        if any(name.endswith((".compiled.kernel", ".compiled.inner")) for name in imported(ast.walk(tree))):
            assert str(path.parent) == "targets/_kernels", path


def test_the_node_needs_no_coco_library():
    pytest.importorskip("rclpy")
    script = "import sys, zb_perception.ros.main; print('pycocotools' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def without(modules, *arguments):
    script = f"import sys; sys.modules.update(dict.fromkeys({sorted(modules)})); import zb_perception.__main__"
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


def test_robot_commands_work_with_neither_torch_nor_ros(tmp_path):
    data = drawings.write_set(tmp_path / "data", 2, seed=1)
    for arguments in (
        ("predict", data.parent, "--out", tmp_path / "out"),
        ("eval", "--data", data),
        ("info",),
        ("replay", DEMO_BAG, "--out", tmp_path / "replay"),
        *[("engine", "--trial", "8.6")] * bool(find_spec("tensorrt_rtx")),
    ):
        result = without(TRAINING | ROS, *arguments)
        assert result.returncode == 0, result.stderr


def test_commands_say_what_they_lack():
    assert '".[train]"' in without({"torch"}, "info", "lite").stderr
    assert "needs ROS 2" in without(ROS, "node").stderr


def test_openvino_is_imported_without_its_telemetry():
    script = """
from zb_perception.inference.backends.telemetry import import_openvino
import_openvino()
from openvino.tools.ovc import telemetry_utils
print(telemetry_utils.tm.__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip().endswith("telemetry_stub")
