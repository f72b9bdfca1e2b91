"""2D results as vision_msgs. Pixel i spans [i, i + 1)."""

from collections.abc import Iterable, Sequence
from typing import Any

from zb_perception.instances import Instances
from zb_perception.messages.cdr import maker, message
from zb_perception.messages.targets import hypothesis
from zb_perception.targets.target import CutPoint


def _detection(
    header: Any, instances: Instances, ids: Sequence[str], index: int, xywh: Iterable[float], angle: float = 0
) -> Any:
    result = hypothesis(instances.class_names[index], float(instances.scores[index]))
    x, y, width, height = xywh
    centre = maker("vision_msgs/msg/Pose2D")(maker("vision_msgs/msg/Point2D")(x, y), angle)
    box = maker("vision_msgs/msg/BoundingBox2D")(centre, width, height)
    return maker("vision_msgs/msg/Detection2D")(header, [result], box, ids[index])


def detections_message(header: Any, instances: Instances, ids: Sequence[str]) -> Any:
    """Build the Detection2DArray of a frame's instances, each with its id."""
    detections = [
        _detection(header, instances, ids, index, ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0))
        for index, (x0, y0, x1, y1) in enumerate(instances.boxes.tolist())
    ]
    return message("vision_msgs/msg/Detection2DArray", header=header, detections=detections)


def cut_points_message(header: Any, instances: Instances, ids: Sequence[str], cuts: Iterable[CutPoint]) -> Any:
    """Build a Detection2DArray whose box centres are the cuts' pixels and angles."""
    detections = [
        _detection(header, instances, ids, cut.instance, (*(cut.pixel + 0.5).tolist(), cut.width, cut.width), cut.angle)
        for cut in cuts
    ]
    return message("vision_msgs/msg/Detection2DArray", header=header, detections=detections)
