"""A TF tree that answers for a given moment, never extrapolates, and never chooses between two sources of a link."""

import math
from typing import Any, NamedTuple

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.geometry.poses import Pose
from zb_perception.messages.cdr import stamp_ns
from zb_perception.pipeline.frame_order import clock_jumped_back
from zb_perception.pipeline.tf_links import KEEP_NS, SAME_M, Link, distance

_MAX_FRAMES = 2000
# A second source may publish as seldom as once a second.
_DOUBT_NS = 2 * 10**9


class GeometryError(ZbError):
    """The camera's calibration, depth or TF is implausible, so nothing that it has placed can be trusted."""


class _Conflict(NamedTuple):
    stamp_ns: int
    lasts_ns: float
    sources: str


def _apart(metres: float) -> str:
    return f"{1000 * metres:.0f} mm apart"


class TfBuffer:
    """The last ten seconds of a TF tree. Unlike tf2_ros, it needs no ROS."""

    def __init__(self) -> None:
        self.links: dict[str, Link] = {}
        """Each frame's link to its parent."""
        self._conflicts: dict[str, _Conflict] = {}
        self._left_clock_ns: dict[str, int] = {}
        """For a link whose clock has just gone back, its last stamp before that."""
        self._dropped = ""

    def _note(self, child: str, conflict: _Conflict) -> None:
        if child not in self._conflicts or self._conflicts[child].lasts_ns < math.inf:
            self._conflicts[child] = conflict

    def _hold_against_static(self, child: str, link: Link, new: Link) -> None:
        """Compare two sources of which at least one is static, and keep a static one."""
        apart = distance(link.poses[-1], new.poses[-1])
        if link.parent != new.parent or apart > SAME_M:
            how = _apart(apart) if link.parent == new.parent else f"under {link.parent} and {new.parent}"
            if link.static and new.static:
                self._note(child, _Conflict(0, math.inf, f"both on /tf_static, {how}"))
            else:
                moving = new if link.static else link
                self._note(child, _Conflict(moving.stamps[-1], KEEP_NS, f"on /tf_static and on /tf, {how}"))
        self.links[child] = link if link.static else new

    def _add_moving(self, child: str, link: Link, new: Link) -> None:
        when_ns, left_ns, how = new.stamps[0], self._left_clock_ns.pop(child, None), ""
        if link.parent != new.parent:
            self.links[child], how = new, f"under {link.parent} and {new.parent}"
        elif clock_jumped_back(link.stamps[-1], when_ns):
            self.links[child], self._left_clock_ns[child] = new, link.stamps[-1]
        elif jump := link.add(when_ns, new.poses[0]):
            how = _apart(jump)
        elif left_ns is not None and when_ns >= left_ns:
            how = "on different clocks"
        if how:
            self._note(child, _Conflict(when_ns, _DOUBT_NS, f"both on /tf, {how}"))

    def add(self, stamped: Any, *, static: bool) -> None:
        """Add a geometry_msgs/TransformStamped. As in tf2, one that is not a rigid motion is dropped."""
        shift, turn = stamped.transform.translation, stamped.transform.rotation
        parent, child = stamped.header.frame_id.lstrip("/"), stamped.child_frame_id.lstrip("/")
        size = math.hypot(turn.x, turn.y, turn.z, turn.w)
        if not (abs(size - 1) < 0.005 and abs(shift.x + shift.y + shift.z) < math.inf):
            self._dropped = f"the transform from {parent[:80]} to {child[:80]} is no rigid motion, and was dropped"
            return
        pose: Pose = shift.x, shift.y, shift.z, turn.x / size, turn.y / size, turn.z / size, turn.w / size
        link, new = self.links.get(child), Link(parent, static, [stamp_ns(stamped.header)], [pose])
        if link is None:
            if len(self.links) < _MAX_FRAMES:
                self.links[child] = new
        elif static or link.static:
            self._hold_against_static(child, link, new)
        else:
            self._add_moving(child, link, new)

    def ancestry(self, frame: str) -> list[str]:
        """Return `frame` and its parents, up to the root of its tree."""
        chain = {(frame := frame.lstrip("/")): None}
        while (link := self.links.get(frame)) is not None:
            if (frame := link.parent) in chain:
                raise GeometryError(f"TF has a loop at {frame}")
            chain[frame] = None
        return list(chain)

    def _check_sources(self, frames: list[str], when_ns: int) -> None:
        for frame in frames:
            if (conflict := self._conflicts.get(frame)) and abs(when_ns - conflict.stamp_ns) <= conflict.lasts_ns:
                raise GeometryError(
                    f"TF has two sources for the link to {frame}, {conflict.sources}; stop one, and start again"
                )

    def _why_apart(self, source: str, root: str) -> str:
        if self._dropped or not self.links:
            return self._dropped or "no transform has come on /tf or /tf_static"
        why = f"{source!r} has no parent" if root == source else f"the links above {source!r} end at {root!r}"
        if not any(link.static for link in self.links.values()):
            why += ", and nothing has come on /tf_static, which a split bag holds in its first file alone"
        return why

    def look_up(self, target: str, source: str, when_ns: int) -> np.ndarray:
        """Return target_from_source, 4x4 in metres, at `when_ns`. Raise `ZbError` naming the link that is at fault."""
        chains = [self.ancestry(frame) for frame in (target, source)]
        if chains[0][-1] != chains[1][-1]:
            self._check_sources([*chains[1], *chains[0]], when_ns)
            why = self._why_apart(chains[1][0], chains[1][-1])
            raise ZbError(f"TF does not connect {target!r} with {source!r}: {why}")
        shared = set(chains[0]).intersection(chains[1])
        chains = [chain[: -len(shared)] for chain in chains]
        self._check_sources([*chains[1], *chains[0]], when_ns)
        matrices = [np.eye(4), np.eye(4)]
        for side, chain in enumerate(chains):
            for frame in chain:
                matrices[side] = self.links[frame].at(when_ns, frame) @ matrices[side]
        return np.linalg.inv(matrices[0]) @ matrices[1]
