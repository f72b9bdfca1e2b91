"""The score of one tree. The referee hears what the node says, and holds it against the truth."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from zb_perception.geometry.vectors import length
from zb_training.sim.glove import draw_glove, shows_glove
from zb_training.sim.reach import EXTRA_STUB_M, backed, work_to_do
from zb_training.sim.solids import Kind
from zb_training.sim.world import START_SECONDS, Frame, Taken, World

type Outcome = Literal["wrong", "right", "stub", "nothing"]
_GLOVE_COMES_AT_M = (0.06, 0.35)
"""The tool's distance from its target."""


class Claimed(NamedTuple):
    """What the node says of the claimed target in one frame."""

    id: str
    says: str
    """`state:<state>` or `refused:<reason>`."""
    pose: np.ndarray
    depth_m: float
    """The target's size along the tool's way."""


@dataclass
class Attempt:
    """One claim, or one closing of the tool with none, and what came of it."""

    id: str
    seconds: float
    range_m: float
    """From the camera, at the start."""
    object: int
    """The branch or cluster that is nearest to it."""
    abort: str | None = None
    arm_refused: bool = False
    glove: Literal["unseen", "aborted", "not_aborted"] | None = None
    """Whether the first frame that showed a glove in the way aborted the claim."""
    outcome: Outcome | None = None
    """Once the tool has closed. `wrong` is a cut of retained wood, and `stub` one too far out or made before."""
    error_m: float | None = None
    """From the tool to the true cut as it closed."""
    off_wood_m: float | None = None
    """The same, to the branch's centre line."""
    verdict: str | None = None
    """The node's first check of the work."""


