"""Perception for Sichuan pepper robots. Images are RGB uint8."""

from zb_perception.errors import ZbError
from zb_perception.inference.segmenter import Segmenter
from zb_perception.instances import Instances

__version__ = "0.1.0"
__all__ = ["Instances", "Segmenter", "ZbError"]
