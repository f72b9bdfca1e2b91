# ros2 launch zed_wrapper zed_camera.launch.py camera_model:=zedm
colour:
  # zed_wrapper 5.1 and later
  - image: /zed/zed_node/rgb/color/rect/image
    camera_info: /zed/zed_node/rgb/color/rect/camera_info
    lens: rectified
  # Before 5.1
  - image: /zed/zed_node/rgb/image_rect_color
    camera_info: /zed/zed_node/rgb/camera_info
    lens: rectified
depth: /zed/zed_node/depth/depth_registered
# The first stands for the family.
models:
  mini: {stereo_baseline: 0.063, nearest_depth: 0.1}
  "2": {stereo_baseline: 0.12, nearest_depth: 0.3}
  x: {stereo_baseline: 0.12, nearest_depth: 0.3}
  x_mini: {stereo_baseline: 0.05, nearest_depth: 0.15}
