"""Ids for detections, from the image alone, so that masks never wait for depth. 3D tracks correct them afterwards."""

import itertools
import secrets
import threading
from dataclasses import dataclass

import numpy as np

from zb_perception.classes import BRANCHES
from zb_perception.geometry.boxes import box_iou, grow
from zb_perception.instances import Instances
from zb_perception.targets import thresholds as limits


def match(distances: np.ndarray) -> dict[int, int]:
    """Pair rows with columns, nearest pairs first, where the distance is below 1."""
    rows, columns = np.nonzero(distances < 1)
    pairs: dict[int, int] = {}
    taken = set()
    for place in np.argsort(distances[rows, columns], kind="stable"):
        row, column = int(rows[place]), int(columns[place])
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return pairs


@dataclass
class _Box:
    id: str
    kind: str
    xyxy: np.ndarray
    missed: int = 0


class Ids:
    """Gives out ids: `prefix` and a number. With no prefix it draws one, so that no other start shares an id."""

    def __init__(self, prefix: str | None = None) -> None:
        self._prefix = f"{secrets.token_hex(5)}-" if prefix is None else prefix
        self._numbers, self._lock = itertools.count(1), threading.Lock()
        self._boxes: list[_Box] = []

    def new(self) -> str:
        """Return an id that has not been given."""
        return f"{self._prefix}{next(self._numbers)}"

    def number(self, name: str) -> int:
        """Return the place of one of its ids in the order of giving."""
        return int(name.removeprefix(self._prefix))

    def reset(self) -> None:
        """Forget the boxes. The numbers run on."""
        with self._lock:
            self._boxes = []

    def assign(self, instances: Instances) -> tuple[str, ...]:
        """Return each instance's id, by the overlap of boxes. A branch keeps its id when its class changes."""
        kinds = ["wood" if name in BRANCHES else name for name in instances.class_names]
        boxes = grow(instances.boxes, 3 * limits.MASK_SLACK_SHARE * max(instances.size_hw))
        with self._lock:
            iou = box_iou(boxes, np.array([box.xyxy for box in self._boxes]).reshape(-1, 4))
            alike = np.array(kinds, object)[:, None] == np.array([box.kind for box in self._boxes], object)
            pairs = match((1 - iou * alike) / (1 - limits.MIN_BOX_IOU))
            ids = tuple(self._boxes[pairs[row]].id if row in pairs else self.new() for row in range(len(boxes)))
            missing = [box for box in self._boxes if box.id not in ids and box.missed < limits.BOX_FRAMES]
            for box in missing:
                box.missed += 1
            self._boxes = [*map(_Box, ids, kinds, boxes), *missing]
        return ids

    def rename(self, old: str, new: str) -> None:
        """Give a box the id of its track, from the next frame on. A box that has that id gives it up."""
        with self._lock:
            if old != new and any(box.id == old for box in self._boxes):
                self._boxes = [box for box in self._boxes if box.id != new]
                for box in self._boxes:
                    box.id = new if box.id == old else box.id
