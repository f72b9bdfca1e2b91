"""The tool, and the thresholds at which a target is withheld."""

from typing import Annotated

from pydantic import Field, model_validator

from zb_perception.camera import MAX_STEREO_BASELINE_M
from zb_perception.common.schema import Fraction, Schema

_Size = Annotated[float, Field(gt=0, le=0.5)]
_Gap = Annotated[float, Field(ge=0, le=0.1)]


class TargetSettings(Schema):
    """The settings of `find_targets` and `Pipeline`. Lengths are metres."""

    stub_length: _Gap = Field(0.015, description="From the parent's bark to the cut, along the branch.")
    max_diameter: _Size = Field(0.025, description="The thickest wood that the tool cuts.")
    min_range: float = Field(0.15, ge=0, description="The nearest target, from the camera.")
    max_range: float = Field(1.1, gt=0, le=10, description="The farthest target or obstacle.")
    max_error: _Size = Field(0.004, description="The largest standard deviation of a cut that is offered.")
    pose_error: _Gap = Field(0.0, description="Standard deviation of your hand-eye calibration, added to covariances.")
    min_certainty: Fraction = Field(0.7, description="How sure a target's class must be.")
    allow_synthetic_model: bool = Field(False, description="Offer cuts from a model that saw too few real branches.")
    jaw_opening: _Size = Field(0.04, description="Outer width of the open jaws, across the branch.")
    jaw_thickness: _Size = Field(0.008, description="Their thickness, along the branch.")
    jaw_length: _Size = Field(0.06, description="From the cut back to the tool's body.")
    tool_radius: _Size = Field(0.025, description="Radius of the tool's body.")
    approach_length: _Size = Field(0.12, description="How far behind the jaws the body's way must be clear.")
    clearance: _Gap = Field(0.004, description="Kept between the tool and everything but the branch and its parent.")
    stereo_baseline: float = Field(
        -1.0,
        ge=-1,
        le=MAX_STEREO_BASELINE_M,
        description="Between the depth camera's lenses; 0 if not stereo. Negative: from the preset or calibration.",
    )
    depth_focal_length: float = Field(
        -1.0,
        ge=-1,
        description="Of the stereo matcher, in pixels; 0 for the colour image's. Negative: from the preset.",
    )
    nearest_depth: float = Field(
        -1.0, ge=-1, le=10, description="The least depth that the camera measures. Negative: from the preset."
    )
    blade_gap: _Gap = Field(0.003, description="Room for a blade in a narrow fork. The stub grows until there is.")
    confirm_frames: int = Field(3, ge=1, le=8, description="Good sightings before a target is offered.")
    max_age: float = Field(0.5, gt=0, le=3600, description="Seconds unseen after which a target is confirmed anew.")
    max_speed: float = Field(
        0.15,
        gt=0,
        description="Metres a second at which the camera may pass a target. Faster, a late pose misplaces it.",
    )
    blind_timeout: float = Field(5.0, gt=0, le=600, description="Seconds for which a claimed target may be blind.")
    camera_radius: _Size = Field(
        0.05, description="Of the camera's housing. No reading lies this near the lens at a next view."
    )

    @model_validator(mode="after")
    def _consistent(self) -> "TargetSettings":
        if self.min_range >= self.max_range:
            raise ValueError("min_range must be below max_range")
        return self
