"""Where the camera may go: where it has been, and where a frame has seen free space."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from zb_perception.geometry.vectors import length, transformed
from zb_perception.loop import thresholds as limits
from zb_perception.targets._kernels.rays import Sweep
from zb_perception.targets.space.evidence import Evidence
from zb_perception.targets.space.sweep import Verdict, query_space

# The places that are tried before a frame: shares of its width and height, and depths in metres.
_COLUMNS, _ROWS, _DEPTHS_M = np.linspace(0.1, 0.9, 9), np.linspace(0.12, 0.88, 5), np.geomspace(0.08, 0.8, 10)


class Visit(NamedTuple):
    """A pose that the camera has had."""

    stamp_ns: int
    world_from_camera: np.ndarray
    offered: frozenset[str]
    """The ids that were offered there."""


def _apart_m(one: np.ndarray, other: np.ndarray) -> float:
    """Return by how much the view of the wood differs between two poses."""
    turn = length(cv2.Rodrigues(one[:3, :3].T @ other[:3, :3])[0].ravel())
    return float(length(one[:3, 3] - other[:3, 3]) + limits.WORK_RANGE_M * turn)


class History:
    """The camera's trail, and a few frames from places that lie far apart. Taking a frame measures nothing."""

    def __init__(self) -> None:
        self.trail: deque[Visit] = deque(maxlen=limits.TRAIL_POSES)
        self._frames: list[tuple[int, Evidence]] = []

    def add(self, stamp_ns: int, evidence: Evidence, offered: frozenset[str]) -> None:
        """Take the next frame, and the ids that it offers."""
        pose = evidence.world_from_camera
        if self.trail and _apart_m(self.trail[-1].world_from_camera, pose) < limits.TRAIL_M:
            self.trail[-1] = self.trail[-1]._replace(stamp_ns=stamp_ns, offered=offered)
        else:
            self.trail.append(Visit(stamp_ns, pose, offered))
        frames = self._frames = [frame for frame in self._frames if _is_recent(frame[0], stamp_ns)]
        if all(_apart_m(other.world_from_camera, pose) > limits.WIDE_FRAME_M for _, other in frames):
            frames.append((stamp_ns, evidence))
        if len(frames) > limits.WIDE_FRAMES:
            # The frame that adds least is the one that lies nearest to the frame before it.
            poses = [other.world_from_camera for _, other in frames]
            del frames[1 + int(np.argmin(list(map(_apart_m, poses, poses[1:]))))]

    def frames(self) -> list[Evidence]:
        """Return the frames that are kept, the latest first."""
        return [evidence for _, evidence in reversed(self._frames)]

    def positions(self) -> list[np.ndarray]:
        """Return where the lens has lately been, in the world frame."""
        now_ns = self.trail[-1].stamp_ns
        return [pose[:3, 3] for stamp_ns, pose, _ in self.trail if _is_recent(stamp_ns, now_ns)]


def _is_recent(stamp_ns: int, now_ns: int) -> bool:
    return abs(now_ns - stamp_ns) <= limits.VIEW_MEMORY_SECONDS * 1e9


def margins(evidence: Evidence) -> np.ndarray:
    """Return how far each cell is from the image's border and from the robot's own tool, in cells."""
    clear = np.ones(evidence.size_hw, np.uint8)
    if (tool := evidence.scene.self_mask) is not None:
        clear = cv2.resize((tool == 0).view(np.uint8), evidence.size_hw[::-1], interpolation=cv2.INTER_NEAREST)
    return cv2.distanceTransform(np.pad(clear, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]


def _before(evidence: Evidence) -> np.ndarray:
    """Return places [N, 3] in the world frame that a frame's rays pass. Only the query tells whether they are free."""
    height, width = evidence.size_hw
    cells = np.ix_((_ROWS * height).astype(int), (_COLUMNS * width).astype(int))
    # The tool is no obstacle, but what lies behind it has not been seen.
    room_m = margins(evidence)[cells][..., None] * _DEPTHS_M * evidence.step / evidence.scene.camera.fx
    chosen = (evidence.proof.depth_m[cells][..., None] > _DEPTHS_M) & (room_m > limits.LENS_M)
    return transformed(evidence.world_from_camera, (evidence.rays[cells][:, :, None] * _DEPTHS_M[:, None])[chosen])


class Places:
    """The places that are worth asking about, in the optical frame of the `present` frame. The first is its own."""

    def __init__(self, present: Evidence, history: History, camera_radius: float) -> None:
        self._present, self._camera_radius = present, camera_radius
        frames = [present, *(frame for frame in history.frames() if frame is not present)]
        held = np.array([present.world_from_camera[:3, 3], *history.positions()])
        seen = [_before(frame) for frame in frames]
        self._in_world = np.concatenate([held, *seen])
        self._witnesses: list[Evidence | None] = [None] * len(held)
        self._witnesses += [frame for frame, places in zip(frames, seen, strict=True) for _ in places]
        self._free = {0: True}
        self.points = transformed(np.linalg.inv(present.world_from_camera), self._in_world)

    def _ask(self, frame: Evidence, index: int, radius: float) -> Verdict:
        pose = frame.world_from_camera.copy()
        pose[:3, 3] = self._in_world[index]
        return query_space(Sweep(radius, -radius, radius, 0.0, 0.0, radius, 0.0), pose, [frame])

    def is_free(self, index: int) -> bool:
        """Return whether the lens has been at a place or has seen it free, and no reading lies within the housing."""
        if index not in self._free:
            witness = self._witnesses[index]
            self._free[index] = (not witness or self._ask(witness, index, limits.LENS_M) == "free") and all(
                self._ask(frame, index, self._camera_radius) != "occupied"
                for frame in {self._present, witness or self._present}
            )
        return self._free[index]
