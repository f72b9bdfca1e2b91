"""What is known of the common camera drivers, from `config/cameras`: topics, lens and stereo baseline."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field

from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError


class ColourStream(Schema):
    """One colour topic of a driver, with its calibration topic and whether it is rectified."""

    image: str
    camera_info: str
    lens: Literal["raw", "rectified"]
    model: str = ""
    """Set if only one model of the family publishes this topic."""


class CameraPreset(Schema):
    """One driver's topics. The empty preset knows nothing."""

    colour: tuple[ColourStream, ...] = ()
    """The topics differ between models and versions. The first that is published is used."""
    depth: str = ""
    stereo_baselines: dict[str, float] = Field(default_factory=dict)
    """In metres, by model."""

    def topics(self, name: str) -> tuple[str, ...]:
        """Return the candidates for the input `name` (image, camera_info or depth), best first."""
        topics = [self.depth] if name == "depth" else [getattr(stream, name) for stream in self.colour]
        return tuple(dict.fromkeys(filter(None, topics)))

    def stream(self, image_topic: str) -> ColourStream | None:
        """Return the stream that is published on `image_topic`, raw or compressed."""
        topic = image_topic.removesuffix("/compressed")
        return next((stream for stream in self.colour if stream.image == topic), None)

    def stereo_baseline(self, image_topic: str) -> float | None:
        """Return the model's baseline in metres. If the model is unknown, the widest is the one that assumes least."""
        stream, widest = self.stream(image_topic), max(self.stereo_baselines.values(), default=None)
        return self.stereo_baselines.get(stream.model if stream else "", widest)


@cache
def camera_presets() -> dict[str, CameraPreset]:
    """Return the presets by name: each driver, such as `realsense`, and each model, such as `realsense_d405`."""
    presets = {}
    for path in sorted(Path(str(files("zb_config")), "cameras").glob("*.yaml")):
        presets[path.stem] = family = CameraPreset.parse(yaml.safe_load(path.read_bytes()), source=path)
        for model, baseline in family.stereo_baselines.items():
            presets[f"{path.stem}_{model}"] = family.model_copy(update={"stereo_baselines": {model: baseline}})
    return presets


def camera_preset(name: str) -> CameraPreset:
    """Return the named preset, or the empty one for an empty name. Raise `ZbError` listing the names."""
    if name and name not in camera_presets():
        raise ZbError(f"unknown camera_preset {name[:40]!r}; the presets are {', '.join(camera_presets())}")
    return camera_presets()[name] if name else CameraPreset()
