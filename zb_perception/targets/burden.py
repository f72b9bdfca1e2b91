"""Whether a cut would take retained wood or fruit with it."""

from zb_perception.classes import CLUSTER, RETAINED
from zb_perception.targets.centre_line import CentreLine
from zb_perception.targets.forks import Fork
from zb_perception.targets.rods import depth_tolerance
from zb_perception.targets.scene import Scene
from zb_perception.targets.target import Refusal

_BORDER_PX = 3 + 3j


class _Root:
    """Where an instance may be attached to another: a cluster's middle, or an end of a branch."""

    def __init__(self, scene: Scene, index: int, places: list[complex], radius_px: float) -> None:
        """Its depth is that of the first of `places` that has one, and its pixel is the first place."""
        self._scene, self._index, self._places, self.radius_px = scene, index, places, radius_px

    @classmethod
    def at_end(cls, scene: Scene, index: int, line: CentreLine) -> "_Root":
        width = line.width(0, 6 * scene.slack_px)
        places = [line.start, *(line.at(width + scene.slack_px * slacks) for slacks in (1, 4, 12, 30))]
        return cls(scene, index, places, width / 2)

    def _depth(self) -> float | None:
        # Beside nearer wood a stereo camera has no reading, or that wood's, so an end is read a little way in.
        places = self._places[1:] if len(self._places) > 1 else self._places
        return next(filter(None, (self._scene.depth_near(self._index, p, 2 * self.radius_px) for p in places)), None)

    def lies_on(self, index: int, line: CentreLine, first_arc: float = 0) -> bool | None:
        """None if it does in the image, and depth cannot tell."""
        scene, (distance, arc) = self._scene, line.nearest(self._places[0])
        reach_px = line.width(arc, arc) / 2 + self.radius_px
        if arc < first_arc or distance > reach_px + 1.5 * scene.slack_px:
            return False
        if (depth_m := self._depth()) is None:
            return None
        tolerance = reach_px * depth_m / scene.camera.fx + 1.5 * depth_tolerance(depth_m)
        if (bark := scene.bark_at(index, line, arc)) is not None:
            return abs(bark[2] - depth_m) < tolerance
        # The bearer is no steeper than 60 degrees to the image between there and its middle.
        if (middle := scene.bark_at(index, line, line.length / 2)) is None:
            return None
        apart = abs(arc - line.length / 2) * middle[2] / scene.camera.fx
        return None if abs(middle[2] - depth_m) < tolerance + 1.7 * apart else False


def _bears_fruit(scene: Scene, index: int, line: CentreLine, first_arc: float, cluster: int) -> bool:
    x0, y0, x1, y1 = scene.instances.crops[cluster].xyxy
    root = _Root(scene, cluster, [complex(x0 + x1, y0 + y1) / 2], max(x1 - x0, y1 - y0) / 2)
    return root.lies_on(index, line, first_arc) is not False


def _bears_wood(scene: Scene, index: int, line: CentreLine, first_arc: float, other: int) -> bool:
    """Where depth cannot tell, it does. A scrap of a mask, as of a thorn behind it, does not count."""
    own = scene.line(other)
    if own is None or own.length < 6 * scene.slack_px or own.width(0, own.length) < scene.slack_px:
        return False
    ways, width = (own, own.reversed), line.width(0, line.length)
    roots = [_Root.at_end(scene, other, way) for way in ways]
    for way, root, far_end in zip(ways, roots, roots[::-1], strict=True):
        framed = scene.sees(way.start - _BORDER_PX, way.start + _BORDER_PX)
        if framed and root.radius_px < 0.75 * width and root.lies_on(index, line, first_arc) is not False:
            # A twig with its other end on retained wood grows from that, and only leans on this.
            limbs = [i for i in scene.touching(other, scene.slack_px) if scene.instances.class_names[i] == RETAINED]
            lines = {i: limb for i in limbs if (limb := scene.line(i)) and limb.widest > 3 * root.radius_px}
            return not any(far_end.lies_on(i, limb) for i, limb in lines.items())
    return False


def check_burden(scene: Scene, index: int, fork: Fork) -> Refusal | None:
    """Follows the wood beyond the cut, through any other interfering branches that it bears."""
    names = scene.instances.class_names
    cut_arc = fork.line.nearest(scene.project(fork.rod.point))[1]
    seen, bearers = {index, *dict(fork.parents)}, [(index, fork.line, cut_arc)]
    for bearer in bearers:
        for other in scene.touching(bearer[0], 3 * scene.slack_px):
            if names[other] == CLUSTER and _bears_fruit(scene, *bearer, other):
                return "carries_fruit"
            if other not in seen and other in scene.wood and _bears_wood(scene, *bearer, other):
                if names[other] == RETAINED:
                    return "carries_retained"
                seen.add(other)
                if line := scene.line(other):
                    bearers.append((other, line, 0))
    return None
