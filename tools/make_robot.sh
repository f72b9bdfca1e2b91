#!/bin/sh
# make_robot.sh DISTRO FOLDER: a virtual environment like a robot after the install steps of docs/node.md.
set -eu
distro=$1 folder=$2
# ROS has no wheels of Humble or Lyrical. The wheels of a neighbour with the same major version of Fast DDS stand in.
case $distro in
  humble) python=3.10 ubuntu=22.04 wheels=jazzy ;;
  jazzy) python=3.12 ubuntu=24.04 wheels=jazzy ;;
  kilted) python=3.12 ubuntu=24.04 wheels=kilted ;;
  lyrical) python=3.14 ubuntu=26.04 wheels=kilted ;;
  *) echo "DISTRO must be humble, jazzy, kilted or lyrical, not $distro" >&2; exit 2 ;;
esac
interpreter=$(tools/find_python.sh $python)
"$interpreter" -m venv --clear "$folder"
install="$folder/bin/python -m pip install --quiet"
apt=test/robots/ubuntu-$ubuntu.txt

# In place of apt and rosdep. Kilted builds messages with ament_cmake_ros_core, and not python_cmake_module.
sed "s/^ros-jazzy-/ros-$wheels-/; s/^ros-kilted-python-cmake-module/ros-kilted-ament-cmake-ros-core/" requirements-demo.txt > "$folder/ros.txt"
grep -v -e ^pip= -e ^pyyaml= "$apt" > "$folder/apt.txt"
$install -r "$folder/apt.txt" -r "$folder/ros.txt" hypothesis 'pytest<9' pytest-xdist
$install --no-deps -e .
$install "$(grep ^pip= "$apt")"

# The documented pip step, with apt's pip and nothing pinned.
$install -r requirements-robot.txt

"$folder/bin/python" tools/build_messages.py
echo "$apt" > "$folder/apt_versions"
