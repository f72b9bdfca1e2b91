"""ROS messages, read and built with no ROS, so that a replay writes the same bytes that the node sends."""
