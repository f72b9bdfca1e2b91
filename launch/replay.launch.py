"""Plays a bag into the live node, on simulated time. Arguments of perception.launch.py, such as model, pass through."""

import os

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    SetEnvironmentVariable,
    Shutdown,
    UnsetEnvironmentVariable,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from zb_perception.ros import isolation
from zb_perception.ros.launching import TOPICS, ReplayPlan, plan_replay

SHARE = get_package_share_directory("zb_perception")


def processes(plan: ReplayPlan) -> list:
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


def actions(context: LaunchContext) -> list:
    plan = plan_replay(context.launch_configurations)
    environment = [
        UnsetEnvironmentVariable(name) if value is None else SetEnvironmentVariable(name, value)
        for name, value in plan.environment.items()
    ]
    notice = [LogInfo(msg=isolation.describe(plan.environment))] if plan.environment else []
    # The group keeps the environment from the other nodes of a launch file that includes this one.
    return [*notice, GroupAction([*environment, *processes(plan)])]


def generate_launch_description() -> LaunchDescription:
    switch = {"default_value": "false", "choices": ["true", "false"]}
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A bag's folder, or an .mcap, .db3 or ROS 1 .bag file."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Of the recording's own speed."),
            DeclareLaunchArgument("loop", description="Start again at the end.", **switch),
            DeclareLaunchArgument("rviz", description="Show the results in RViz.", **switch),
            DeclareLaunchArgument(
                "isolate",
                default_value="true",
                choices=["true", "false"],
                description="Run in a ROS domain of its own, on this computer, where no robot hears the targets.",
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description="The topic, if the bag has several.")
                for name in TOPICS
            ),
            OpaqueFunction(function=actions),
        ]
    )
