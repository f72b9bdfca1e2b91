"""The ROS 2 node, and the other processes that talk to ROS."""
