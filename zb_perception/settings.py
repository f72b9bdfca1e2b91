"""The node's parameters."""

import difflib
from typing import Literal

from pydantic import Field

from zb_perception.inference.backend import BackendName
from zb_perception.placement import PlacementSettings
from zb_perception.targets.settings import TargetSettings

# The others are read when the node is configured. The last two would move cuts that are being fused.
LIVE = {"score_threshold", "input_timeout", *TargetSettings.model_fields} - {"stub_length", "blade_gap"}


class Settings(TargetSettings, PlacementSettings):
    model: str = Field(
        "", description="A model file from `zb export`, or a run, or several with commas. Empty: the starter."
    )
    backend: BackendName = Field("auto", description="auto, tensorrt, cpu or torch.")
    precision: Literal["auto", "fp32"] = Field("auto", description="fp32 turns off reduced precision.")
    score_threshold: float = Field(-1.0, ge=-1, le=1, description="Lowest score; negative for the model's own.")
    input_timeout: float = Field(0.75, gt=0, le=3600, description="Seconds with no frame until results are withdrawn.")
    self_mask: str = Field("", description="An image that is white where the camera sees the robot's own tool.")
    autostart: bool = Field(True, description="Configure and activate at start, with no lifecycle manager.")

    @property
    def threshold(self) -> float | None:
        return None if self.score_threshold < 0 else self.score_threshold


def intended_name(unknown: str) -> str | None:
    """The parameter that a name is probably a slip for. A file for several nodes also has names that are not ours."""
    return next(iter(difflib.get_close_matches(unknown.lower(), Settings.model_fields, 1, 0.85)), None)


def unknown_parameter(name: str) -> str:
    meant = intended_name(name)
    return f"unknown parameter {name}; " + (f"is {meant} meant?" if meant else "perception.yaml lists them all")
