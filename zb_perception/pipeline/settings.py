"""The node's parameters."""

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from zb_perception.common.schema import Schema
from zb_perception.inference.backends.interface import BackendName
from zb_perception.io.camera_presets import camera_preset
from zb_perception.targets.settings import TargetSettings

# The others are read when the node is configured. The last two would move cuts that are being tracked.
LIVE = {"score_threshold", "input_timeout", *TargetSettings.model_fields} - {"stub_length", "blade_gap"}


class SyncSettings(Schema):
    """How depth, calibration and TF are matched with a colour frame."""

    world_frame: str = Field("", description="A frame that stands still, with Z up. Tracks are kept in it.")
    camera_up: tuple[float, float, float] = Field(
        (0.0, 0.0, 0.0), description="For a fixed camera, in place of world_frame: up, in its optical frame."
    )
    target_frame: str = Field("", description="The frame that targets are published in. Empty: the camera's.")
    max_skew: float = Field(0.016, ge=0, le=1, description="Seconds by which depth and colour stamps may differ.")
    lens: Literal["auto", "raw", "rectified"] = Field(
        "auto", description="raw or rectified. auto asks the preset, the calibration, then the topic's standard name."
    )
    camera_preset: str = Field(
        "", description="A driver or model, such as realsense_d405, which gives the topics, lens and depth sensor."
    )

    @field_validator("camera_preset")
    @classmethod
    def _known_preset(cls, name: str) -> str:
        camera_preset(name)
        return name

    @model_validator(mode="after")
    def _one_source_of_gravity(self) -> "SyncSettings":
        if self.world_frame and any(self.camera_up):
            raise ValueError("set world_frame or camera_up, not both")
        return self


class Settings(TargetSettings, SyncSettings):
    """All parameters of the node, which `zb replay`, `zb bench` and `zb doctor` take too."""

    model: str = Field(
        "", description="A model file from `zb export`, or a run, or several with commas. Empty: the starter."
    )
    backend: BackendName = Field("auto", description="auto, tensorrt, cpu or torch.")
    precision: Literal["auto", "fp32"] = Field("auto", description="fp32 turns off reduced precision.")
    score_threshold: float = Field(-1.0, ge=-1, le=1, description="Lowest score; negative for the model's own.")
    input_timeout: float = Field(0.75, gt=0, le=3600, description="Seconds with no frame until results are withdrawn.")
    self_mask: str = Field("", description="An image that is white where the camera sees the robot's own tool.")
    autostart: bool = Field(True, description="Configure and activate at start, with no lifecycle manager.")
    failure_folder: str = Field(
        "", description="Where to save the last seconds of input when a claim aborts or a cut fails. Empty: nowhere."
    )
    failure_seconds: float = Field(10.0, gt=0, le=600, description="How many seconds are saved.")
    failure_disk_mb: float = Field(
        2000.0, gt=0, le=1e9, description="Megabytes that the saved bags may take. The oldest are deleted."
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        """Refuse `clearance: off` and `max_range: yes`, which would otherwise be 0 and 1."""
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation in (int, float):
            raise ValueError("expected a number")
        return value

    @property
    def threshold(self) -> float | None:
        """`score_threshold` as `Segmenter` takes it: None for the model's own."""
        return None if self.score_threshold < 0 else self.score_threshold
