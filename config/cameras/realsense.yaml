# realsense2_camera 4.55 and later:
#   ros2 launch realsense2_camera rs_launch.py align_depth.enable:=true enable_sync:=true
colour:
  - image: /camera/camera/color/image_raw
    camera_info: /camera/camera/color/camera_info
    lens: raw
  # The D405, on drivers up to 4.57.3. In spite of its name, this image is not rectified.
  - image: /camera/camera/color/image_rect_raw
    camera_info: /camera/camera/color/camera_info
    lens: raw
    model: d405
depth: /camera/camera/aligned_depth_to_color/image_raw
stereo_baselines: {d405: 0.018, d415: 0.055, d435: 0.05, d455: 0.095}
