"""What is known of the common camera drivers, from `config/cameras`: topics, lens and depth sensor."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError
from zb_perception.io.yaml_text import read_mapping


class ColourStream(Schema):
    """One colour topic of a driver, with its calibration topic and whether it is rectified."""

    image: str
    camera_info: str
    lens: Literal["raw", "rectified"]
    model: str = ""
    """Set if only one model of the family publishes this topic."""


class StereoModel(Schema):
    """One model's depth sensor at its driver's defaults. The fields are those of `Camera`."""

    stereo_baseline: float
    depth_focal_length: float = 0.0
    nearest_depth: float


class CameraPreset(Schema):
    """One driver's topics. The empty preset knows nothing."""

    colour: tuple[ColourStream, ...] = ()
    """The topics differ between models and versions. The first that is published is used."""
    depth: str = ""
    models: dict[str, StereoModel] = Field(default_factory=dict)

    def topics(self, name: str) -> tuple[str, ...]:
        """Return the candidates for the input `name` (image, camera_info or depth), best first."""
        topics = [self.depth] if name == "depth" else [getattr(stream, name) for stream in self.colour]
        return tuple(dict.fromkeys(filter(None, topics)))

    def stream(self, image_topic: str) -> ColourStream | None:
        """Return the stream that is published on `image_topic`, raw or compressed."""
        topic = image_topic.removesuffix("/compressed")
        return next((stream for stream in self.colour if stream.image == topic), None)

    def depth_sensor(self, image_topic: str) -> dict[str, Any]:
        """Return the fields of `Camera` that describe the depth sensor, or none for the empty preset.

        If neither the preset nor the topic names the model, the family's first is taken.
        """
        stream, usual = self.stream(image_topic), next(iter(self.models.values()), None)
        model = self.models.get(stream.model if stream else "", usual)
        return model.model_dump() if model else {}


@cache
def camera_presets() -> dict[str, CameraPreset]:
    """Return the presets by name: each driver, such as `realsense`, and each model, such as `realsense_d405`."""
    presets = {}
    for path in sorted(Path(str(files("zb_config")), "cameras").glob("*.yaml")):
        presets[path.stem] = family = CameraPreset.parse(read_mapping(path), source=path)
        for name, model in family.models.items():
            presets[f"{path.stem}_{name}"] = family.model_copy(update={"models": {name: model}})
    return presets


def camera_preset(name: str) -> CameraPreset:
    """Return the named preset, or the empty one for an empty name. Raise `ZbError` listing the names."""
    if name and name not in camera_presets():
        raise ZbError(f"unknown camera_preset {name[:40]!r}; the presets are {', '.join(camera_presets())}")
    return camera_presets()[name] if name else CameraPreset()
