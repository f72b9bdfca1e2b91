"""What lies in the image, as standard messages. Pixel i spans [i, i + 1)."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from zb_perception.io.messages import maker, message
from zb_perception.pipeline import Frame
from zb_perception.targets.target import CutPoint
from zb_perception.topics.targets import hypothesis


def image_message(header: Any, pixels: np.ndarray, encoding: str) -> Any:
    shape = {"height": pixels.shape[0], "width": pixels.shape[1], "step": pixels[0].nbytes}
    data = pixels.ravel().view(np.uint8)
    return message("sensor_msgs/msg/Image", header=header, encoding=encoding, data=data, **shape)


def _detection(header: Any, frame: Frame, index: int, xywh: Iterable[float], angle: float = 0) -> Any:
    result = hypothesis(frame.instances.class_names[index], float(frame.instances.scores[index]))
    x, y, width, height = xywh
    centre = maker("vision_msgs/msg/Pose2D")(maker("vision_msgs/msg/Point2D")(x, y), angle)
    box = maker("vision_msgs/msg/BoundingBox2D")(centre, width, height)
    return maker("vision_msgs/msg/Detection2D")(header, [result], box, frame.ids[index])


def detections_message(header: Any, frame: Frame) -> Any:
    detections = [
        _detection(header, frame, index, ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0))
        for index, (x0, y0, x1, y1) in enumerate(frame.instances.boxes.tolist())
    ]
    return message("vision_msgs/msg/Detection2DArray", header=header, detections=detections)


def cut_points_message(header: Any, frame: Frame, cuts: Iterable[CutPoint]) -> Any:
    detections = [
        _detection(header, frame, cut.instance, (*(cut.pixel + 0.5).tolist(), cut.width, cut.width), cut.angle)
        for cut in cuts
    ]
    return message("vision_msgs/msg/Detection2DArray", header=header, detections=detections)
