"""The starter's whole path, from colour and depth to tracked targets and their serialised messages.

Photos have no depth, so it takes generated passes in their place, which it plays there and back.
"""

import itertools
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from zb_perception import Pipeline, Segmenter
from zb_perception.common.memory import keep_freed_memory
from zb_perception.messages import cdr
from zb_perception.pipeline.frames import DepthView
from zb_perception.pipeline.outputs import MaskOutputs, TargetOutputs

_PASSES, _INSTANCES, _FRAME_NS = 8, 16, 10**8


class Serialiser:
    """Stands for a planner that hears every topic but the overlay."""

    def send(self, topic: str, build: Callable[[], Any]) -> None:
        if topic != "overlay":
            cdr.serialise(build())

    now_ns = staticmethod(time.time_ns)


class ToTargets:
    """Each pass has the score threshold at which its first frame holds `_INSTANCES` instances."""

    def __init__(self, folder: Path) -> None:
        keep_freed_memory()
        paths = sorted(folder.glob("*.pickle"))
        self._paths = itertools.cycle(paths[:: max(len(paths) // _PASSES, 1)])
        self._segmenter, self._pipeline = Segmenter(backend="cpu"), Pipeline(allow_synthetic_model=True)
        self._masks, self._targets = MaskOutputs(Serialiser()), TargetOutputs(Serialiser(), "")
        self.threshold, self._stamp_ns = 0.0, 0

    def prepare(self, rgb: np.ndarray) -> np.ndarray:
        return rgb

    def begin_turn(self) -> None:
        """Go to the next tree, and confirm its targets. Not timed."""
        frames = pickle.loads(next(self._paths).read_bytes())["frames"]
        self._frames, self._segmenter.score_threshold = itertools.cycle(frames + frames[-2:0:-1]), 0.01
        self._segmenter.score_threshold = float(self._segmenter(frames[0]["rgb"]).scores[:_INSTANCES].min())
        self._pipeline.reset()
        self.segment(None)

    def segment(self, _: Any) -> tuple[int, float]:
        view, started = next(self._frames), time.perf_counter()
        self._stamp_ns += _FRAME_NS
        header, pose = cdr.header(self._stamp_ns, "camera"), view["pose"]
        frame = self._pipeline.identify(self._stamp_ns, view["rgb"], self._segmenter(view["rgb"]))
        self._masks.publish(header, frame)
        depth = DepthView(view["depth_mm"] * np.float32(0.001), view["camera"], pose, pose[2, :3])
        located = self._pipeline.locate(frame, depth)
        self._targets.publish_targets(header, located, pose)
        self._targets.publish_in_image(header, frame, located)
        return len(frame.instances), 1000 * (time.perf_counter() - started) - self._segmenter.timings.ms["network"][-1]
