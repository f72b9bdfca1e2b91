"""Targets for RViz: green where offered, and grey with the reason where withheld."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zb_perception.messages.cdr import message
from zb_perception.messages.targets import pose, xyz
from zb_perception.targets.target import Target

_MARKER = "visualization_msgs/msg/Marker"
_ARROW, _CUBE, _SPHERE, _TEXT, _DELETE_ALL = 0, 1, 2, 9, 3
_OFFERED, _WITHHELD = {"r": 0.1, "g": 0.9, "b": 0.2, "a": 0.8}, {"r": 0.7, "g": 0.7, "b": 0.7, "a": 0.6}
_APPROACH_M, _UNTURNED = 0.08, np.eye(3)


def _shapes(target: Target) -> Iterator[tuple[str, int, Sequence[float], dict[str, Any]]]:
    place = {"pose": pose(target.position, target.rotation)}
    if target.is_cut:
        yield "cut", _CUBE, (0.002, target.diameter + 0.01, target.diameter + 0.01), place
    else:
        yield "pick", _SPHERE, target.size.tolist(), place
    if target.stalk is not None:
        yield "stalk", _SPHERE, (0.006,) * 3, {"pose": pose(target.stalk, target.rotation)}
    start = target.position - _APPROACH_M * target.rotation[:, 2]
    if not target.refusal:
        ends = [xyz("Point", end.tolist()) for end in (start, target.position)]
        yield "approach", _ARROW, (0.003, 0.008, 0.012), {"points": ends}
    text = f"{target.id}:{target.refusal or target.class_name}"
    yield "label", _TEXT, (0.0, 0.0, 0.015), {"pose": pose(start, _UNTURNED), "text": text}


def markers_message(header: Any, targets: Sequence[Target]) -> Any:
    """Build a MarkerArray that replaces the previous one. The targets must be in the header's frame."""
    blank, markers = message(_MARKER, header=header), [message(_MARKER, header=header, action=_DELETE_ALL)]
    offered, withheld = (message("std_msgs/msg/ColorRGBA", **colour) for colour in (_OFFERED, _WITHHELD))
    for number, target in enumerate(target for target in targets if target.located):
        for name, kind, scale, fields in _shapes(target):
            own = {"id": number, "color": withheld if target.refusal else offered, "ns": name, "type": kind}
            markers.append(replace(blank, scale=xyz("Vector3", scale), **own, **fields))
    return message("visualization_msgs/msg/MarkerArray", markers=markers)
