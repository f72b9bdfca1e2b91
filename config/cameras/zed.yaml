# zed_wrapper 5.1 and later: ros2 launch zed_wrapper zed_camera.launch.py camera_model:=zedm
# Before 5.1, add image:=/zed/zed_node/rgb/image_rect_color camera_info:=/zed/zed_node/rgb/camera_info
image: /zed/zed_node/rgb/color/rect/image
camera_info: /zed/zed_node/rgb/color/rect/camera_info
depth: /zed/zed_node/depth/depth_registered
