"""Build vision_msgs and tf2_msgs into this virtual environment, against the ROS wheels, which lack them.

For tests on a computer without ROS. A robot has the real packages.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from zb_perception.messages.layouts import LAYOUTS

PACKAGE_XML = """<package format="3">
  <name>{name}</name><version>0.0.0</version><description>Bindings for tests</description>
  <maintainer email="maintainers@example.org">zb_perception maintainers</maintainer><license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend><depend>geometry_msgs</depend><depend>std_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.16)
project({name})
foreach(needed ament_cmake rosidl_default_generators geometry_msgs std_msgs)
  find_package(${{needed}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {files} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
"""


def blank_baked_include_paths(prefix: Path) -> None:
    """The wheels name the Python headers of the computer that built them, which CMake refuses as missing."""
    for export in prefix.glob("share/*/cmake/*_pyExport.cmake"):
        export.write_text(re.sub(r'"/opt/python/[^"]*"', '""', export.read_text()))


def build(name: str, layouts: dict[str, tuple[str, ...]], folder: Path, prefix: Path) -> None:
    (folder / "msg").mkdir()
    for message, fields in layouts.items():
        (folder / "msg" / f"{message}.msg").write_text("\n".join(fields) + "\n")
    (folder / "package.xml").write_text(PACKAGE_XML.format(name=name))
    files = " ".join(f"msg/{message}.msg" for message in layouts)
    (folder / "CMakeLists.txt").write_text(CMAKE_LISTS.format(name=name, files=files))
    paths = {"AMENT_PREFIX_PATH": str(prefix), "CMAKE_PREFIX_PATH": str(prefix)}
    options = [f"-DCMAKE_INSTALL_PREFIX={prefix}", f"-DPython3_EXECUTABLE={sys.executable}", "-DBUILD_TESTING=OFF"]
    for arguments in (
        ["-S", ".", "-B", "build", *options],
        ["--build", "build", "--target", "install", "--parallel", str(os.cpu_count())],
    ):
        result = subprocess.run(
            ["cmake", *arguments], cwd=folder, env=os.environ | paths, capture_output=True, text=True
        )
        if result.returncode:
            sys.exit(f"{result.stdout}\n{result.stderr}\ncould not build {name}")


def main() -> None:
    if sys.prefix == sys.base_prefix:
        sys.exit("run this in the virtual environment of `make setup`")
    blank_baked_include_paths(Path(sys.prefix))
    for name, layouts in LAYOUTS.items():
        print(f"building {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            build(name, layouts, Path(folder), Path(sys.prefix))


if __name__ == "__main__":
    main()
