# realsense2_camera 4.55: ros2 launch realsense2_camera rs_launch.py align_depth.enable:=true enable_sync:=true
image: /camera/camera/color/image_raw
camera_info: /camera/camera/color/camera_info
depth: /camera/camera/aligned_depth_to_color/image_raw
