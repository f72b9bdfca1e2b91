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
# At the driver's default depth resolution. The first stands for the family.
models:
  d435: {stereo_baseline: 0.05, depth_focal_length: 425, nearest_depth: 0.195}
  d405: {stereo_baseline: 0.018, depth_focal_length: 425, nearest_depth: 0.07}
  d415: {stereo_baseline: 0.055, depth_focal_length: 930, nearest_depth: 0.45}
  d455: {stereo_baseline: 0.095, depth_focal_length: 425, nearest_depth: 0.35}
