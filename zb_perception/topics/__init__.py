"""The node's output topics, built with no ROS, so that a replay writes the very bytes that the node sends."""
