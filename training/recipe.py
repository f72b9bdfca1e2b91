"""The typed recipe from which a model is assembled and trained."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from zb_perception.common.schema import Fraction, InputSize, Schema
from zb_perception.errors import ZbError
from zb_perception.io.yaml_text import read_mapping

# TensorRT's TopK layer takes no larger K.
Count = Annotated[int, Field(ge=1, le=3840)]
Level = Annotated[int, Field(ge=2, le=6)]
BoxLoss = Literal["diou", "smooth_l1", "giou", "ciou", "siou"]
Pooling = Literal["integral", "roi_align"]
Attention = Literal["sk", "ca", "cbam"]
_Zoom = Annotated[float, Field(ge=0.1, le=4)]
# Whoever sets one of these does not mean an earlier layer's automatic choice to win.
_TURNS_OFF: dict[str, tuple[str, Any]] = {
    "schedule.steps": ("schedule.epochs", None),
    "score_threshold": ("choose_thresholds", False),
    **dict.fromkeys(("input_size", "rpn.anchor_sizes", "rpn.anchor_ratios"), ("fit_to_data", False)),
}


class Backbone(Schema):
    """The timm network, and which of its layers learn."""

    name: str = Field(pattern=r"^[\w.]+$", description="A timm model with features at strides 4 to 32.")
    pretrained: bool = Field(True, description="Start from timm's ImageNet weights.")
    freeze_norm: bool = Field(False, description="Keep the pretrained batch-norm statistics, for small batches.")
    freeze_stem: bool = Field(False, description="Keep the pretrained layers up to C2, which cost the most to train.")
    foundation: str | None = Field(
        None, pattern=r"^[\w.]+$", description="A frozen timm vision transformer, which then gives C4 and C5."
    )
    norm_outputs: bool = Field(False, description="Layer-normalise C2 to C5, as Swin and ConvNeXt need.")

    @property
    def label(self) -> str:
        """The names of its networks. Weights fit only a backbone with the same label."""
        return f"{self.name} with {self.foundation}" if self.foundation else self.name


class Fpn(Schema):
    """The feature pyramid's widths."""

    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = Field(
        (256, 256, 256, 256), description="Widths of P2 to P5."
    )
    refine: bool = Field(False, description="Normalise and activate each level, and pass the result downwards.")


class Rpn(Schema):
    """The anchors and proposals."""

    anchor_sizes: dict[Level, tuple[PositiveFloat, ...]] = Field(
        {2: (32,), 3: (64,), 4: (128,), 5: (256,), 6: (512,)},
        min_length=1,
        description="Pyramid levels that propose, each with its anchors' sizes in pixels.",
    )
    anchor_ratios: tuple[PositiveFloat, ...] = Field((0.5, 1, 2), min_length=1, description="Height over width.")
    cluster_anchors: bool = Field(False, description="Replace those sizes and ratios by k-means of the data's boxes.")
    seeded: bool = Field(False, description="Propose from cells on the mask, with an ellipse beside each box.")
    candidates: Count = Field(2000, description="Best anchors that enter NMS.")
    proposals: Count = Field(300, description="Proposals that leave it.")
    training_proposals: Count = Field(1000, description="The same in training.")
    nms_iou: Fraction = Field(0.7, description="Box IoU above which a proposal is a duplicate.")


class BoxHead(Schema):
    """RoI pooling, the box head and its NMS."""

    levels: tuple[Level, ...] = Field((2, 3, 4, 5), min_length=1, description="Pyramid levels to pool from.")
    pooling: Pooling = Field("integral", description="RoI pooling of all heads: the double integral, or RoIAlign.")
    pool_size: PositiveInt = Field(7, description="Bins along each side of a RoI.")
    axis_points: int = Field(
        0, ge=0, le=32, description="Places along a seeded RoI's ellipse that the head also reads."
    )
    hidden: PositiveInt = Field(1024, description="Width of the two fully connected layers.")
    margin: NonNegativeFloat = Field(0, description="Pixels added round each box inside the network, for thin wood.")
    nms_iou: Fraction = Field(0.5, description="Box IoU above which a detection is a duplicate.")
    detections: int = Field(100, ge=1, le=255, description="Slots in the graph's output; mono8 masks hold 255.")


