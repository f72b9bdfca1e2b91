"""From a camera's messages to the output topics. The node runs the two stages in threads, and a replay in turn."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from zb_perception.errors import ZbError
from zb_perception.inference.ensemble import Ensemble
from zb_perception.instances import Instances
from zb_perception.io.arrival import Arrival
from zb_perception.io.depth_messages import check_depth_units
from zb_perception.io.images import read_photo
from zb_perception.io.transforms import stamp_ns
from zb_perception.pipeline import Frame, Located, Pipeline
from zb_perception.placement import NoDepthError, Placement
from zb_perception.settings import Settings
from zb_perception.targets import compiled
from zb_perception.targets.target import Target
from zb_perception.timings import Timings
from zb_perception.topics.outputs import MaskOutputs, Sink, TargetOutputs

# Depth may come at a lower rate than colour. Frames between do not make the targets flicker.
_BRIDGE_SECONDS = 0.25
_BLACK, _WHITE, _LEAST_SHARE = 20, 240, 0.005
NO_CUT_CAUSES = {
    "no_gravity": "set world_frame, or camera_up for a fixed camera",
    "model_lacks_retained": "no loaded model knows the class retained",
    "synthetic_model": "the model has seen only generated scenes, and allow_synthetic_model is not set",
}


class UndecodableError(ZbError):
    """A frame that is skipped, which says nothing about the scene."""


class Segmented(NamedTuple):
    header: Any
    frame: Frame
    topic: str
    arrived: float
    fault: str
    """Why it can give no target, whatever its depth."""


def load(settings: Settings) -> tuple[Ensemble, Pipeline]:
    """The models run once and the geometry is compiled, so that the first frame is as quick as the rest."""
    self_mask = read_photo(Path(settings.self_mask).expanduser()).max(2) > 127 if settings.self_mask else None
    with compiled.preparing():
        models = Ensemble(settings.model, settings.backend, settings.precision)
        models.set_score_threshold(settings.threshold)
        models(np.zeros((64, 64, 3), np.uint8))
    return models, Pipeline(settings, self_mask)


def exposure_fault(rgb: np.ndarray) -> str:
    """Return why the image shows nothing, or an empty string if it is usable."""
    values = cv2.resize(rgb, (96, 54), interpolation=cv2.INTER_NEAREST)
    if np.count_nonzero(values > _BLACK) < _LEAST_SHARE * values.size:
        return "the image is black"
    return "the image is blown out" if np.count_nonzero(values < _WHITE) < _LEAST_SHARE * values.size else ""


class MaskStage:
    def __init__(self, models: Ensemble, pipeline: Pipeline, placement: Placement, sink: Sink, timed: Timings) -> None:
        self._models, self._pipeline, self._placement, self._timed = models, pipeline, placement, timed
        self.outputs = MaskOutputs(sink)

    def __call__(self, arrival: Arrival) -> Segmented:
        try:
            with self._timed("decode"):
                header, rgb = arrival.decode()
        except ZbError as error:
            raise UndecodableError(str(error)) from error
        self._placement.expect(stamp_ns(header))
        with self._timed("segment"):
            fault = exposure_fault(rgb)
            instances = Instances.none((rgb.shape[0], rgb.shape[1])) if fault else self._models(rgb)
        with self._timed("publish_masks"):
            frame = self._pipeline.identify(stamp_ns(header), rgb, instances)
            self.outputs.publish(header, frame)
        return Segmented(header, frame, arrival.topic, arrival.seconds, fault)


class TargetStage:
    def __init__(self, pipeline: Pipeline, placement: Placement, sink: Sink, target_frame: str, timed: Timings) -> None:
        self._pipeline, self._placement, self._timed = pipeline, placement, timed
        self._outputs = TargetOutputs(sink, target_frame)
        self.veto = ""
        """A reason to give no target at all."""
        self.problem: Exception | None = NoDepthError("no depth has arrived")
        """Why there are no targets."""
        self.targets: list[Target] = []
        """As they were last published."""
        self.frames_located, self._last_located = 0, -np.inf

    def __call__(self, job: Segmented, patience_seconds: float = 0) -> Located | None:
        header, frame, topic, _, fault = job
        try:
            if fault := fault or self.veto:
                raise ZbError(fault)
            with self._timed("depth_and_tf"):
                placed = self._placement.place(header, topic, patience_seconds)
                check_depth_units(placed.geometry.depth_m, self._pipeline.settings.max_range)
            with self._timed("targets"):
                located = self._pipeline.locate(frame, placed.geometry)
        except ZbError as error:
            if fault or self._placement.clock() - self._last_located > _BRIDGE_SECONDS:
                # Its traceback would keep the frame alive.
                self.problem, self.targets = type(error)(str(error)), []
                self._outputs.publish_no_targets(header)
            self._outputs.publish_in_image(header, frame, None)
            return None
        with self._timed("publish_targets"):
            self.problem, self._last_located = None, self._placement.clock()
            self.frames_located += 1
            self.targets = self._outputs.publish_targets(header, located, placed.target_from_camera)
            self._outputs.publish_in_image(header, frame, located)
        return located

    def withdraw(self) -> None:
        self.targets = []
        self._outputs.withdraw()

    def trouble(self) -> str:
        """A sentence on why there is no target or no cut, if the cause is not in the scene."""
        if self.problem:
            return f"No 3D target: {self.problem}."
        cause = next(
            (NO_CUT_CAUSES[target.refusal] for target in self.targets if target.refusal in NO_CUT_CAUSES), None
        )
        return f"No cut is offered: {cause}." if cause else ""
