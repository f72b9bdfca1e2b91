"""The metadata that is stored with a model."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from zb_perception.common.schema import Fraction, InputSize, Schema

FORMAT_VERSION = 3
MIN_REAL_INSTANCES = 50
"""Of a class, before a cut may rest on it. A handful cannot show the range of a real orchard."""


class Provenance(Schema):
    """How a model was trained: its starting weights, data, effort and hardware."""

    initial_weights: str
    data: str
    data_sha256: str
    images: int
    instances: int
    steps: int
    minutes: float
    hardware: str
    zb_version: str
    synthetic_only: bool = False
    """All labels that it learnt from are of generated scenes, or were made by a model of which that is true."""
    real_instances: dict[str, NonNegativeInt] = Field(default_factory=dict)
    """By class, the objects on real photos that it learnt from, without a model's labels. Formats 1 and 2 have none."""

    def has_learnt(self, class_name: str) -> bool:
        """Return whether a class was learnt from enough real instances to cut by."""
        return self.real_instances.get(class_name, 0) >= MIN_REAL_INSTANCES


class ModelInfo(Schema):
    """What is needed to run a model and to read its outputs."""

    format_version: int = FORMAT_VERSION
    recipe: str
    parameters: int
    classes: tuple[str, ...] = Field(min_length=1)
    score_thresholds: tuple[Fraction, ...]
    input_size: InputSize
    mask_frame: Literal["basis", "box", "image"]
    """Masks are drawn from a basis, or span the box grown by `box_margin` or, in format 1, the whole input."""
    mask_overlap: Fraction | None = None
    """With a basis: the share of the smaller of two masks that marks a duplicate."""
    box_margin: NonNegativeFloat
    provenance: Provenance

    @model_validator(mode="after")
    def _one_threshold_a_class(self) -> "ModelInfo":
        if len(self.score_thresholds) != len(self.classes):
            raise ValueError("expected one score threshold for each class")
        return self
