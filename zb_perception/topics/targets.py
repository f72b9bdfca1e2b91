"""Targets and obstacles as standard messages."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zb_perception.io import messages
from zb_perception.io.messages import message
from zb_perception.io.transforms import quaternion
from zb_perception.targets.target import Target

_STALK_ERROR_M, _FLOAT32 = 0.003, 7


def xyz(kind: str, values: Sequence[float]) -> Any:
    """A Point or a Vector3."""
    return message(f"geometry_msgs/msg/{kind}", x=values[0], y=values[1], z=values[2])


def pose(position: np.ndarray, rotation: np.ndarray) -> Any:
    x, y, z, w = quaternion(rotation)
    turn = message("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w)
    return message("geometry_msgs/msg/Pose", position=xyz("Point", position.tolist()), orientation=turn)


def hypothesis(class_id: str, score: float, **pose: Any) -> Any:
    named = message("vision_msgs/msg/ObjectHypothesis", class_id=class_id, score=score)
    placed = message("geometry_msgs/msg/PoseWithCovariance", **pose)
    return message("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=named, pose=placed)


def _placed(class_id: str, target: Target, position: np.ndarray, extra_error: float = 0) -> Any:
    covariance = np.diag([extra_error**2] * 3 + [target.axis_error**2] * 3)
    covariance[:3, :3] += target.covariance
    return hypothesis(class_id, target.score, pose=pose(position, target.rotation), covariance=covariance.ravel())


def _detection(frame_id: str, target: Target) -> Any:
    if target.located:
        results = [_placed(target.class_name, target, target.position)]
        box = {"center": results[0].pose.pose, "size": xyz("Vector3", target.size.tolist())}
    else:
        results, box = [hypothesis(target.class_name, target.score)], {}
        results[0].pose.covariance[0] = -1
    if target.stalk is not None:
        results.append(_placed("stalk", target, target.stalk, _STALK_ERROR_M))
    if target.refusal:
        results.append(hypothesis(f"refused:{target.refusal}", 1.0))
    header, bbox = messages.header(target.seen_ns, frame_id), message("vision_msgs/msg/BoundingBox3D", **box)
    return message("vision_msgs/msg/Detection3D", header=header, results=results, bbox=bbox, id=target.id)


def targets_message(header: Any, targets: Sequence[Target]) -> Any:
    detections = [_detection(header.frame_id, target) for target in targets]
    return message("vision_msgs/msg/Detection3DArray", header=header, detections=detections)


def poses_message(header: Any, targets: Sequence[Target]) -> Any:
    poses = [pose(target.position, target.rotation) for target in targets]
    return message("geometry_msgs/msg/PoseArray", header=header, poses=poses)


def cloud_message(header: Any, points: np.ndarray) -> Any:
    fields = [
        message("sensor_msgs/msg/PointField", name=name, offset=4 * index, datatype=_FLOAT32, count=1)
        for index, name in enumerate("xyz")
    ]
    shape = {"height": 1, "width": len(points), "point_step": 12, "row_step": 12 * len(points)}
    data = np.ascontiguousarray(points, "<f4").ravel().view(np.uint8)
    return message("sensor_msgs/msg/PointCloud2", header=header, fields=fields, data=data, is_dense=True, **shape)
