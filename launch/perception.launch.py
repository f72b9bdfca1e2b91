"""Starts the zb_perception node."""

import os

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

TOPICS = {
    "image": "Colour topic, raw or compressed.",
    "camera_info": "The colour camera's info topic. Only 3D targets need it.",
    "depth": "Depth topic, registered to colour. Only 3D targets need it.",
}
PARAMETERS = {
    "model": (str, "Model file from `zb export`, in place of the starter; several with commas."),
    "backend": (str, "auto, tensorrt, cpu or torch."),
    "world_frame": (str, "A frame that stands still, with Z up."),
    "target_frame": (str, "The frame that targets are published in."),
    "allow_synthetic_model": (bool, "true to offer cuts from a model that saw only generated scenes."),
    "use_sim_time": (bool, "true when a bag or a simulator gives the clock."),
}
BAD_INPUT_EXIT_CODE = 2
CONFIG = os.path.join(get_package_share_directory("zb_perception"), "config")
CAMERAS = sorted(name.removesuffix(".yaml") for name in os.listdir(os.path.join(CONFIG, "cameras")))


def fail_on_bad_input(event: ProcessExited, _: LaunchContext) -> None:
    """Launch would otherwise report success for a node that never started."""
    if event.returncode == BAD_INPUT_EXIT_CODE:
        raise RuntimeError("zb_perception could not start; its error is above")


def node(context: LaunchContext) -> list[Node]:
    def argument(name: str) -> str:
        return LaunchConfiguration(name).perform(context)

    params_file = os.path.expanduser(argument("params_file"))
    if not os.path.isfile(params_file):
        raise RuntimeError(f"params_file {params_file}: no such file")
    topics = {}
    if camera := argument("camera_preset"):
        if camera not in CAMERAS:
            raise RuntimeError(f"camera_preset:={camera}: the presets are {', '.join(CAMERAS)}")
        with open(os.path.join(CONFIG, "cameras", f"{camera}.yaml")) as file:
            topics = yaml.safe_load(file)
    topics |= {topic: argument(topic) for topic in TOPICS if argument(topic) not in (topic, "")}
    given = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if argument(name)
    }
    return [
        Node(
            package="zb_perception",
            executable="zb",
            arguments=["node"],
            name="zb_perception",
            namespace=argument("namespace") or None,
            parameters=[params_file, *([given] if given else [])],
            remappings=list(topics.items()),
            output="screen",
            on_exit=fail_on_bad_input,
        )
    ]


def generate_launch_description() -> LaunchDescription:
    params_file = os.path.join(CONFIG, "perception.yaml")
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=f"{text} Empty: as in params_file.")
                for name, (_, text) in PARAMETERS.items()
            ),
            *(DeclareLaunchArgument(topic, default_value=topic, description=text) for topic, text in TOPICS.items()),
            DeclareLaunchArgument("camera_preset", default_value="", description=f"Topics of: {', '.join(CAMERAS)}."),
            DeclareLaunchArgument("namespace", default_value="", description="Namespace of the node and its topics."),
            DeclareLaunchArgument("params_file", default_value=params_file, description="The node's parameter file."),
            OpaqueFunction(function=node),
        ]
    )
