"""Targets for RViz: green where offered, and grey with the reason where withheld."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from zb_perception.ros.target_messages import point, pose
from zb_perception.targets.target import Target

_OFFERED, _WITHHELD = ColorRGBA(r=0.1, g=0.9, b=0.2, a=0.8), ColorRGBA(r=0.7, g=0.7, b=0.7, a=0.6)
_APPROACH_M = 0.08


def _shapes(target: Target) -> Iterator[tuple[str, int, Sequence[float], dict[str, Any]]]:
    place = {"pose": pose(target.position, target.rotation)}
    if target.is_cut:
        yield "cut", Marker.CUBE, (0.002, target.diameter + 0.01, target.diameter + 0.01), place
    else:
        yield "pick", Marker.SPHERE, target.size.tolist(), place
    if target.stalk is not None:
        yield "stalk", Marker.SPHERE, (0.006,) * 3, {"pose": pose(target.stalk, target.rotation)}
    start = target.position - _APPROACH_M * target.rotation[:, 2]
    if not target.refusal:
        yield "approach", Marker.ARROW, (0.003, 0.008, 0.012), {"points": [point(start), point(target.position)]}
    text = f"{target.id}:{target.refusal or target.class_name}"
    yield "label", Marker.TEXT_VIEW_FACING, (0.0, 0.0, 0.015), {"pose": pose(start, np.eye(3)), "text": text}


def markers_message(header: Header, targets: Sequence[Target]) -> MarkerArray:
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for number, target in enumerate(target for target in targets if target.located):
        common = {"header": header, "id": number, "color": _WITHHELD if target.refusal else _OFFERED}
        for name, kind, (x, y, z), fields in _shapes(target):
            markers.append(Marker(ns=name, type=kind, scale=Vector3(x=x, y=y, z=z), **common, **fields))
    return MarkerArray(markers=markers)
