"""Targets as standard messages."""

import array
from collections.abc import Sequence

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, PoseArray, Quaternion, Vector3
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3D, Detection3DArray, ObjectHypothesisWithPose

from zb_perception.io.transforms import quaternion
from zb_perception.pipeline import Frame
from zb_perception.targets.target import CutPoint, Target

_STALK_ERROR_M = 0.003


def point(position: np.ndarray) -> Point:
    x, y, z = position.tolist()
    return Point(x=x, y=y, z=z)


def pose(position: np.ndarray, rotation: np.ndarray) -> Pose:
    x, y, z, w = quaternion(rotation)
    return Pose(position=point(position), orientation=Quaternion(x=x, y=y, z=z, w=w))


def hypothesis(class_id: str, score: float) -> ObjectHypothesisWithPose:
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id, result.hypothesis.score = class_id, score
    return result


def _placed(class_id: str, target: Target, position: np.ndarray, extra_error: float = 0) -> ObjectHypothesisWithPose:
    result, covariance = hypothesis(class_id, target.score), np.zeros((6, 6))
    covariance[:3, :3] = target.covariance + extra_error**2 * np.eye(3)
    covariance[3:, 3:] = target.axis_error**2 * np.eye(3)
    result.pose.pose, result.pose.covariance = pose(position, target.rotation), covariance.ravel()
    return result


def _detection(frame_id: str, target: Target) -> Detection3D:
    seconds, nanoseconds = divmod(target.seen_ns, 10**9)
    detection = Detection3D(
        header=Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame_id), id=target.id
    )
    if target.located:
        detection.results.append(_placed(target.class_name, target, target.position))
        detection.bbox.center = detection.results[0].pose.pose
        detection.bbox.size = Vector3(**dict(zip("xyz", target.size.tolist(), strict=True)))
    else:
        detection.results.append(hypothesis(target.class_name, target.score))
        detection.results[0].pose.covariance[0] = -1
    if target.stalk is not None:
        detection.results.append(_placed("stalk", target, target.stalk, _STALK_ERROR_M))
    if target.refusal:
        detection.results.append(hypothesis(f"refused:{target.refusal}", 1.0))
    return detection


def targets_message(header: Header, targets: Sequence[Target]) -> Detection3DArray:
    return Detection3DArray(header=header, detections=[_detection(header.frame_id, target) for target in targets])


def poses_message(header: Header, targets: Sequence[Target]) -> PoseArray:
    return PoseArray(header=header, poses=[pose(target.position, target.rotation) for target in targets])


def cut_points_message(header: Header, frame: Frame, cuts: Sequence[CutPoint]) -> Detection2DArray:
    """In the pixel grid of the detections, in which pixel i spans [i, i + 1)."""
    message, instances = Detection2DArray(header=header), frame.instances
    for cut in cuts:
        result = hypothesis(instances.class_names[cut.instance], float(instances.scores[cut.instance]))
        detection = Detection2D(header=header, results=[result], id=frame.ids[cut.instance])
        centre = detection.bbox.center
        centre.position.x, centre.position.y = (cut.pixel + 0.5).tolist()
        centre.theta, detection.bbox.size_x, detection.bbox.size_y = cut.angle, cut.width, cut.width
        message.detections.append(detection)
    return message


def cloud_message(header: Header, points: np.ndarray) -> PointCloud2:
    fields = [PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, name in enumerate("xyz")]
    shape = {"height": 1, "width": len(points), "point_step": 12, "row_step": 12 * len(points)}
    data = array.array("B", points.astype("<f4").tobytes())
    return PointCloud2(header=header, fields=fields, data=data, is_dense=True, **shape)
