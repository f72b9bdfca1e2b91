import os
from pathlib import Path

import drawings
import pytest
from helpers import TAUGHT, as_options, zb
from hypothesis import settings

import zb_perception.pipeline  # noqa: F401
from zb_perception.targets import preparing

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# DDS stays on loopback, in a domain of this test run's own.
for name in [name for name in os.environ if name.startswith(("FASTRTPS_", "FASTDDS_", "CYCLONEDDS_", "ROS_"))]:
    if name not in ("ROS_DISTRO", "ROS_VERSION", "ROS_PYTHON_VERSION"):
        del os.environ[name]
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(30 + os.getpid() % 70)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One of the parallel workers trains the small model, and runs the few tests that need it."""
    for item in items:
        if "run" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("model"))


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def compiled_geometry():
    """Or else the first node of a fresh checkout would time out while it compiles."""
    with preparing():
        pass


@pytest.fixture(scope="session")
def train_set(tmp_path_factory):
    return drawings.write_set(tmp_path_factory.mktemp("train"), 200, seed=0)


@pytest.fixture(scope="session")
def val_set(tmp_path_factory):
    return drawings.write_set(tmp_path_factory.mktemp("val"), 8, seed=1)


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """Where the tiny model is made. ZB_TEST_MODEL_DIR keeps it from one test run to the next."""
    return Path(os.environ.get("ZB_TEST_MODEL_DIR") or tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def run(workshop, train_set, val_set):
    """`lite`, fine-tuned on small drawings."""
    if not (workshop / "model.onnx").exists():
        zb("train", "lite", "--data", train_set, "--val", val_set, "--out", workshop / "run", *as_options(TAUGHT))
    return workshop / "run"


@pytest.fixture(scope="session")
def model(workshop, run):
    if not (workshop / "model.onnx").exists():
        zb("export", run, "--out", workshop / "model.onnx")
    return workshop / "model.onnx"


@pytest.fixture(scope="session")
def reference_data():
    if not os.environ.get("ZB_REFERENCE_DATA"):
        pytest.skip("ZB_REFERENCE_DATA is not set")
    return Path(os.environ["ZB_REFERENCE_DATA"])
