"""The topics that close the loop with the planner, and when each is published."""

from typing import Any

import numpy as np

from zb_perception.messages import cdr
from zb_perception.messages.inventory import InventoryMessages
from zb_perception.messages.targets import targets_message, views_message
from zb_perception.pipeline import Pipeline
from zb_perception.pipeline.outputs import Sink
from zb_perception.targets.target import Target

LOOP_TOPICS = dict.fromkeys(("claimed_target", "inventory", "next_views"), "vision_msgs/msg/Detection3DArray")
_INVENTORY_NS, _VIEWS_NS = 10**9, 5 * 10**8


def _answer(claimed: Target | None) -> tuple[str, str | None] | None:
    return (claimed.id, claimed.refusal) if claimed else None


class LoopOutputs:
    """Publishes the topics of `LOOP_TOPICS`. A frame that has no name is the image's."""

    def __init__(self, sink: Sink, pipeline: Pipeline, target_frame: str, world_frame: str) -> None:
        self._sink, self._pipeline, self._target_frame, self._world_frame = sink, pipeline, target_frame, world_frame
        self._image_frame, self._target_from_camera = "", np.eye(4)
        self._inventory, self._sent_ns = InventoryMessages(), dict[str, int]()
        self._decisions = pipeline.decisions
        self._claim: tuple[str, str | None] | None = None
        """The id and the refusal that were last published."""
        self._withdrawn = True

    def _is_due(self, topic: str, stamp_ns: int, period_ns: int) -> bool:
        if due := topic not in self._sent_ns or not 0 <= stamp_ns - self._sent_ns[topic] < period_ns:
            self._sent_ns[topic] = stamp_ns
        return due

    def _header(self, stamp_ns: int, frame: str) -> Any:
        return cdr.header(stamp_ns, frame or self._image_frame)

    def _send_claim(self, stamp_ns: int) -> None:
        claimed, header = self._pipeline.claimed, self._header(stamp_ns, self._target_frame)
        self._claim = _answer(claimed)
        targets = [claimed.transformed(self._target_from_camera)] if claimed else []
        self._sink.send("claimed_target", lambda: targets_message(header, targets))

    def _send_inventory(self, stamp_ns: int) -> None:
        self._decisions, header = self._pipeline.decisions, self._header(stamp_ns, self._world_frame)
        self._sink.send("inventory", lambda: self._inventory(header, self._pipeline.inventory()))

    def publish_claim(self, header: Any, target_from_camera: np.ndarray) -> None:
        """Publish the claimed target after a frame that has been located."""
        self._image_frame, self._target_from_camera, self._withdrawn = header.frame_id, target_from_camera, False
        self._send_claim(cdr.stamp_ns(header))

    def publish_lists(self, stamp_ns: int) -> None:
        """Publish the inventory and the next views after that, if they are due."""
        if self._is_due("inventory", stamp_ns, _INVENTORY_NS) or self._decisions != self._pipeline.decisions:
            self._send_inventory(stamp_ns)
        if self._is_due("next_views", stamp_ns, _VIEWS_NS):
            header, matrix = self._header(stamp_ns, self._target_frame), self._target_from_camera
            # Finding them takes as long as several frames, which must not delay an abort.
            find = list if self._claim and not self._claim[1] else self._pipeline.next_views
            self._sink.send("next_views", lambda: views_message(header, [view.transformed(matrix) for view in find()]))

    def interrupt(self, header: Any = None) -> None:
        """Abort the claim, because the frame with this `header` has no depth or pose, or because no frame comes.

        With no frame, only what has changed is published.
        """
        self._pipeline.interrupt()
        stamp_ns, claimed = cdr.stamp_ns(header) if header else self._sink.now_ns(), self._pipeline.claimed
        self._image_frame = header.frame_id if header else self._image_frame
        if header or not self._withdrawn or self._claim != _answer(claimed):
            self._send_claim(stamp_ns)
        if not self._withdrawn or self._decisions != self._pipeline.decisions:
            self._send_inventory(stamp_ns)
        if not self._withdrawn:
            self._sink.send("next_views", lambda: views_message(self._header(stamp_ns, self._target_frame), []))
        self._withdrawn = True
