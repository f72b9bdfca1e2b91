"""Ids for detections, from the image alone, so that masks never wait for depth. 3D tracks correct them afterwards."""

import itertools
import threading
from dataclasses import dataclass

import numpy as np

from zb_perception.classes import BRANCHES
from zb_perception.geometry.boxes import box_iou, grow
from zb_perception.instances import Instances

_REMEMBER_FRAMES, _LEAST_IOU, _MARGIN_SHARE = 10, 0.25, 0.01


def match(distances: np.ndarray) -> dict[int, int]:
    """Rows to columns, nearest pairs first, where the distance is below 1."""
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
    """No id is given twice, even after a reset."""

    def __init__(self) -> None:
        self._numbers, self._lock = itertools.count(1), threading.Lock()
        self._boxes: list[_Box] = []

    def new(self) -> str:
        return str(next(self._numbers))

    def reset(self) -> None:
        with self._lock:
            self._boxes = []

    def assign(self, instances: Instances) -> tuple[str, ...]:
        """By the overlap of boxes, grown a little for thin wood. A branch keeps its id when its class changes."""
        kinds = ["wood" if name in BRANCHES else name for name in instances.class_names]
        boxes = grow(instances.boxes, _MARGIN_SHARE * max(instances.size_hw))
        with self._lock:
            iou = box_iou(boxes, np.array([box.xyxy for box in self._boxes]).reshape(-1, 4))
            alike = np.array(kinds, object)[:, None] == np.array([box.kind for box in self._boxes], object)
            pairs = match((1 - iou * alike) / (1 - _LEAST_IOU))
            ids = tuple(self._boxes[pairs[row]].id if row in pairs else self.new() for row in range(len(boxes)))
            missing = [box for box in self._boxes if box.id not in ids and box.missed < _REMEMBER_FRAMES]
            for box in missing:
                box.missed += 1
            self._boxes = [*map(_Box, ids, kinds, boxes), *missing]
        return ids

    def rename(self, old: str, new: str) -> None:
        """From the next frame on. A box that has the new id gives it up."""
        with self._lock:
            if old != new and any(box.id == old for box in self._boxes):
                self._boxes = [box for box in self._boxes if box.id != new]
                for box in self._boxes:
                    box.id = new if box.id == old else box.id