class MaskHead(Schema):
    """The mask head and its detail path."""

    kind: Literal["roi", "fine"] = Field("roi", description="28x28 over the box, or stride 4 over the image.")
    channels: PositiveInt = Field(256, description="Width of the mask branch.")
    detail: bool = Field(True, description="Fuse P2 detail into the mask branch.")
    attention: Attention = Field("sk", description="The attention that fuses it.")
    scoring: bool = Field(False, description="Multiply scores by a predicted mask IoU (Mask Scoring R-CNN).")
    nms_overlap: Fraction = Field(0.6, description="`fine`: share of the smaller mask that marks a duplicate.")

    @property
    def frame(self) -> Literal["basis", "box"]:
        """The model file's `mask_frame`."""
        return "basis" if self.kind == "fine" else "box"


class Loss(Schema):
    """The kinds and weights of the losses."""

    box_kind: BoxLoss = Field("diou", description="Box regression loss.")
    classes: NonNegativeFloat = Field(1, description="Weight of the class loss (alpha).")
    cells: NonNegativeFloat = Field(0, description="Weight of a class loss on every P3 cell that lies on a mask.")
    box: NonNegativeFloat = Field(1, description="Weight of the box loss (beta).")
    mask: NonNegativeFloat = Field(1, description="Weight of the mask loss (lambda).")
    dice: NonNegativeFloat = Field(0, description="Weight of the Dice loss on masks.")
    edge: NonNegativeFloat = Field(1, description="Weight of the Laplacian edge loss.")


class Augment(Schema):
    """The chance or strength of each augmentation."""

    zoom: tuple[_Zoom, _Zoom] = Field((1, 1), description="Range of scales.")
    shift: float = Field(0, ge=0, le=0.5, description="Largest extra shift, as a share of the frame.")
    tilt_degrees: float = Field(0, ge=0, le=10, description="Largest rotation; small, as gravity defines `upright`.")
    mirror: Fraction = Field(0.5, description="Chance of a left-right flip.")
    mosaic: Fraction = Field(0, description="Chance that two photos share the frame, side by side.")
    mixup: Fraction = Field(0, description="Chance that two frames are blended, with the labels of both.")
    brightness: Fraction = Field(0, description="Largest change of brightness, as a log factor.")
    contrast: Fraction = Field(0, description="The same for contrast.")
    colour: Fraction = Field(0, description="Strength of saturation, hue and white balance changes.")
    blur: Fraction = Field(0, description="Chance of a blur.")
    sharpen: Fraction = Field(0, description="Chance of sharpening.")
    noise: Fraction = Field(0, description="Chance of Gaussian noise.")
    gridmask: Fraction = Field(0, description="Chance of GridMask.")
    erase: Fraction = Field(0, description="Chance of random erasing.")


class Teaching(Schema):
    """How the photos that `--teacher` labels are learnt from."""

    share: float = Field(0.5, gt=0, lt=1, description="Share of each batch that is model-labelled.")
    zoom: tuple[_Zoom, _Zoom] | None = Field(None, description="Their range of scales, in place of `augment.zoom`.")


class Schedule(Schema):
    """The optimiser, the length of training and the sampling of RoIs."""

    steps: PositiveInt = Field(10000, description="Optimiser steps, unless `--minutes` is given.")
    epochs: PositiveInt | None = Field(None, description="Passes over the data, in place of `steps`.")
    batch_size: PositiveInt = Field(4, description="Images a step, in each process.")
    rois: PositiveInt = Field(512, description="RoIs an image that train the box head.")
    mask_rois: PositiveInt = Field(128, description="Most RoIs an image that train the mask head.")
    optimiser: Literal["adamw", "sgd", "muon"] = Field("adamw", description="The optimiser.")
    momentum: float = Field(0.9, ge=0, lt=1, description="SGD's momentum, or AdamW's first beta.")
    decay: Literal["cosine", "none"] = Field("cosine", description="How the learning rate falls after the warm-up.")
    learning_rate: PositiveFloat = Field(1e-4, description="The peak learning rate.")
    backbone_rate: NonNegativeFloat = Field(1, description="The backbone's rate as a share of that.")
    weight_decay: NonNegativeFloat = Field(0.05, description="Weight decay; none on biases and norms.")
    warmup: Fraction = Field(0.03, description="Share of the schedule over which the rate rises.")
    validations: PositiveInt = Field(10, description="Validation passes, spread over the schedule.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds weights, order and augmentation.")


