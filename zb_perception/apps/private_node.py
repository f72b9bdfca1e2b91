"""The real node in a process of its own, where no robot hears it."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from zb_perception.errors import ZbError
from zb_perception.ros import isolation

_PR_SET_PDEATHSIG, _EXIT_SECONDS = 1, 5


def keep_to_this_computer(log_folder: str) -> None:
    """Confine ROS to loopback and a domain of its own, so that results never reach a robot's planner."""
    isolation.apply(isolation.environment_changes() | {"ROS_LOG_DIR": log_folder})


def quoted(path: Path | None) -> str:
    """Return a path as a parameter's value, which ROS reads as YAML."""
    return "'{}'".format(str(path or "").replace("'", "''"))


def generated_scene_parameters(model: Path | None, backend: str) -> dict[str, str]:
    """Return the node's parameters for a generated scene, whose poses are in the frame `world`."""
    frames = {"world_frame": "world", "target_frame": "world"}
    return {"model": quoted(model), "backend": backend, "allow_synthetic_model": "true"} | frames


def ros_arguments(remappings: Mapping[str, str], parameters: Mapping[str, str]) -> list[str]:
    """Return the end of a command line that gives a ROS program these remappings and parameters."""
    groups = (("-r", remappings), ("-p", parameters))
    pairs = [(flag, f"{name}:={value}") for flag, values in groups for name, value in values.items()]
    return ["--ros-args", *(word for pair in pairs for word in pair)]


@contextmanager
def child_process(command: Sequence[str]) -> Iterator[subprocess.Popen]:
    """Run a program for as long as the block lasts. What it prints goes to stderr."""
    prctl = ctypes.CDLL(None).prctl
    # Linux then ends it even if this process is killed.
    process = subprocess.Popen(command, stdout=sys.stderr, preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM))
    try:
        yield process
    finally:
        process.terminate()
        # On a busy computer it may be slow to end. Its results are in, so nothing is lost by killing it.
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
        process.kill()
        process.wait()


def node_process(
    remappings: Mapping[str, str], parameters: Mapping[str, str]
) -> AbstractContextManager[subprocess.Popen]:
    """Run the node for as long as the block lasts."""
    return child_process([sys.executable, "-m", "zb_perception", "node", *ros_arguments(remappings, parameters)])


def check_alive(node: subprocess.Popen) -> None:
    """Raise `ZbError` if the node's process has ended."""
    if node.poll() is not None:
        raise ZbError("the node has ended; its error is above")
