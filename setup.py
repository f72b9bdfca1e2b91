"""Build script for both pip and colcon (ament_python)."""

import sys
from glob import glob
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "zb_perception"
manifest = ElementTree.parse("package.xml").getroot()
# Training is written for Python 3.12. On Humble, colcon would report its syntax as errors.
training = ["zb_training", *(f"zb_training.{package}" for package in find_packages("training"))]

setup(
    name=NAME,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=[
        *find_packages(include=[NAME, f"{NAME}.*"]),
        *(training if sys.version_info >= (3, 12) else ()),
        "zb_config",
        "zb_config.ablations",
        "zb_config.cameras",
        "zb_config.recipes",
    ],
    package_dir={"zb_training": "training", "zb_config": "config"},
    package_data={
        "": ["py.typed", "*.yaml", "*.xml", "*.onnx", "*.safetensors", "*.mcap", "templates/*.html", "*.rviz"]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        # Through a link: `colcon build --symlink-install` leaves those into a renamed package dangling.
        (
            f"share/{NAME}/config",
            glob("resource/config/*.yaml") + glob("resource/config/*.xml") + glob("resource/config/*.rviz"),
        ),
        (f"share/{NAME}/config/cameras", glob("resource/config/cameras/*.yaml")),
    ],
    install_requires=[
        "filelock>=3.6",
        "jinja2>=3",
        "lz4>=3.1",
        "mcap>=1.2",
        "ml-dtypes!=0.7.0",
        "numba>=0.57",
        "numpy>=1.21",
        "onnx>=1.16",
        "opencv-python-headless>=4.5",
        "openvino>=2024.6",
        "packaging>=21",
        "pillow>=9",
        "platformdirs>=2.5",
        "pycocotools>=2.0.7",
        "pydantic>=2.6",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "tqdm>=4.57",
        "typer>=0.19",
        "zstandard>=0.17",
    ],
    extras_require={
        "train": [
            "lightning>=2.6",
            "matplotlib>=3.5",
            "mitsuba>=3.9,<3.10",  # 3.10 needs LLVM 18, and `apt install llvm` gives 14 on Debian 12 and Ubuntu 22.04.
            "onnxscript>=0.5",
            "safetensors>=0.4",
            "scipy>=1.8",
            "tensorboard>=2.16",
            "timm>=1.0.24",
            "torch>=2.11",
            "torchvision>=0.26",
        ],
        "sam": ["zb_perception[train]", "transformers>=5"],
    },
    entry_points={"console_scripts": ["zb = zb_perception.cli:main"]},
)
