"""Guards for imports of the training side and of ROS, either of which may not be installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from zb_perception.errors import ZbError


@contextmanager
def needs_training(extra: str = "train") -> Iterator[None]:
    """Turn a failed import in the block into a `ZbError` that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        fix = f'run pip install ".[{extra}]" in the zb_perception folder, with Python 3.12 or later'
        raise ZbError(f"this needs {error.name}: {fix}") from error


@contextmanager
def needs_ros() -> Iterator[None]:
    """Turn a failed import in the block into a `ZbError` that says to source ROS."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ZbError(f"this needs ROS 2, but {error.name} is missing: source its setup.bash") from error
