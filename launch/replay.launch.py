"""Plays a bag into the live node, on simulated time. Arguments of perception.launch.py, such as model, pass through."""

import os

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from zb_perception.ros.launching import TOPICS, plan_replay

SHARE = get_package_share_directory("zb_perception")


def actions(context: LaunchContext) -> list:
    plan = plan_replay(context.launch_configurations)
    node = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(os.path.join(SHARE, "launch", "perception.launch.py")),
        launch_arguments=plan.node_arguments.items(),
    )
    player = Node(
        package="zb_perception",
        executable="zb",
        arguments=plan.player_arguments,
        namespace=plan.namespace,
        output="screen",
        on_exit=Shutdown(reason="the bag has ended") if plan.rviz_frame is None else None,
    )
    if plan.rviz_frame is None:
        return [node, player]
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", os.path.join(SHARE, "config", "perception.rviz"), "-f", plan.rviz_frame],
        namespace=plan.namespace,
        parameters=[{"use_sim_time": True}],
        on_exit=Shutdown(reason="RViz was closed"),
    )
    return [rviz, node, player]


def generate_launch_description() -> LaunchDescription:
    switch = {"default_value": "false", "choices": ["true", "false"]}
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A bag's folder, or an .mcap, .db3 or ROS 1 .bag file."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Of the recording's own speed."),
            DeclareLaunchArgument("loop", description="Start again at the end.", **switch),
            DeclareLaunchArgument("rviz", description="Show the results in RViz.", **switch),
            *(
                DeclareLaunchArgument(name, default_value="", description="The topic, if the bag has several.")
                for name in TOPICS
            ),
            OpaqueFunction(function=actions),
        ]
    )
