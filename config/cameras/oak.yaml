# depthai_ros_driver 2: ros2 launch depthai_ros_driver camera.launch.py
image: /oak/rgb/image_rect
camera_info: /oak/rgb/camera_info
depth: /oak/stereo/image_raw
