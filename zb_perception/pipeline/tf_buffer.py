"""A TF tree that answers for a given moment and never extrapolates. Unlike tf2_ros, it needs no ROS."""

import bisect
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.geometry.poses import Pose, interpolate, pose_matrix
from zb_perception.messages.cdr import stamp_ns
from zb_perception.pipeline.frame_order import clock_jumped_back

_KEEP_NS = 10 * 10**9
_MAX_FRAMES, _MAX_POSES = 2000, 20_000


class NotYetError(ZbError):
    """An input is missing that may still arrive."""


@dataclass
class _Link:
    parent: str
    static: bool
    stamps: list[int] = field(default_factory=list)
    poses: list[Pose] = field(default_factory=list)

    def at(self, when_ns: int, child: str) -> np.ndarray:
        if self.static:
            return pose_matrix(self.poses[-1])
        after = bisect.bisect_left(self.stamps, when_ns)
        if after == len(self.stamps):
            behind = (when_ns - self.stamps[-1]) / 1e9
            raise NotYetError(f"TF from {self.parent} to {child} ends {behind:.3f} s before the image's stamp")
        if self.stamps[after] == when_ns:
            return pose_matrix(self.poses[after])
        if not after:
            ahead = (self.stamps[0] - when_ns) / 1e9
            raise ZbError(f"TF from {self.parent} to {child} starts {ahead:.3f} s after the image's stamp")
        share = (when_ns - self.stamps[after - 1]) / (self.stamps[after] - self.stamps[after - 1])
        return interpolate(pose_matrix(self.poses[after - 1]), pose_matrix(self.poses[after]), share)


class TfBuffer:
    """The last ten seconds of a TF tree."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, stamped: Any, *, static: bool) -> None:
        """Add a geometry_msgs/TransformStamped. As in tf2, one that is not a rigid motion is dropped."""
        shift, turn = stamped.transform.translation, stamped.transform.rotation
        pose, when_ns = (shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w), stamp_ns(stamped.header)
        parent, child = stamped.header.frame_id.lstrip("/"), stamped.child_frame_id.lstrip("/")
        if not (abs(sum(value * value for value in pose[3:]) - 1) < 0.01 and abs(sum(pose[:3])) < np.inf):
            return
        link = self._links.get(child)
        if link is None and len(self._links) >= _MAX_FRAMES:
            return
        if (
            link is None
            or static
            or link.static
            or link.parent != parent
            or clock_jumped_back(link.stamps[-1], when_ns)
        ):
            link = self._links[child] = _Link(parent, static)
        place = bisect.bisect_right(link.stamps, when_ns)
        link.stamps.insert(place, when_ns)
        link.poses.insert(place, pose)
        old = max(bisect.bisect_left(link.stamps, link.stamps[-1] - _KEEP_NS), len(link.stamps) - _MAX_POSES)
        del link.stamps[:old], link.poses[:old]

    def ancestry(self, frame: str) -> list[str]:
        """Return `frame` and its parents, up to the root of its tree."""
        chain = [frame.lstrip("/")]
        while (link := self._links.get(chain[-1])) is not None:
            if link.parent in chain:
                raise ZbError(f"TF has a loop at {link.parent}")
            chain.append(link.parent)
        return chain

    def look_up(self, target: str, source: str, when_ns: int) -> np.ndarray:
        """Return target_from_source, 4x4 in metres, at `when_ns`. Raise `ZbError` naming the missing transform."""
        chains = [self.ancestry(frame) for frame in (target, source)]
        if (common := next((frame for frame in chains[0] if frame in chains[1]), None)) is None:
            raise ZbError(f"TF does not connect {target!r} with {source!r}")
        matrices = [np.eye(4), np.eye(4)]
        for side, chain in enumerate(chains):
            for frame in chain[: chain.index(common)]:
                matrices[side] = self._links[frame].at(when_ns, frame) @ matrices[side]
        return np.linalg.inv(matrices[0]) @ matrices[1]
