"""The one door from the robot side to the training side."""

import importlib
from types import ModuleType

from zb_perception.errors import ZbError


def training_module(name: str) -> ModuleType:
    """Import `zb_training.<name>`, or say how to install what it needs."""
    try:
        return importlib.import_module(f"zb_training.{name}")
    except ModuleNotFoundError as error:
        raise ZbError(
            f'training runs and recipes need {error.name}: run pip install ".[train]" in the zb_perception folder'
        ) from error
