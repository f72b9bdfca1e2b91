"""The path of a frame, from camera messages to tracked targets. The node and `zb replay` share all of it."""

from zb_perception.pipeline.pipeline import Pipeline

__all__ = ["Pipeline"]
