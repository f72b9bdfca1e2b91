"""Targets and obstacles as standard messages."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from zb_perception.geometry.poses import quaternion
from zb_perception.loop.next_views import NextView
from zb_perception.messages import cdr
from zb_perception.messages.cdr import maker, message
from zb_perception.targets.target import Target

_STALK_ERROR_M, _FLOAT32 = 0.003, 7


def xyz(kind: str, values: Sequence[float]) -> Any:
    """Build a geometry_msgs Point or Vector3, as `kind` says."""
    return maker(f"geometry_msgs/msg/{kind}")(*values)


def pose(position: np.ndarray, rotation: np.ndarray) -> Any:
    """Build a geometry_msgs/Pose from a position in metres and a 3x3 rotation."""
    turn = maker("geometry_msgs/msg/Quaternion")(*quaternion(rotation))
    return maker("geometry_msgs/msg/Pose")(xyz("Point", position.tolist()), turn)


@cache
def _nowhere(first_covariance: float) -> Any:
    """Return an empty PoseWithCovariance. Many messages share it, so it must never be changed."""
    placed = message("geometry_msgs/msg/PoseWithCovariance")
    placed.covariance[0] = first_covariance
    return placed


def hypothesis(class_id: str, score: float, placed: Any = None) -> Any:
    """Build an ObjectHypothesisWithPose, with an empty pose unless `placed` is given."""
    named = maker("vision_msgs/msg/ObjectHypothesis")(class_id, score)
    return maker("vision_msgs/msg/ObjectHypothesisWithPose")(named, placed or _nowhere(0))


def _placed(class_id: str, target: Target, position: np.ndarray, extra_error: float = 0) -> Any:
    covariance = np.zeros(36)
    covariance[::7] = (extra_error**2,) * 3 + (target.axis_error**2,) * 3
    covariance.reshape(6, 6)[:3, :3] += target.covariance
    placed = maker("geometry_msgs/msg/PoseWithCovariance")(pose(position, target.rotation), covariance)
    return hypothesis(class_id, target.score, placed)


def detection(frame_id: str, target: Target) -> Any:
    """Build a Detection3D of a target that is in the frame `frame_id`."""
    if target.located:
        results, size = [_placed(target.class_name, target, target.position)], target.size.tolist()
    else:
        results, size = [hypothesis(target.class_name, target.score, _nowhere(-1))], (0, 0, 0)
    if target.stalk is not None:
        results.append(_placed("stalk", target, target.stalk, _STALK_ERROR_M))
    measures = {"redness": target.redness, "stalk_diameter": target.stalk_diameter}
    results += [hypothesis(name, value) for name, value in measures.items() if not math.isnan(value)]
    if target.refusal or target.state:
        results.append(hypothesis(f"refused:{target.refusal}" if target.refusal else f"state:{target.state}", 1.0))
    box = maker("vision_msgs/msg/BoundingBox3D")(results[0].pose.pose, xyz("Vector3", size))
    return maker("vision_msgs/msg/Detection3D")(cdr.header(target.seen_ns, frame_id), results, box, target.id)


def targets_message(header: Any, targets: Sequence[Target]) -> Any:
    """Build a Detection3DArray. The targets must be in the header's frame."""
    detections = [detection(header.frame_id, target) for target in targets]
    return message("vision_msgs/msg/Detection3DArray", header=header, detections=detections)


def views_message(header: Any, views: Sequence[NextView]) -> Any:
    """Build a Detection3DArray of poses for the camera. They must be in the header's frame."""
    detections = []
    for view in views:
        placed = maker("geometry_msgs/msg/PoseWithCovariance")(pose(view.pose[:3, 3], view.pose[:3, :3]), np.zeros(36))
        results = [hypothesis("view", view.gain, placed), hypothesis(f"refused:{view.refusal}", 1.0)]
        box = maker("vision_msgs/msg/BoundingBox3D")(placed.pose, xyz("Vector3", (0, 0, 0)))
        detections.append(maker("vision_msgs/msg/Detection3D")(header, results, box, view.id))
    return message("vision_msgs/msg/Detection3DArray", header=header, detections=detections)


def poses_message(header: Any, targets: Sequence[Target]) -> Any:
    """Build a PoseArray. The targets must be in the header's frame."""
    poses = [pose(target.position, target.rotation) for target in targets]
    return message("geometry_msgs/msg/PoseArray", header=header, poses=poses)


def cloud_message(header: Any, points: np.ndarray) -> Any:
    """Build a PointCloud2 from points [N, 3] in metres, in the header's frame."""
    fields = [
        message("sensor_msgs/msg/PointField", name=name, offset=4 * index, datatype=_FLOAT32, count=1)
        for index, name in enumerate("xyz")
    ]
    shape = {"height": 1, "width": len(points), "point_step": 12, "row_step": 12 * len(points)}
    data = np.ascontiguousarray(points, "<f4").ravel().view(np.uint8)
    return message("sensor_msgs/msg/PointCloud2", header=header, fields=fields, data=data, is_dense=True, **shape)
