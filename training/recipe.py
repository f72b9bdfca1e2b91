"""The typed recipe from which a model is assembled and trained."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from zb_perception.errors import ZbError
from zb_perception.schema import Fraction, InputSize, Schema

# TensorRT's TopK layer takes no larger K.
Count = Annotated[int, Field(ge=1, le=3840)]
Level = Annotated[int, Field(ge=2, le=6)]
BoxLoss = Literal["diou", "smooth_l1"]
_MAX_BYTES = 2**16


class Backbone(Schema):
    name: str = Field(pattern=r"^[\w.]+$", description="A timm model with features at strides 4 to 32.")
    pretrained: bool = Field(True, description="Start from timm's ImageNet weights.")


class Fpn(Schema):
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = Field(
        (256, 256, 256, 256), description="Widths of P2 to P5."
    )
    refine: bool = Field(False, description="Normalise and activate each level, and pass the result downwards.")


class Rpn(Schema):
    anchor_sizes: dict[Level, tuple[PositiveFloat, ...]] = Field(
        {2: (32,), 3: (64,), 4: (128,), 5: (256,), 6: (512,)},
        min_length=1,
        description="Pyramid levels that propose, each with its anchors' sizes in pixels.",
    )
    anchor_ratios: tuple[PositiveFloat, ...] = Field((0.5, 1, 2), min_length=1, description="Height over width.")
    seeded: bool = Field(False, description="Propose from cells on the mask, with an ellipse beside each box.")
    candidates: Count = Field(2000, description="Best anchors that enter NMS.")
    proposals: Count = Field(300, description="Proposals that leave it.")
    nms_iou: Fraction = Field(0.7, description="Box IoU above which a proposal is a duplicate.")


class BoxHead(Schema):
    levels: tuple[Level, ...] = Field((2, 3, 4, 5), min_length=1, description="Pyramid levels to pool from.")
    pool_size: PositiveInt = Field(7, description="Bins along each side of a RoI.")
    hidden: PositiveInt = Field(1024, description="Width of the two fully connected layers.")
    margin: NonNegativeFloat = Field(0, description="Pixels added round each box inside the network, for thin wood.")
    nms_iou: Fraction = Field(0.5, description="Box IoU above which a detection is a duplicate.")
    detections: int = Field(100, ge=1, le=255, description="Slots in the graph's output; mono8 masks hold 255.")


class MaskHead(Schema):
    kind: Literal["roi", "fine"] = Field("roi", description="28x28 over the box, or stride 4 over the image.")
    channels: PositiveInt = Field(256, description="Width of the mask branch.")
    detail: bool = Field(True, description="Fuse P2 detail through SK attention.")
    nms_overlap: Fraction = Field(0.6, description="`fine`: share of the smaller mask that marks a duplicate.")


class Loss(Schema):
    box_kind: BoxLoss = Field("diou", description="Box regression loss.")
    classes: NonNegativeFloat = Field(1, description="Weight of the class loss (alpha).")
    box: NonNegativeFloat = Field(1, description="Weight of the box loss (beta).")
    mask: NonNegativeFloat = Field(1, description="Weight of the mask loss (lambda).")
    dice: NonNegativeFloat = Field(0, description="Weight of the Dice loss on masks.")
    edge: NonNegativeFloat = Field(1, description="Weight of the Laplacian edge loss.")


class Augment(Schema):
    zoom: tuple[PositiveFloat, PositiveFloat] = Field((0.7, 1.5), description="Range of scales.")
    tilt_degrees: float = Field(5, ge=0, le=15, description="Largest rotation; small, as gravity defines `upright`.")
    mirror: Fraction = Field(0.5, description="Chance of a left-right flip.")
    mosaic: Fraction = Field(0, description="Chance that two photos share the frame, side by side.")
    colour: Fraction = Field(0.4, description="Strength of brightness, contrast, saturation and hue changes.")
    blur: Fraction = Field(0.1, description="Chance of a blur.")


class Schedule(Schema):
    steps: PositiveInt = Field(10000, description="Optimiser steps, unless `--minutes` is given.")
    batch_size: PositiveInt = Field(4, description="Images a step.")
    rois: PositiveInt = Field(512, description="RoIs an image that train the box head.")
    mask_rois: PositiveInt = Field(128, description="Most RoIs an image that train the mask head.")
    learning_rate: PositiveFloat = Field(1e-4, description="AdamW's peak rate; it falls along a cosine.")
    backbone_rate: NonNegativeFloat = Field(1, description="The backbone's rate as a share of that.")
    weight_decay: NonNegativeFloat = Field(0.05, description="AdamW's decay; none on biases and norms.")
    warmup: Fraction = Field(0.03, description="Share of the schedule over which the rate rises.")
    validations: PositiveInt = Field(10, description="Validation passes, spread over the schedule.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds weights, order and augmentation.")


class Recipe(Schema):
    name: str = Field(description="Recorded in the model file.")
    input_size: InputSize = Field((384, 640), description="Height and width of the network's input.")
    score_threshold: Fraction = Field(0.5, description="Default threshold, stored in the model file.")
    backbone: Backbone
    fpn: Fpn = Fpn()
    rpn: Rpn = Rpn()
    box_head: BoxHead = BoxHead()
    mask_head: MaskHead = MaskHead()
    loss: Loss = Loss()
    augment: Augment = Augment()
    schedule: Schedule = Schedule()

    def width(self, level: int) -> int:
        """Channels of pyramid level `level`; P6 is P5 subsampled."""
        return self.fpn.channels[min(level, 5) - 2]

    @model_validator(mode="after")
    def _parts_fit(self) -> "Recipe":
        for key, levels in (("rpn.anchor_sizes", self.rpn.anchor_sizes), ("box_head.levels", self.box_head.levels)):
            if len({self.width(level) for level in levels}) > 1:
                raise ValueError(f"the levels in {key} share one head, so they need equal fpn.channels")
        counts = {len(sizes) for sizes in self.rpn.anchor_sizes.values()}
        if len(counts) > 1 or 0 in counts:
            raise ValueError("rpn.anchor_sizes needs the same number of sizes, at least one, on every level")
        if not self.box_head.detections <= self.rpn.proposals <= self.rpn.candidates:
            raise ValueError("expected box_head.detections <= rpn.proposals <= rpn.candidates")
        return self


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("zb_config")), "recipes").glob("*.yaml"))}


def _parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError) as error:
        raise ZbError(f"{source}: not valid YAML in UTF-8: {error}") from error


def with_overrides(values: dict[str, Any], overrides: Sequence[str], source: str) -> Recipe:
    """The recipe of `values`, changed by overrides of the form `section.key=value`."""
    for override in overrides:
        key, equals, value = override.partition("=")
        section, _, leaf = key.strip().rpartition(".")
        holder = values.setdefault(section, {}) if section else values
        if not equals or not isinstance(holder, dict):
            raise ZbError(f"{override}: expected section.key=value")
        holder[leaf] = _parse_yaml(value, override)
    return Recipe.parse(values, source)


def load_recipe(name_or_path: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """A shipped recipe or a YAML file."""
    shipped = shipped_recipes()
    path = shipped.get(str(name_or_path), Path(name_or_path))
    if not path.is_file():
        raise ZbError(f"{name_or_path}: neither a file nor a shipped recipe ({', '.join(shipped)})")
    values = _parse_yaml(path.read_bytes(), path) if path.stat().st_size <= _MAX_BYTES else None
    if not isinstance(values, dict):
        raise ZbError(f"{path}: expected a YAML mapping of recipe settings, of at most 64 kB")
    return with_overrides({"name": path.stem, **values}, overrides, source=f"recipe {name_or_path}")