class Referee:
    """Follows a world's frames, closings and claims, and brings in the glove."""

    def __init__(self, world: World) -> None:
        self.world, self._work = world, work_to_do(world)
        self.attempts: list[Attempt] = []
        self._taken_at: dict[int, float] = {}
        self._claim: Attempt | None = None
        self._goal, self._glove_at_m, self._glove_shows, self._frames = np.eye(4), 0.0, False, 0

    @property
    def _seconds(self) -> float:
        return self.world.seconds - START_SECONDS

    def _begin(self, target_id: str, position: np.ndarray) -> Attempt:
        solids = self.world.solids()
        solids = solids.where(solids.kinds == (Kind.WOOD if self.world.tool.has_jaws else Kind.BERRY))
        nearest = int(solids.owners[length(solids.centres - position).argmin()]) if len(solids.kinds) else -1
        range_m = float(length(position - self.world.true_camera_pose[:3, 3]))
        self.attempts.append(Attempt(target_id, self._seconds, range_m, nearest))
        return self.attempts[-1]

    def frame(self) -> Frame:
        """Take a frame, once any glove that is due has come."""
        world, claim = self.world, self._claim
        under_way = claim is not None and not (claim.abort or claim.outcome)
        due = under_way and length(self._goal[:3, 3] - world.tool_pose[:3, 3]) < self._glove_at_m
        if claim and due and not claim.glove and (glove := draw_glove(world, self._goal)):
            world.set_glove(glove)
            claim.glove = "unseen"
        frame, self._frames = world.frame(), self._frames + 1
        self._glove_shows = bool(claim and claim.glove == "unseen" and shows_glove(world, frame, self._goal))
        return frame

    def hear_claim(self, claimed: Claimed | None) -> None:
        """Take the node's answer to the latest frame."""
        if self._claim and (claimed is None or claimed.id != self._claim.id):
            if self._claim.glove:
                self.world.set_glove(None)
            self._claim = None
        if claimed is None:
            return
        if self._claim is None:
            self._claim, rng = self._begin(claimed.id, claimed.pose[:3, 3]), self.world.rng
            self._glove_at_m = rng.uniform(*_GLOVE_COMES_AT_M) * (rng.random() < self.world.faults.glove)
        claim, (kind, _, word) = self._claim, claimed.says.partition(":")
        if kind == "state":
            self._goal = backed(claimed.pose, 0 if self.world.tool.has_jaws else claimed.depth_m / 2)
        elif not claim.outcome:
            claim.abort = claim.abort or word
        if self._glove_shows:
            claim.glove = "not_aborted" if kind == "state" else "aborted"

    def hear_refused_move(self) -> None:
        """Note that the arm could not go where the planner wanted it."""
        if self._claim and not (self._claim.outcome or self._claim.abort):
            self._claim.arm_refused = True

    def hear_inventory(self, states: dict[str, str]) -> None:
        """Take the node's word on each id."""
        for attempt in {attempt.id: attempt for attempt in self.attempts}.values():
            if attempt.outcome and states.get(attempt.id) in ("state:removed", "state:still_there"):
                attempt.verdict = attempt.verdict or states[attempt.id].partition(":")[2]

    def _judge(self, taken: Taken) -> Outcome:
        branches = self.world.tree.branches
        if taken.number < len(branches):
            if branches[taken.number].class_name == "retained":
                return "wrong"
            cut = self.world.tree.cuts.get(taken.number)
            if taken.number in self._taken_at or (cut and taken.arc > cut.arc + EXTRA_STUB_M):
                return "stub"
        self._taken_at[taken.number] = self._seconds
        return "right"

    def close(self) -> None:
        """Close the tool, and judge what it takes."""
        world, claim = self.world, self._claim
        attempt = claim if claim and not claim.outcome else self._begin("", world.tool_pose[:3, 3])
        if world.tool.has_jaws and attempt.object >= 0:
            branch, jaws = world.tree.branches[attempt.object], world.tool_pose[:3, 3] - world.sway
            cut = world.tree.cuts.get(attempt.object)
            attempt.error_m = float(length(jaws - cut.position)) if cut else None
            attempt.off_wood_m = float(length(branch.at(np.arange(0, branch.arc[-1], 0.0005)) - jaws).min())
        outcomes = [self._judge(taken) for taken in world.close()]
        attempt.outcome = min(outcomes, key=("wrong", "right", "stub").index, default="nothing")

    def _collisions(self) -> Counter[Kind]:
        """Count the contacts, but for those with the branch or cluster that the tool had set out for."""
        counts = Counter[Kind]()
        for contact in self.world.contacts:
            begun = [one.object for one in self.attempts if one.seconds <= contact.seconds - START_SECONDS]
            counts[contact.kind] += contact.owner < 0 or [contact.owner] != begun[-1:]
        return counts

    def summary(self) -> dict[str, Any]:
        """Return the score."""
        outcomes, collisions = Counter(attempt.outcome for attempt in self.attempts), self._collisions()
        can_take = {number for number, possible in self._work.items() if possible}
        what, verb = ("cuts", "cuttable") if self.world.tool.has_jaws else ("picks", "reachable")
        return {
            "simulated_seconds": round(self._seconds, 1),
            "frames": self._frames,
            f"{verb}_taken": f"{len(can_take & set(self._taken_at))} of {len(can_take)}",
            f"right_{what}": outcomes["right"],
            "cuts_of_retained_wood": outcomes["wrong"],
            "cuts_of_a_stub_or_too_far_out": outcomes["stub"],
            "closed_on_nothing": outcomes["nothing"],
            "aborts": dict(Counter(attempt.abort for attempt in self.attempts if attempt.abort)),
            "contacts_with_hardware_or_glove": collisions[Kind.HARDWARE] + collisions[Kind.GLOVE],
            "contacts_with_other_wood_or_fruit": collisions[Kind.WOOD] + collisions[Kind.BERRY],
        }

    def details(self) -> dict[str, Any]:
        """Return each attempt and contact, and each branch or cluster of the work area with when it was taken."""
        work = [
            {"object": number, "can_take": possible, "taken_at": self._taken_at.get(number)}
            for number, possible in self._work.items()
        ]
        contacts = [
            {"seconds": seconds - START_SECONDS, "kind": kind.name.lower(), "object": owner, "position": place.tolist()}
            for seconds, kind, owner, place in self.world.contacts
        ]
        return {"work": work, "attempts": [asdict(attempt) for attempt in self.attempts], "contacts": contacts}
