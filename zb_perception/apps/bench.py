"""`zb bench`: how long each of the node's stages takes on this computer, with no ROS."""

import itertools
import os
import platform
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from zb_perception.apps.replay.run import Run
from zb_perception.bags.camera_topics import CameraTopics, find_camera
from zb_perception.bags.reader import Bag
from zb_perception.bags.storage import Entry
from zb_perception.bags.timeline import Timeline
from zb_perception.common.timings import Timings
from zb_perception.errors import ZbError
from zb_perception.messages import cdr
from zb_perception.messages.images import image_message
from zb_perception.messages.serialized_image import RAW, SerializedImage
from zb_perception.pipeline import stages
from zb_perception.pipeline.settings import Settings
from zb_perception.shipped import DEMO_BAG

_WARM_UP_FRAMES, _LOOP_NS = 5, 10**13
DEMO_PARAMETERS = ["world_frame=world", "allow_synthetic_model=true"]


def as_a_camera_sends_it(entry: Entry, camera: CameraTopics, width: int) -> Entry:
    """Convert a message of the demo bag, which is small and compressed, to raw 16:9 at `width` pixels."""
    image, height = SerializedImage(entry.serialised, entry.type_name), width * 9 // 16
    content = image.message()
    if entry.topic == camera.camera_info:
        scale = width / content.width
        top = (round(content.height * scale) - height) // 2
        stretch = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2 - top], [0, 0, 1]])
        content.k, content.width, content.height = (stretch @ content.k.reshape(3, 3)).ravel(), width, height
    elif entry.topic in camera:
        colour = entry.topic == camera.image
        pixels = image.decode()[1] if colour else (1000 * image.decode_depth()).round().astype("<u2")
        size = width, round(pixels.shape[0] * width / pixels.shape[1])
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR if colour else cv2.INTER_NEAREST)
        content = image_message(
            content.header, pixels[(size[1] - height) // 2 :][:height], "rgb8" if colour else "16UC1"
        )
    kind = RAW if entry.topic in (camera.image, camera.depth) else entry.type_name
    return entry._replace(type_name=kind, serialised=bytes(cdr.serialise(content)))


def demo_frames(width: int) -> list[np.ndarray]:
    """Return the RGB frames of the demo pass, at 16:9 and `width` pixels."""
    bag = Bag(DEMO_BAG)
    camera = find_camera(bag.topics, None, None, None)
    entries = (as_a_camera_sends_it(entry, camera, width) for entry in bag if entry.topic == camera.image)
    return [SerializedImage(entry.serialised, entry.type_name).decode()[1] for entry in entries]


def _looped(timeline: Timeline, change: Callable[[Entry], Entry]) -> Iterator[Entry]:
    for turn in itertools.count():
        yield from (change(entry)._replace(recorded_ns=entry.recorded_ns + turn * _LOOP_NS) for entry in timeline)


def bench(
    settings: Settings,
    path: Path | None,
    given: tuple[str | None, ...],
    frames: int,
    width: int,
    namespace: str | None = None,
) -> dict[str, Any]:
    """Time the stages on `frames` frames of a bag, or of the demo pass, and return the report.

    Every message but the overlay is built and serialised, as for a planner that subscribes to all.
    """
    bag, start = Bag(path or DEMO_BAG), time.perf_counter()
    models, pipeline = stages.load(settings)
    load_seconds, timings = time.perf_counter() - start, Timings(frames)
    camera = find_camera(bag.topics, *given, preset=settings.camera_preset, namespace=namespace)
    with closing(models), closing(Timeline(bag, camera, namespace)) as timeline:
        run = Run(settings, models, pipeline, camera, lambda _, __, content: cdr.serialise(content), timings)
        for segmenter in models.segmenters:
            segmenter.timings = timings
        results = run.frames(_looped(timeline, lambda e: e if path else as_a_camera_sends_it(e, camera, width)))
        sizes, counts = set(), []
        for number, result in enumerate(itertools.islice(results, _WARM_UP_FRAMES + frames)):
            if number == _WARM_UP_FRAMES - 1:
                timings.ms.clear()
            if result.frame:
                sizes.add("{1}x{0}".format(*result.frame.instances.size_hw))
                counts.append(len(result.frame.instances))
    if not counts:
        raise ZbError(f"no frame of {camera.image} can be read. {result.trouble}")
    return {
        "computer": f"{len(os.sched_getaffinity(0))} {platform.machine()} cores",
        "backend": models.backend,
        "model": settings.model or "starter",
        "input": f"{bag.path.name if path else 'the generated demo pass'}, {', '.join(sorted(sizes))}",
        "frames": frames,
        "instances_a_frame": round(float(np.mean(counts)), 1),
        "trouble": result.trouble,
        "load_seconds": round(load_seconds, 2),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6),
        "median_ms": {stage: round(float(np.median(values)), 2) for stage, values in timings.ms.items()},
        "99th_percentile_ms": {
            stage: round(float(np.percentile(values, 99)), 2) for stage, values in timings.ms.items()
        },
    }
