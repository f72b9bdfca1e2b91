"""What the launch files make of their arguments. It imports nothing from `launch`, so it is tested everywhere."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from zb_perception.errors import BAD_INPUT_EXIT_CODE, ZbError
from zb_perception.ros import isolation

TOPICS = {
    "image": "Colour topic, raw or compressed.",
    "camera_info": "The colour camera's info topic. Only 3D targets need it.",
    "depth": "Depth topic, registered to colour. Only 3D targets need it.",
}
PARAMETERS = {
    "model": (str, "Model file from `zb export`, in place of the starter; several with commas."),
    "backend": (str, "auto, tensorrt, cpu or torch."),
    "camera_preset": (str, "realsense, zed or oak, or a model of theirs, such as realsense_d405."),
    "world_frame": (str, "A frame that stands still, with Z up."),
    "target_frame": (str, "The frame that targets are published in."),
    "allow_synthetic_model": (bool, "true to offer cuts from a model that saw too few real branches."),
    "use_sim_time": (bool, "true when a bag or a simulator gives the clock."),
}


class NodePlan(NamedTuple):
    """How perception.launch.py starts the node."""

    params_file: str
    overrides: dict[str, type]
    """The parameters that a launch argument overrides, and their types."""
    remappings: list[tuple[str, str]]
    namespace: str | None


class ReplayPlan(NamedTuple):
    """How replay.launch.py starts the node, the player and RViz."""

    node_arguments: dict[str, str]
    """For perception.launch.py."""
    player_arguments: list[str]
    """For `zb`."""
    rviz_frame: str | None
    """RViz's fixed frame, or None if RViz is not wanted."""
    namespace: str | None
    environment: dict[str, str | None]
    """The variables to set for all three, or to unset where the value is None."""


def plan_node(arguments: Mapping[str, str]) -> NodePlan:
    """Interpret the arguments of perception.launch.py. One that is empty leaves the parameter file's value."""
    params_file = Path(arguments["params_file"]).expanduser()
    if not params_file.is_file():
        raise ZbError(f"params_file {params_file}: no such file")
    return NodePlan(
        str(params_file),
        {name: kind for name, (kind, _) in PARAMETERS.items() if arguments.get(name)},
        [(name, arguments[name]) for name in TOPICS if arguments.get(name, "") not in (name, "")],
        arguments.get("namespace") or None,
    )


def plan_replay(arguments: Mapping[str, str]) -> ReplayPlan:
    """Interpret the arguments of replay.launch.py, and find the camera's topics in its bag."""
    from zb_perception.bags.camera_topics import find_camera
    from zb_perception.bags.reader import Bag

    path = Path(arguments["bag"]).expanduser().absolute()
    topics, namespace = Bag(path).topics, arguments.get("namespace") or None
    preset = arguments.get("camera_preset", "")
    camera = find_camera(topics, *map(arguments.get, TOPICS), preset=preset, namespace=namespace)
    found = {name: topic or "" for name, topic in camera._asdict().items()}
    options = [f"--{name.replace('_', '-')}={topic}" for name, topic in found.items() if topic]
    options += [f"--rate={arguments['rate']}", *["--loop"] * (arguments["loop"] == "true")]
    # The player is given the same environment as the node, and must stay in it.
    options += ["--no-isolate", *[f"--namespace={namespace}"] * bool(namespace)]
    frame = arguments.get("target_frame") or arguments.get("world_frame") or topics[camera.image].frame_id
    return ReplayPlan(
        found | {"use_sim_time": "true"},
        ["play", str(path), *options],
        frame if arguments["rviz"] == "true" else None,
        namespace,
        {} if arguments.get("isolate") == "false" else isolation.environment_changes(),
    )


def check_exit(returncode: int) -> None:
    """Raise `ZbError` if a process refused its input, for which launch would otherwise report success."""
    if returncode == BAD_INPUT_EXIT_CODE:
        raise ZbError("zb_perception could not start; its error is above")
