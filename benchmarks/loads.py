"""The work beside the network as its load grows: large frames, many instances and long diagonals."""

import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from contenders.to_targets import Serialiser

from zb_perception import Camera, Instances, Segmenter
from zb_perception.apps.bench import demo_frames
from zb_perception.common.memory import keep_freed_memory
from zb_perception.evaluation.text import table
from zb_perception.inference.letterbox import letterbox
from zb_perception.inference.paste import paste_mask
from zb_perception.messages import cdr
from zb_perception.messages.serialized_image import COMPRESSED, SerializedImage
from zb_perception.pipeline import Pipeline
from zb_perception.pipeline.frames import DepthView
from zb_perception.pipeline.outputs import MaskOutputs, TargetOutputs
from zb_perception.targets.settings import TargetSettings

_SIZES_HW = (480, 640), (720, 1280), (1080, 1920), (2304, 4096), (4096, 2304)


def median_ms(work: Callable[[], Any], times: int = 15) -> str:
    ms = []
    for _ in range(times + 5):
        started = time.perf_counter()
        work()
        ms.append(1000 * (time.perf_counter() - started))
    return f"{np.median(ms[5:]):.1f}"


def by_size(size_hw: tuple[int, int], segmenter: Segmenter, photo: np.ndarray) -> list[str]:
    frame = cv2.resize(photo, size_hw[::-1])
    jpeg = cdr.message(COMPRESSED, format="jpeg", data=cv2.imencode(".jpg", frame)[1])
    arrival, canvas = SerializedImage(bytes(cdr.serialise(jpeg)), COMPRESSED), np.empty((384, 640, 3), np.uint8)
    diagonal = 2 * cv2.line(np.zeros((90, 160), np.float32), (0, 0), (159, 89), 1, 2) - 1
    works = (
        arrival.decode,
        lambda: letterbox(frame, canvas),
        lambda: paste_mask(diagonal, (0, 0, *size_hw[::-1]), size_hw),
        lambda: segmenter(frame).label_image(),
    )
    return ["{1}x{0}".format(*size_hw), *map(median_ms, works)]


def drawn_tree(count: int) -> tuple[Instances, np.ndarray, np.ndarray]:
    """Up to five limbs across a 720p frame, each with shoots above and clusters below it, at 0.6 m."""
    labels, names = np.zeros((720, 1280), np.uint8), []
    for number in range(count):
        x, y = 130 + 57 * (number % 20), 110 + 135 * (number // 20)
        if number % 20 == 0:
            names.append("retained")
            cv2.rectangle(labels, (0, y), (1279, y + 24), len(names), -1)
        elif number % 3:
            names.append("upright")
            cv2.rectangle(labels, (x, y - 100), (x + 10, y - 1), len(names), -1)
        else:
            names.append("cluster")
            cv2.circle(labels, (x, y - 50), 28, len(names), -1)
    rgb = np.repeat(np.where(labels, 70, 200).astype(np.uint8)[..., None], 3, 2)
    return Instances.from_label_image(labels, names), np.where(labels, 0.6, 2).astype(np.float32), rgb


def by_count(count: int) -> list[Any]:
    camera, pipeline = Camera(900, 900, 640, 360, 1280, 720), Pipeline(TargetSettings())
    instances, depth_m, rgb = drawn_tree(count)
    geometry, header = DepthView(depth_m, camera, np.eye(4), np.array([0, -1.0, 0])), cdr.header(1, "camera")
    masks, targets, last = MaskOutputs(Serialiser()), TargetOutputs(Serialiser(), ""), {}

    def locate() -> None:
        last["frame"] = pipeline.identify(time.time_ns(), rgb, instances)
        last["located"] = pipeline.locate(last["frame"], geometry)

    def publish() -> None:
        masks.publish(header, last["frame"])
        targets.publish_targets(header, last["located"], np.eye(4))
        targets.publish_in_image(header, last["frame"], last["located"])

    times = median_ms(locate), median_ms(publish)
    return [count, sum(target.located for target in last["located"].targets), *times]


if __name__ == "__main__":
    keep_freed_memory()
    starter, view = Segmenter(), demo_frames(1280)[0]
    titles = ["frame", "decoding a JPEG", "resize", "pasting a diagonal", "Segmenter and label_image"]
    print(table(titles, [by_size(size_hw, starter, view) for size_hw in _SIZES_HW]), end="\n\n")
    print(table(["instances", "targets measured", "targets", "messages"], [by_count(n) for n in (0, 15, 100)]))
