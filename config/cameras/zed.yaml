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
stereo_baselines: {mini: 0.063, "2": 0.12, x: 0.12, x_mini: 0.05}
