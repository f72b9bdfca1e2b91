"""Whether the libraries and ROS's packages can be imported. This module needs none of them."""

import platform
from collections.abc import Iterator
from importlib import import_module, metadata

from packaging.requirements import Requirement

from zb_perception.apps.doctor.findings import Finding
from zb_perception.inference.backends.telemetry import import_openvino

_MODULES = {"opencv-python-headless": "cv2", "pillow": "PIL.Image", "pycocotools": "pycocotools.mask", "pyyaml": "yaml"}
_HEADLINE = ("numpy", "opencv-python-headless", "numba", "onnx", "openvino")
_MESSAGES = ("diagnostic", "geometry", "rosgraph", "sensor", "tf2", "vision", "visualization")
_INSTALL_STEPS = "repeat the rosdep and pip steps of docs/node.md, which keep apt's numpy"


def _version(name: str) -> str:
    """Import a distribution's module, and return its version. apt's OpenCV has no metadata under pip's name."""
    module = import_openvino() if name == "openvino" else import_module(_MODULES.get(name, name.replace("-", "_")))
    return str(getattr(module, "__version__", None) or metadata.version(name)).partition("-")[0]


def check_libraries() -> Iterator[Finding]:
    """Import each library that the package requires, and compare its version with the requirement."""
    versions, faults = {}, []
    for requirement in map(Requirement, metadata.requires("zb_perception") or ()):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        try:
            versions[requirement.name] = version = _version(requirement.name)
        except Exception as error:  # A library that was built for another numpy may raise anything.
            faults.append(f"{requirement.name} cannot be imported ({error!r})")
            continue
        if not requirement.specifier.contains(version, prereleases=True):
            faults.append(f"{requirement.name} is at {version}, and must be {requirement.specifier}")
    yield from (Finding("libraries", "fail", fault, _INSTALL_STEPS) for fault in faults)
    if not faults:
        listed = ", ".join(f"{_MODULES.get(name, name)} {versions[name]}" for name in _HEADLINE)
        yield Finding("libraries", "ok", f"Python {platform.python_version()}, {listed} and the rest can be imported")


def check_ros() -> Finding:
    """Check that ROS has the node's messages. A computer with no ROS only gets a warning, since it can replay bags."""
    try:
        import_module("rclpy")
    except ImportError as error:
        found = f"rclpy cannot be imported ({error}), so bags can be replayed but the node cannot run"
        return Finding("ROS", "warn", found, "source ROS's setup.bash")
    try:
        for package in ("std_srvs.srv", *(f"{name}_msgs.msg" for name in _MESSAGES)):
            import_module(package)
    except ImportError as error:
        return Finding("ROS", "fail", f"the node lacks a message package ({error})", _INSTALL_STEPS)
    return Finding("ROS", "ok", "rclpy and the node's message packages can be imported")