class Recipe(Schema):
    """Everything that defines a model and its training."""

    name: str = Field(description="Recorded in the model file.")
    input_size: InputSize = Field((384, 640), description="Height and width of the network's input.")
    fit_to_data: bool = Field(False, description="Take the input size and anchors from the data, unless they are set.")
    choose_thresholds: bool = Field(True, description="Choose thresholds on `--val`, unless `score_threshold` is set.")
    score_threshold: Fraction = Field(0.5, description="Default threshold, stored in the model file.")
    class_thresholds: dict[str, Fraction] = Field({}, description="Thresholds of single classes, in place of that.")
    start_from: str | None = Field(
        None, description="Fine-tune a shipped starter, a run or a weights file. `null`: the backbone's weights alone."
    )
    backbone: Backbone
    fpn: Fpn = Fpn()
    rpn: Rpn = Rpn()
    box_head: BoxHead = BoxHead()
    mask_head: MaskHead = MaskHead()
    loss: Loss = Loss()
    augment: Augment = Augment()
    teaching: Teaching = Teaching()
    schedule: Schedule = Schedule()

    def thresholds(self, classes: tuple[str, ...], validated: Mapping[str, float] | None = None) -> tuple[float, ...]:
        """Return the score threshold of each class, from the recipe and from what validation chose."""
        if unknown := sorted(set(self.class_thresholds) - set(classes)):
            raise ZbError(f"class_thresholds: {unknown[0]!r} is not among the classes {list(classes)}")
        own = {**(validated if validated and self.choose_thresholds else {}), **self.class_thresholds}
        return tuple(own.get(name, self.score_threshold) for name in classes)

    def width(self, level: int) -> int:
        """Return the channels of pyramid level `level`. P6 is P5 subsampled."""
        return self.fpn.channels[min(level, 5) - 2]

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        for key, levels in (("rpn.anchor_sizes", self.rpn.anchor_sizes), ("box_head.levels", self.box_head.levels)):
            if len({self.width(level) for level in levels}) > 1:
                raise ValueError(f"the levels in {key} share one head, so they need equal fpn.channels")
        counts = {len(sizes) for sizes in self.rpn.anchor_sizes.values()}
        if len(counts) > 1 or 0 in counts:
            raise ValueError("rpn.anchor_sizes needs the same number of sizes, at least one, on every level")
        if not self.box_head.detections <= self.rpn.proposals <= self.rpn.candidates:
            raise ValueError("expected box_head.detections <= rpn.proposals <= rpn.candidates")
        return self


def shipped(kind: str) -> dict[str, Path]:
    """Return the package's own "recipes" or "ablations", by name."""
    return {path.stem: path for path in sorted(Path(str(files("zb_config")), kind).glob("*.yaml"))}


def read_settings(kind: str, name_or_path: str | Path) -> tuple[Path, dict[str, Any]]:
    """Read a shipped YAML file of that `kind`, or a user's. Return its path and its mapping."""
    own = shipped(kind)
    path = own.get(str(name_or_path), Path(name_or_path))
    if not path.is_file():
        raise ZbError(f"{name_or_path}: neither a file nor one of the shipped {kind} ({', '.join(own)})")
    return path, read_mapping(path)


def _by_dotted_key(settings: Mapping[Any, Any], source: str) -> dict[str, Any]:
    """Spell each section's settings as `section.key`, so that naming one leaves the others as they are."""
    flat: dict[str, Any] = {}
    for name, content in settings.items():
        field = Recipe.model_fields.get(name)
        is_section = field and hasattr(field.annotation, "model_fields") and isinstance(content, dict)
        leaves = {f"{name}.{key}": value for key, value in content.items()} if is_section else {str(name): content}
        for key, value in leaves.items():
            if flat.setdefault(key, value) != value:
                raise ZbError(f"{source}: {key} is given twice, with different values")
    return flat


def with_overrides(values: dict[str, Any], *layers: Mapping[str, Any], source: str) -> Recipe:
    """Return the recipe of `values`, changed by each layer of overrides in turn. Their keys are `section.key`."""
    for overrides in (_by_dotted_key(layer, source) for layer in layers):
        implied = {key: value for setting, (key, value) in _TURNS_OFF.items() if setting in overrides}
        for key, value in (implied | overrides).items():
            section, _, leaf = key.rpartition(".")
            holder = values.setdefault(section, {}) if section else values
            if not isinstance(holder, dict):
                raise ZbError(f"{key}: {section} is not a section of a recipe")
            holder[leaf] = value
    return Recipe.parse(values, source)


def load_recipe(name_or_path: str | Path, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Load a shipped recipe or a YAML file. With `extends: NAME`, a file gives only what differs from a shipped one."""
    path, values = read_settings("recipes", name_or_path)
    base = str(values.pop("extends")) if "extends" in values else None
    if base is not None and base not in shipped("recipes"):
        raise ZbError(f"{path}: `extends` takes a shipped recipe ({', '.join(shipped('recipes'))}), not {base}")
    inherited = load_recipe(base).model_dump() if base else {}
    return with_overrides(inherited, {"name": path.stem} | values, overrides or {}, source=f"recipe {name_or_path}")
