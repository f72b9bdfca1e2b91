"""From a camera's messages to the output topics. The node runs the two stages in threads, and a replay in turn."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from zb_perception.common.timings import Timings
from zb_perception.errors import ZbError
from zb_perception.inference.ensemble import Ensemble
from zb_perception.inference.model_info import MIN_REAL_INSTANCES
from zb_perception.instances import Instances
from zb_perception.io.images import read_photo
from zb_perception.messages.cdr import stamp_ns
from zb_perception.messages.serialized_image import SerializedImage
from zb_perception.pipeline import Pipeline
from zb_perception.pipeline.frames import Frame, Located
from zb_perception.pipeline.loop_outputs import LoopOutputs
from zb_perception.pipeline.outputs import MaskOutputs, Sink, TargetOutputs
from zb_perception.pipeline.plausibility import check_depth_units
from zb_perception.pipeline.settings import Settings
from zb_perception.pipeline.synchronizer import FrameSynchronizer, NoDepthError
from zb_perception.pipeline.tf_buffer import GeometryError
from zb_perception.pipeline.watchdog import Watchdog
from zb_perception.targets import preparing
from zb_perception.targets.target import Target

# Depth may come at a lower rate than colour. Frames between do not make the targets flicker.
_BRIDGE_SECONDS = 0.25
_BLACK, _WHITE, _MIN_SHARE = 20, 240, 0.005
# The refusals that the set-up causes, and not the tree.
CAUSES = {
    "no_gravity": "set world_frame, or camera_up for a fixed camera",
    "model_lacks_retained": "no loaded model knows the class retained",
    "synthetic_model": (
        f"the model's file does not record {MIN_REAL_INSTANCES} real instances of the branch's class and of retained, "
        "and allow_synthetic_model is not set"
    ),
    "scene_moving": "the whole scene slides, so world_frame is not set or does not stand still, or TF is late",
    # Clusters are placed too roughly for a slow slide to be told from wind.
    "swaying": "the whole scene slides or sways, so there is wind, world_frame is not set or moves, or TF is late",
    "miscalibrated": (
        "static wood moves as the camera does, so the hand-eye calibration or the stamps are wrong; "
        "run zb doctor on a bag"
    ),
    "camera_too_fast": "the camera moves faster than max_speed",
    "misregistered": "depth does not line up with the colour image",
}
_OF_CUTS_ALONE = ("no_gravity", "model_lacks_retained", "synthetic_model")


class UndecodableError(ZbError):
    """A frame that is skipped, which says nothing about the scene."""


class Segmented(NamedTuple):
    """What the mask stage hands to the target stage."""

    header: Any
    frame: Frame
    topic: str
    arrived: float
    fault: str
    """Why it can give no target, whatever its depth."""


def load(settings: Settings, id_prefix: str | None = None) -> tuple[Ensemble, Pipeline]:
    """Load the models, run them once and compile the geometry, so that the first frame is as quick as the rest."""
    self_mask = read_photo(Path(settings.self_mask).expanduser()).max(2) > 127 if settings.self_mask else None
    with preparing():
        models = Ensemble(settings.model, settings.backend, settings.precision)
        models.set_score_threshold(settings.threshold)
        models(np.zeros((64, 64, 3), np.uint8))
    return models, Pipeline(settings, self_mask, id_prefix=id_prefix)


def exposure_fault(rgb: np.ndarray) -> str:
    """Return why the image shows nothing, or an empty string if it is usable."""
    values = cv2.resize(rgb, (96, 54), interpolation=cv2.INTER_NEAREST)
    if np.count_nonzero(values > _BLACK) < _MIN_SHARE * values.size:
        return "the image is black"
    return "the image is blown out" if np.count_nonzero(values < _WHITE) < _MIN_SHARE * values.size else ""


class StageContext(NamedTuple):
    """What the two stages share."""

    pipeline: Pipeline
    synchronizer: FrameSynchronizer
    watchdog: Watchdog
    sink: Sink
    timings: Timings


class MaskStage:
    """Decodes and segments a colour frame, and publishes its detections and masks."""

    def __init__(self, models: Ensemble, context: StageContext) -> None:
        self._models, self._outputs = models, MaskOutputs(context.sink)
        self.context = context

    def __call__(self, image: SerializedImage) -> Segmented:
        """Return the frame for the target stage. Raise `UndecodableError` if the message is damaged."""
        context, timed = self.context, self.context.timings
        try:
            with timed("decode"):
                header, rgb = image.decode()
        except ZbError as error:
            raise UndecodableError(str(error)) from error
        context.synchronizer.expect(stamp_ns(header))
        with timed("segment"):
            fault = exposure_fault(rgb)
            instances = Instances.none((rgb.shape[0], rgb.shape[1])) if fault else self._models(rgb)
        with timed("publish_masks"):
            frame = context.pipeline.identify(stamp_ns(header), rgb, instances)
            self._outputs.publish(header, frame)
        context.watchdog.feed()
        return Segmented(header, frame, image.topic, image.seconds, fault)

    def withdraw(self) -> None:
        """Replace the last detections and masks by empty ones, once."""
        self._outputs.withdraw()


class TargetStage:
    """Joins a segmented frame with its depth and pose, and publishes its targets in `target_frame`."""

    def __init__(self, target_frame: str, context: StageContext) -> None:
        self.context, self._outputs = context, TargetOutputs(context.sink, target_frame)
        self._loop = LoopOutputs(context.sink, context.pipeline, target_frame, context.synchronizer.world_frame)
        self.veto = ""
        """A reason to give no target at all."""
        self.problem: Exception | None = NoDepthError("no depth has arrived")
        """Why the latest frame gave no targets."""
        self.targets: list[Target] = []
        """The targets as they were last published."""
        self.frames_located, self._last_located = 0, -np.inf

    def __call__(self, job: Segmented, timeout: float = 0) -> Located | None:
        """Wait up to `timeout` seconds for depth and TF. Return None, and set `problem`, if there can be no targets."""
        header, frame, topic, fault = job.header, job.frame, job.topic, job.fault
        pipeline, synchronizer, timed = self.context.pipeline, self.context.synchronizer, self.context.timings
        try:
            if fault := fault or self.veto:
                raise ZbError(fault)
            with timed("depth_and_tf"):
                view, target_from_camera = synchronizer.synchronize(header, topic, timeout)
                # The units were right when the claim began, and at its end all that shows may be very near.
                if not ((claimed := pipeline.claimed) and claimed.state):
                    check_depth_units(view.depth_m, pipeline.settings.min_range, pipeline.settings.max_range)
            with timed("targets"):
                located = pipeline.locate(frame, view)
        except ZbError as error:
            bridged = synchronizer.clock() - self._last_located <= _BRIDGE_SECONDS
            if fault or isinstance(error, GeometryError) or not bridged:
                # Its traceback would keep the frame alive.
                self.problem, self.targets = type(error)(str(error)), []
                self._loop.interrupt(header)
                self._outputs.publish_no_targets(header)
            self._outputs.publish_in_image(header, frame, None)
            return None
        with timed("publish_targets"):
            self.problem, self._last_located = None, synchronizer.clock()
            self.frames_located += 1
            self._loop.publish_claim(header, target_from_camera)
            self.targets = self._outputs.publish_targets(header, located, target_from_camera)
            self._outputs.publish_in_image(header, frame, located)
            self._loop.publish_lists(frame.stamp_ns)
        return located

    def withdraw(self) -> None:
        """Replace the last targets by empty messages, once, and abort the claim."""
        self.targets = []
        self._loop.interrupt()
        self._outputs.withdraw()

    def trouble(self) -> str:
        """Return a sentence on why there is no target or no cut, or an empty string if the scene is the cause."""
        if self.problem:
            return f"No 3D target: {self.problem}."
        counts = Counter[str](target.refusal or "" for target in self.targets)
        # While as many targets are sound, a refusal for motion or registration is that target's own.
        sound = counts[""] + counts["unconfirmed"]
        return " ".join(
            f"{'No cut is offered' if reason in _OF_CUTS_ALONE else 'Targets are withheld'}: {cause}."
            for reason, cause in CAUSES.items()
            if counts[reason] > (0 if reason in _OF_CUTS_ALONE else sound)
        )


def withdraw_if_expired(stage: MaskStage | TargetStage) -> None:
    """Withdraw a stage's results if no frame has been segmented for `input_timeout`."""
    if stage.context.watchdog.expired:
        stage.withdraw()
