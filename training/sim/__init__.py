"""The world of `zb sim`: a wrist camera and a tool on a generated tree. It needs no ROS.

It judges by the generator's truth and its own geometry, and shares no threshold with `zb_perception.targets`.
"""
