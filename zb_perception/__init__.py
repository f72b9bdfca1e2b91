"""Perception for Sichuan pepper robots. Images are RGB uint8, and lengths are metres."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Branch",
    "Camera",
    "CutPoint",
    "Instances",
    "Pipeline",
    "Segmenter",
    "Target",
    "ZbError",
    "find_branches",
    "find_cut_points",
    "find_targets",
]

if TYPE_CHECKING:
    from zb_perception.camera import Camera
    from zb_perception.errors import ZbError
    from zb_perception.inference.segmenter import Segmenter
    from zb_perception.instances import Instances
    from zb_perception.pipeline import Pipeline
    from zb_perception.targets.cut_points import find_cut_points
    from zb_perception.targets.measure.graph import Branch
    from zb_perception.targets.one_frame import find_branches, find_targets
    from zb_perception.targets.target import CutPoint, Target
else:
    # Each name is imported on first use, so that `zb doctor` starts where a library is broken.
    _MODULES = {
        "Branch": "targets.measure.graph",
        "Camera": "camera",
        "CutPoint": "targets.target",
        "Instances": "instances",
        "Pipeline": "pipeline",
        "Segmenter": "inference.segmenter",
        "Target": "targets.target",
        "ZbError": "errors",
        "find_branches": "targets.one_frame",
        "find_cut_points": "targets.cut_points",
        "find_targets": "targets.one_frame",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
