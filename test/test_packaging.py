import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import ROOT

import zb_perception


@pytest.fixture
def source(tmp_path):
    leave_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "install", "log", "runs")
    return shutil.copytree(ROOT, tmp_path / "src" / "zb_perception", ignore=leave_out)


def test_the_versions_agree():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == zb_perception.__version__


def test_a_wheel_holds_every_module_and_configuration_file(source, tmp_path):
    command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "-w", tmp_path, source]
    subprocess.run(command, check=True)
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    for folder, package in (("zb_perception", "zb_perception"), ("training", "zb_training"), ("config", "zb_config")):
        files = [path for path in (ROOT / folder).rglob("*.*") if path.suffix != ".pyc"]
        assert {f"{package}/{path.relative_to(ROOT / folder)}" for path in files} <= names


def test_colcon_puts_the_command_where_ros2_launch_looks(source, tmp_path):
    pytest.importorskip("colcon_ros")
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=tmp_path, check=True, capture_output=True)
    prefix = tmp_path / "install" / "zb_perception"
    assert (prefix / "share/zb_perception/launch/perception.launch.py").is_file()
    assert (prefix / "share/zb_perception/config/perception.yaml").is_file()
    command = f"source install/setup.bash && {prefix}/lib/zb_perception/zb dds-profile"
    profile = subprocess.check_output(["bash", "-c", command], cwd=tmp_path, text=True).strip()
    assert profile.startswith(str(prefix))
    assert Path(profile).is_file()
