"""Every target since the reset, and what became of it."""

import math
from collections.abc import Collection, Iterable

from zb_perception.loop.sight import Sight
from zb_perception.loop.work_check import check_work
from zb_perception.targets._kernels.vec3 import Vec3, vec3
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.target import State, Target
from zb_perception.targets.tracking.track import AGAINST_THE_CUT

_DECIDED = ("skipped", "unverified", "removed", "still_there")


class Inventory:
    """An entry for each track, in the world frame, with either a `state` or a `refusal`.

    A frame costs only the entries that it shows, and those near it whose work is to be checked.
    """

    def __init__(self) -> None:
        self._entries: dict[str, Target] = {}
        self._open: dict[str, Vec3] = {}
        """The places of the entries that are done, but not seen to be removed."""
        self.decisions = 0
        """Counts the changes of a decision or a verdict."""

    def entries(self, tracked: Collection[str]) -> list[Target]:
        """Return the entries in the order of finding, and forget those that are not `tracked` any more."""
        self._entries = {name: entry for name, entry in self._entries.items() if name in tracked}
        self._open = {name: place for name, place in self._open.items() if name in tracked}
        return list(self._entries.values())

    def clear(self) -> None:
        """Forget all entries."""
        self._entries, self._open, self.decisions = {}, {}, self.decisions + 1

    def observe(self, targets: Iterable[Target], tracked: Collection[str]) -> None:
        """Take the targets that a frame shows."""
        if len(self._entries) > 2 * len(tracked):
            self.entries(tracked)
        for target in targets:
            old = self._entries.get(target.id)
            if old and old.state in _DECIDED:
                if old.state == "removed":
                    self._open[target.id] = vec3(old.position)
            elif target.refusal in ("done", "skipped"):
                # It is a stub, or a second track of something that has its own entry.
                self._entries.pop(target.id, None)
            elif not (old and old.state == "offered" and target.refusal not in (None, *AGAINST_THE_CUT)):
                if old and math.isnan(target.stalk_diameter):
                    target = target.replace(stalk_diameter=old.stalk_diameter)
                self._entries[target.id] = target.replace(instance=None, state=None if target.refusal else "offered")

    def decide(self, target: Target, state: State | None, *, moved: bool = False) -> None:
        """Give a target's entry a state, or with None leave it to the next frames. It takes the pose if it `moved`."""
        entry = target if moved else self._entries.get(target.id, target)
        self._entries[target.id] = entry.replace(instance=None, state=state, refusal=None if state else "stale")
        self._open.pop(target.id, None)
        if state in ("unverified", "still_there"):
            self._open[target.id] = vec3(entry.position)
        self.decisions += 1

    def check(self, sight: Sight, tracked: Collection[str], settings: TargetSettings) -> list[Target]:
        """Check the work that a frame shows. Return the entries whose verdict has changed."""
        camera_position, changed = vec3(sight.camera_position), []
        for name, place in list(self._open.items()):
            if math.dist(place, camera_position) < 2 * settings.max_range and name in tracked:
                entry = self._entries[name]
                if (verdict := check_work(sight, entry, settings)) and verdict != entry.state:
                    self.decide(entry, verdict)
                    changed.append(self._entries[name])
                elif entry.state == "removed":
                    del self._open[name]
        return changed
