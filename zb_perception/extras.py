"""The doors to the training side and to ROS, either of which may not be installed."""

import importlib
from types import ModuleType

from zb_perception.errors import ZbError


def training_module(name: str, extra: str = "train") -> ModuleType:
    """Import `zb_training.<name>`, or say how to install what it needs."""
    try:
        return importlib.import_module(f"zb_training.{name}")
    except ModuleNotFoundError as error:
        raise ZbError(f'this needs {error.name}: run pip install ".[{extra}]" in the zb_perception folder') from error


def ros_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"zb_perception.ros.{name}")
    except ModuleNotFoundError as error:
        raise ZbError(f"this needs ROS 2, but {error.name} is missing: source its setup.bash") from error
