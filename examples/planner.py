"""A whole loop: scan, claim, approach, cut or pick, check, look again.

zb sim -- python examples/planner.py [--next-views 0]
"""

import argparse
import contextlib
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.utilities import remove_ros_args
from robot import Arm, Perception, Target

from zb_perception.geometry.vectors import across, degrees_between, length, unit

APPROACH_M = 0.12  # The node's approach_length: only so much of the way has been seen to be free.
SURVEY_RANGE_M, WORK_RANGE_M, SAME_PLACE_M = 0.6, 0.46, 0.04
# The simulator takes one frame a move, so these set how often the node gets a say.
STEP_M, STEP_DEGREES, FEED_STEPS = 0.05, 12, 3
WAIT_FRAMES, RISE_M = 4, 0.025
AHEAD, UP = np.array([1.0, 0, 0]), np.array([0, 0, 1.0])
TRIES = 5  # Claims of one target.


def pose_from(position: np.ndarray, z: np.ndarray, about_x: np.ndarray) -> np.ndarray:
    x = unit(across(about_x, unit(z)))
    return np.vstack([np.column_stack([x, np.cross(unit(z), x), unit(z), position]), (0, 0, 0, 1)])


def shifted(pose: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return pose_from(pose[:3, 3] + shift, pose[:3, 2], pose[:3, 0])


def looking(eye: np.ndarray, focus: np.ndarray, roll: float = 0) -> np.ndarray:
    return pose_from(eye, focus - eye, np.cross(focus - eye, UP) + roll * length(focus - eye) * UP)


def survey(area: np.ndarray) -> Iterator[np.ndarray]:
    """Yield camera poses up and down the work area. They turn and roll, which shows a wrong hand-eye calibration."""
    for number, side in enumerate((1, 0, -1)):
        for height in np.linspace(-1, 1, 5)[:: (-1) ** number]:
            focus = area * (0, side / 3, height * 0.45)
            yield looking(focus * (0, 1.4, 0.8) - SURVEY_RANGE_M * AHEAD, focus, 0.2 * side)


def facing(target: Target) -> np.ndarray:
    """Return a camera pose that is nearly level, and sees a target from the side."""
    focus, side_on = target.pose[:3, 3] + 0.035 * UP, across(AHEAD, target.pose[:3, 0]) * (1, 1, 0.3) + 0.3 * AHEAD
    return looking(focus - WORK_RANGE_M * unit(side_on), focus)


class Planner:
    def __init__(self, arm: Arm, perception: Perception) -> None:
        self.arm, self.perception = arm, perception
        self.tries = Counter[str]()
        self.closed: set[str] = set()
        self.withheld: dict[str, Target] = {}
        self.views: dict[str, Target] = {}
        """The latest view that the node has proposed for each withheld id."""

    def say(self, text: str) -> None:
        stamp = self.arm.arrived.header.stamp
        print(f"{stamp.sec + stamp.nanosec / 1e9:7.1f} s  {text}", flush=True)

    def run(self, next_views: int) -> None:
        self.scan()
        self.say("scanned")
        tried: list[np.ndarray] = []
        while self.views and len(tried) < next_views:
            view = self.views.pop(max(self.views, key=lambda target_id: self.views[target_id].score))
            # What cannot be placed may come under several ids, with much the same view.
            if not any(np.allclose(view.pose, pose, atol=SAME_PLACE_M) for pose in tried):
                tried.append(view.pose)
                self.say(f"look again for {view.id}, {view.says}")
                self.visit(view.pose)

    def scan(self) -> None:
        """Survey the work area, and then go up to each thing that has been found there."""
        for pose in survey(self.arm.work_area):
            if self.arm.command("move_camera", pose):
                self.work(pose)
        visited: list[np.ndarray] = []
        for target in sorted(self.withheld.values(), key=lambda target: -target.score):
            new = all(length(target.pose[:3, 3] - place) > SAME_PLACE_M for place in visited)
            if new and self.wanted(target):
                visited.append(target.pose[:3, 3])
                self.visit(facing(target))

    def visit(self, pose: np.ndarray) -> None:
        if self.dwell(pose):
            self.work(pose)

    def dwell(self, pose: np.ndarray) -> bool:
        """Rise to a camera pose, which shows the level wires that stereo misses, and wait there for an offer."""
        self.arm.command("move_camera", shifted(pose, -RISE_M * UP))
        if arrived := self.arm.command("move_camera", pose):
            self.wait_for_offer()
        return arrived

    def wait_for_offer(self) -> None:
        for _ in range(WAIT_FRAMES):
            if not self.offer():
                self.arm.command("wait")

    def offer(self) -> Target | None:
        return next(filter(self.wanted, self.perception.hear(f"{self.arm.job}_targets")), None)

    def work(self, view: np.ndarray) -> None:
        """Take all that is offered from this camera pose, and note where to look for the rest."""
        while target := self.offer():
            self.tries[target.id] += 1
            self.views.pop(target.id, None)
            closed = self.take(target)
            self.dwell(view)
            self.check(target.id, closed)
        refused = {target.id: target for target in self.perception.hear("refused_targets")}
        self.withheld |= {target.id: target for target in refused.values() if self.wanted(target)}
        for proposal in self.perception.hear("next_views"):
            target = refused.get(proposal.id)
            if target and target.pose is None:  # It is about where its view looks.
                target = target._replace(pose=shifted(proposal.pose, WORK_RANGE_M * proposal.pose[:3, 2]))
            if target and self.wanted(target):
                self.views[target.id] = proposal

    def wanted(self, target: Target) -> bool:
        inside = target.pose is not None and (abs(target.pose[:3, 3]) < self.arm.work_area / 2 + 0.01).all()
        ours = (target.class_name == "cluster") == (self.arm.job == "pick")
        return bool(inside and ours and self.tries[target.id] < TRIES and target.id not in self.closed)

    def goal(self, target_id: str) -> np.ndarray | None:
        """Return where the tool is to close, by this frame's word on the claim. None means abort."""
        for claimed in self.perception.hear("claimed_target"):
            if claimed.id == target_id and claimed.says.startswith("state:"):
                # A picker stops at the berries.
                return shifted(claimed.pose, -claimed.pose[:3, 2] * claimed.size[2] / 2 * (self.arm.job == "pick"))
            self.say(f"abort {claimed.id}, {claimed.says}")
        return None

    def take(self, target: Target) -> bool:
        """Claim a target, go in, close the tool and come out. Return whether the tool has closed."""
        self.say(f"claim {target.id}")
        self.perception.tell("claim", target.id)
        start = self.arm.tool_pose if self.line_up(target) else None
        if closed := start is not None and self.feed(target.id):
            self.arm.command("close")
            self.perception.tell("done", target.id)
            self.closed.add(target.id)
            self.say(f"{'cut' if self.arm.job == 'prune' else 'picked'} {target.id}")
        else:
            self.stand_still()
        if start is not None:
            self.arm.command("feed_tool", start)
        return closed

    def stand_still(self) -> None:
        """Give up the claim, and wait. What aborted it may be a hand, which any move could strike, even one back.

        A real robot waits here until its own safety system says that nobody is near.
        """
        self.perception.tell("claim", "")
        for _ in range(WAIT_FRAMES):
            self.arm.command("wait")

    def line_up(self, target: Target) -> bool:
        """Bring the tool to the start of its way, in steps that keep the target in view."""
        tool, goal = self.arm.tool_pose, target.pose
        far_m = length(goal[:3, 3] - APPROACH_M * goal[:3, 2] - tool[:3, 3])
        steps = math.ceil(max(far_m / STEP_M, degrees_between(tool[:3, 2], goal[:3, 2]) / STEP_DEGREES, 2))
        for left in range(steps, 0, -1):
            tool, start = self.arm.tool_pose, shifted(goal, -APPROACH_M * goal[:3, 2])
            between = tool + (start - tool) / left
            if not self.arm.command("move_tool", pose_from(between[:3, 3], between[:3, 2], goal[:3, 0])):
                self.say(f"the arm cannot get to {target.id}")
                return False
            if (goal := self.goal(target.id)) is None:
                return False
        return True

    def feed(self, target_id: str) -> bool:
        """Go straight in, for as long as the claim holds."""
        for back_m in np.linspace(APPROACH_M, 0, FEED_STEPS + 1)[1:]:
            goal = self.goal(target_id)
            if goal is None or not self.arm.command("feed_tool", shifted(goal, -back_m * goal[:3, 2])):
                return False
        return self.goal(target_id) is not None

    def check(self, target_id: str, closed: bool) -> None:
        """Ask whether the work is done, and have the target offered again if it is not."""
        if closed:
            state = {target.id: target.says for target in self.perception.hear("inventory")}.get(target_id)
            self.say(f"check {target_id}, {state}")
            if state == "state:still_there" and self.tries[target_id] < TRIES:
                self.closed.remove(target_id)
                self.perception.tell("retry", target_id)
                self.wait_for_offer()
        elif self.tries[target_id] == TRIES:
            self.perception.tell("skip", target_id)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--next-views", type=int, default=16, help="how many to try after the scan; 0 for none")
    options = parser.parse_args(remove_ros_args()[1:])
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        node = rclpy.create_node("planner")
        arm = Arm(node)
        Planner(arm, Perception(node, arm)).run(options.next_views)
