"""Plays a bag into the live node, on simulated time. Arguments of perception.launch.py, such as model, pass through."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from zb_perception.io.bag_reading import Bag
from zb_perception.io.camera_topics import CameraTopics, find_camera

SHARE = get_package_share_directory("zb_perception")


def actions(context: LaunchContext) -> list:
    def argument(name: str) -> str:
        return LaunchConfiguration(name, default="").perform(context)

    path, namespace = Path(argument("bag")).expanduser().absolute(), argument("namespace") or None
    bag, show = Bag(path), argument("rviz") == "true"
    camera = find_camera(bag.topics, *map(argument, CameraTopics._fields))
    topics = {name: topic or "" for name, topic in camera._asdict().items()}
    options = [f"--{name.replace('_', '-')}={topic}" for name, topic in topics.items() if topic]
    options += [f"--rate={argument('rate')}", *["--loop"] * (argument("loop") == "true")]
    fixed_frame = argument("target_frame") or argument("world_frame") or bag.topics[camera.image].frame_id
    node = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(os.path.join(SHARE, "launch", "perception.launch.py")),
        launch_arguments=(topics | {"use_sim_time": "true"}).items(),
    )
    player = Node(
        package="zb_perception",
        executable="zb",
        arguments=["play", str(path), *options],
        namespace=namespace,
        output="screen",
        on_exit=None if show else Shutdown(reason="the bag has ended"),
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", os.path.join(SHARE, "config", "perception.rviz"), "-f", fixed_frame],
        namespace=namespace,
        parameters=[{"use_sim_time": True}],
        on_exit=Shutdown(reason="RViz was closed"),
    )
    return [*[rviz] * show, node, player]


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
                for name in CameraTopics._fields
            ),
            OpaqueFunction(function=actions),
        ]
    )
