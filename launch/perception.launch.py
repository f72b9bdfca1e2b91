"""Starts the zb_perception node."""

import os

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from zb_perception.ros.launching import PARAMETERS, TOPICS, check_exit, plan_node


def node(context: LaunchContext) -> list[Node]:
    plan = plan_node(context.launch_configurations)
    given = {name: ParameterValue(LaunchConfiguration(name), value_type=kind) for name, kind in plan.overrides.items()}
    return [
        Node(
            package="zb_perception",
            executable="zb",
            arguments=["node"],
            name="zb_perception",
            namespace=plan.namespace,
            parameters=[plan.params_file, *([given] if given else [])],
            remappings=plan.remappings,
            output="screen",
            on_exit=lambda event, _: check_exit(event.returncode),
        )
    ]


def generate_launch_description() -> LaunchDescription:
    params_file = os.path.join(get_package_share_directory("zb_perception"), "config", "perception.yaml")
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=f"{text} Empty: as in params_file.")
                for name, (_, text) in PARAMETERS.items()
            ),
            *(DeclareLaunchArgument(topic, default_value=topic, description=text) for topic, text in TOPICS.items()),
            DeclareLaunchArgument("namespace", default_value="", description="Namespace of the node and its topics."),
            DeclareLaunchArgument("params_file", default_value=params_file, description="The node's parameter file."),
            OpaqueFunction(function=node),
        ]
    )
