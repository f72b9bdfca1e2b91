import importlib.metadata
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from helpers import ROOT, slow_but
from passes import entries, write_ros2

import zb_perception
from zb_perception.pipeline.outputs import TARGET_TOPICS


@pytest.fixture
def source(tmp_path):
    leave_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "install", "log", "runs")
    return shutil.copytree(ROOT, tmp_path / "src" / "zb_perception", ignore=leave_out)


def test_the_versions_agree():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == zb_perception.__version__


def pip(*arguments):
    command = [sys.executable, "-m", "pip", *arguments, "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run(command, check=True)


def assert_it_replays(start, prefix, tmp_path):
    """`start` is the shell's words for `zb`, whose code and data must come from below `prefix`."""
    bag, folder = write_ros2(tmp_path / "bag", entries(4)), tmp_path / "elsewhere"
    folder.mkdir()

    def run(arguments):
        return subprocess.check_output(["bash", "-c", f"{start} {arguments}"], cwd=folder, text=True)

    profile = Path(run("dds-profile").strip())
    assert (profile.is_relative_to(prefix), profile.is_file()) == (True, True)
    assert json.loads(run(f"replay {bag} --out out -p world_frame=world --json"))["picks_offered"] > 0


@pytest.mark.slow
def test_a_wheel_holds_every_file_and_works(source, tmp_path):
    pip("wheel", "-w", tmp_path, source)
    (wheel,) = tmp_path.glob("*.whl")
    names = set(zipfile.ZipFile(wheel).namelist())
    for folder, package in (("zb_perception", "zb_perception"), ("training", "zb_training"), ("config", "zb_config")):
        files = [path for path in (ROOT / folder).rglob("*.*") if path.parent.name != "__pycache__"]
        assert {f"{package}/{path.relative_to(ROOT / folder)}" for path in files} <= names
    pip("install", "--target", site := tmp_path / "site", wheel)
    shutil.rmtree(source)
    assert_it_replays(f"PYTHONPATH={site} {site}/bin/zb", site, tmp_path)


@pytest.mark.slow
def test_it_installs_from_a_git_url(source, tmp_path):
    for arguments in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m all"):
        subprocess.run(["git", *arguments.split()], cwd=source, check=True, capture_output=True)
    pip("install", "--target", site := tmp_path / "site", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert_it_replays(f"PYTHONPATH={site} {site}/bin/zb", site, tmp_path)


@pytest.mark.parametrize("options", slow_but([], [[], ["--symlink-install"]]))
def test_colcon_puts_everything_where_ros_looks(source, tmp_path, options):
    pytest.importorskip("colcon_ros")
    subprocess.run([sys.executable, "-m", "colcon", "build", *options], cwd=tmp_path, check=True, capture_output=True)
    prefix = tmp_path / "install" / "zb_perception"
    for name in (
        "launch/perception.launch.py",
        "launch/replay.launch.py",
        "config/perception.rviz",
        "config/cameras/zed.yaml",
    ):
        assert (prefix / "share" / "zb_perception" / name).is_file()
    assert_it_replays(f"source {tmp_path}/install/setup.bash && {prefix}/lib/zb_perception/zb", tmp_path, tmp_path)


def test_every_dependency_reaches_a_robot_by_rosdep_or_by_pip():
    keys = {node.text for node in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    by_pip = (ROOT / "requirements-robot.txt").read_text().splitlines()
    apt_names = {"opencv-python-headless": "opencv", "pillow": "pil", "pyyaml": "yaml"}
    for requirement in (text for text in importlib.metadata.requires("zb_perception") if "extra" not in text):
        name = requirement.partition(">")[0]
        assert requirement in by_pip or f"python3-{apt_names.get(name, name)}" in keys


def test_the_rviz_layout_shows_topics_that_the_node_has():
    layout = yaml.safe_load((ROOT / "config" / "perception.rviz").read_text())
    shown = [display for display in layout["Visualization Manager"]["Displays"] if "Topic" in display]
    assert len(shown) >= 3
    for display in shown:
        topic = display["Topic"]["Value"].removeprefix("zb_perception/")
        assert TARGET_TOPICS[topic].rpartition("/")[2] == display["Class"].rpartition("/")[2]
