"""The planner's messages, live or from a bag."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from zb_perception.classes import CLUSTER
from zb_perception.errors import ZbError
from zb_perception.geometry.vectors import transformed
from zb_perception.messages.cdr import stamp_ns
from zb_perception.pipeline import Pipeline
from zb_perception.pipeline.synchronizer import FrameSynchronizer
from zb_perception.targets.thresholds import GATE_M

ORDERS = dict.fromkeys(("claim", "done", "skip", "retry"), "std_msgs/msg/String")
RESET_TOPIC = {"was_reset": "std_msgs/msg/Empty"}
"""The node's echo of `~/reset`, since a bag records no service call."""
ID_TOPICS = dict.fromkeys(("prune_targets", "pick_targets", "claimed_target"), "vision_msgs/msg/Detection3DArray")
"""The outputs from which a planner has its ids."""


def obey(pipeline: Pipeline, order: str, target_id: str) -> str:
    """Carry out one of `ORDERS`. Return a warning if it had no effect, or else an empty string."""
    if getattr(pipeline, order)(target_id.strip()):
        return ""
    if order == "claim" and (claimed := pipeline.claimed):
        return f"the claim of {target_id[:40]!r} is refused: {claimed.refusal}"
    outcome = {"skip": "skipped", "retry": "retried"}.get(order, order)
    return f"no track has the id {target_id[:40]!r}, so none is {outcome}"


def is_planner_topic(topic: str, type_name: str) -> bool:
    """Return whether `RecordedPlanner` takes a bag's topic."""
    return (ORDERS | RESET_TOPIC | ID_TOPICS).get(topic.rpartition("/")[2]) == type_name


class RecordedPlanner:
    """Gives a replay the orders that a bag has recorded.

    The recorded node had ids of its own. Where the bag has its targets, an id stands for whatever is at that place.
    """

    def __init__(self, pipeline: Pipeline, synchronizer: FrameSynchronizer) -> None:
        self._pipeline, self._synchronizer = pipeline, synchronizer
        self._places: dict[str, tuple[bool, np.ndarray]] = {}
        """For each recorded id, whether it is a cut, and its position in the world frame."""
        self._granted = ""
        """The recorded id whose claim the replay has granted too."""

    def _own_id(self, recorded: str) -> str:
        if recorded not in self._places:
            return recorded
        is_cut, place = self._places[recorded]
        distances = {t.id: math.dist(t.position, place) for t in self._pipeline.inventory() if t.is_cut == is_cut}
        nearest = min(distances, key=distances.__getitem__, default="")
        return nearest if distances.get(nearest, math.inf) < GATE_M else f"recorded {recorded}"

    def _order(self, order: str, recorded: str) -> None:
        warning = obey(self._pipeline, order, self._own_id(recorded))
        if order == "claim" and recorded:
            self._granted = "" if warning else recorded

    def take(self, topic: str, message: Any) -> None:
        """Take the next message of a topic for which `is_planner_topic` holds."""
        name = topic.rpartition("/")[2]
        if name in RESET_TOPIC:
            self._pipeline.reset()
        elif name in ORDERS:
            self._order(name, message.data.strip())
        for detection in message.detections if name in ID_TOPICS else ():
            labels = [result.hypothesis.class_id for result in detection.results]
            if not labels or labels[-1].startswith("refused:"):
                continue
            with suppress(ZbError):
                matrix = self._synchronizer.world_from(message.header.frame_id, stamp_ns(message.header))
                point = detection.bbox.center.position
                place = transformed(matrix, np.array([point.x, point.y, point.z]))
                self._places[detection.id] = labels[0] != CLUSTER, place
            # A bag may begin during a claim, and the replay may confirm a target later than the node did.
            if name == "claimed_target" and detection.id != self._granted and self._pipeline_is_free():
                self._order("claim", detection.id)

    def _pipeline_is_free(self) -> bool:
        claimed = self._pipeline.claimed
        return claimed is None or bool(claimed.refusal)
