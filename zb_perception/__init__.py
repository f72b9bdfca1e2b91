"""Perception for Sichuan pepper robots. Images are RGB uint8, and lengths are metres."""

from zb_perception.camera import Camera
from zb_perception.errors import ZbError
from zb_perception.inference.segmenter import Segmenter
from zb_perception.instances import Instances
from zb_perception.targets.cut_points import find_cut_points
from zb_perception.targets.one_frame import find_targets
from zb_perception.targets.target import CutPoint, Target

__version__ = "0.1.0"
__all__ = ["Camera", "CutPoint", "Instances", "Segmenter", "Target", "ZbError", "find_cut_points", "find_targets"]
