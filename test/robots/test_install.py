"""What the robot's pip step leaves. `make test-robot` runs these in an environment like a robot's."""

import sys
from importlib import metadata
from pathlib import Path

import pytest
from helpers import ROOT, zb_json

APT_VERSIONS = Path(sys.prefix, "apt_versions")
pytestmark = pytest.mark.skipif(not APT_VERSIONS.exists(), reason="`make test-robot` runs it")


def test_pip_replaces_nothing_that_apts_binaries_were_built_for():
    lines = (ROOT / APT_VERSIONS.read_text().strip()).read_text().splitlines()
    apt = dict(line.split("==") for line in lines if "==" in line)
    for name in ("numpy", "opencv-python-headless", "pillow", "scipy"):
        assert metadata.version(name) == apt[name]


def test_the_doctor_finds_nothing_missing():
    levels = {finding["check"]: finding["level"] for finding in zb_json("doctor")["findings"]}
    assert (levels["libraries"], levels["ROS"], levels["back end"]) == ("ok",) * 3


def test_tensorrt_could_reach_the_driver():
    from cuda.bindings import driver

    assert callable(driver.cuGraphLaunch)
