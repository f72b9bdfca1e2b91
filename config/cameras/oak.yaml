colour:
  # depthai-ros 2: ros2 launch depthai_ros_driver camera.launch.py
  - image: /oak/rgb/image_rect
    camera_info: /oak/rgb/camera_info
    lens: rectified
  # depthai-ros 3: ros2 launch depthai_ros_driver driver.launch.py (depthai_ros_driver_v3 on Humble and Jazzy)
  - image: /oak/rgb/image_raw
    camera_info: /oak/rgb/camera_info
    lens: raw
depth: /oak/stereo/image_raw
# With extended disparity it measures from half as far: set nearest_depth.
models:
  d: {stereo_baseline: 0.075, nearest_depth: 0.7}
