"""The topics that planner.py uses: those of the node, and those of the arm in `zb sim`. Poses are 4x4, in `world`.

For a real robot, rewrite `Arm`.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import rclpy
from geometry_msgs.msg import Pose, PoseStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Empty, String
from vision_msgs.msg import Detection3D, Detection3DArray

from zb_perception.geometry.poses import pose_matrix, quaternion
from zb_perception.messages.cdr import stamp_ns

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ANSWER_SECONDS = 10
PERIODS_NS = {"next_views": 5 * 10**8, "inventory": 10**9}  # The other topics come with every frame.


def wait(node: Node, until: Callable[[], Any], seconds: float = float("inf")) -> None:
    end = time.monotonic() + seconds
    while not until() and time.monotonic() < end:
        rclpy.spin_once(node, timeout_sec=0.1)


def matrix(pose: Pose) -> np.ndarray:
    place, turn = pose.position, pose.orientation
    return pose_matrix((place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w))


class Target(NamedTuple):
    """One of the node's detections."""

    id: str
    class_name: str
    pose: np.ndarray | None
    size: np.ndarray
    score: float
    says: str
    """Its last result, such as `state:tracked` or `refused:moved`."""

    @classmethod
    def of(cls, detection: Detection3D) -> "Target":
        first, last, size = detection.results[0], detection.results[-1], detection.bbox.size
        pose = None if first.pose.covariance[0] < 0 else matrix(first.pose.pose)
        size = np.array([size.x, size.y, size.z])
        return cls(
            detection.id, first.hypothesis.class_id, pose, size, first.hypothesis.score, last.hypothesis.class_id
        )


class Arm:
    """Each command returns once it is carried out, with False if the arm could not."""

    def __init__(self, node: Node) -> None:
        self._node, self._replies, jobs = node, list[Any](), list[Detection3D]()
        kinds = dict.fromkeys(("move_camera", "move_tool", "feed_tool"), PoseStamped) | {"close": Empty, "wait": Empty}
        self._commands = {name: node.create_publisher(kind, f"zb_sim/{name}", 1) for name, kind in kinds.items()}
        node.create_subscription(PoseStamped, "zb_sim/arrived", self._replies.append, LATCHED)
        node.create_subscription(String, "zb_sim/refused", self._replies.append, LATCHED)
        node.create_subscription(Detection3D, "zb_sim/job", jobs.append, LATCHED)
        wait(node, lambda: jobs and self._replies and all(c.get_subscription_count() for c in self._commands.values()))
        self.job, size = jobs[0].id, jobs[0].bbox.size
        """`prune` or `pick`."""
        self.work_area = np.array([size.x, size.y, size.z])
        """The size of a box about the origin. X points away from the robot."""
        self.arrived = self._replies[0]
        """The tool's pose, with the stamp of the frame that was taken there."""

    @property
    def tool_pose(self) -> np.ndarray:
        return matrix(self.arrived.pose)

    def command(self, name: str, pose: np.ndarray | None = None) -> bool:
        message = Empty() if pose is None else PoseStamped()
        if pose is not None:
            message.header.frame_id, place, turn = "world", message.pose.position, message.pose.orientation
            place.x, place.y, place.z = pose[:3, 3].tolist()
            turn.x, turn.y, turn.z, turn.w = quaternion(pose[:3, :3])
        self._replies.clear()
        self._commands[name].publish(message)
        wait(self._node, lambda: self._replies)
        if moved := isinstance(self._replies[0], PoseStamped):
            self.arrived = self._replies[0]
        return moved


class Perception:
    """What the node says of the frame that was taken where the arm last arrived."""

    def __init__(self, node: Node, arm: Arm) -> None:
        self._node, self._arm = node, arm
        self._latest: dict[str, Detection3DArray] = {}
        names = ("claim", "done", "skip", "retry")
        self._words = {name: node.create_publisher(String, f"zb_perception/{name}", 10) for name in names}
        for topic in (f"{arm.job}_targets", "refused_targets", "claimed_target", "next_views", "inventory"):
            # A queue of one: after a slow motion, only the newest counts.
            node.create_subscription(
                Detection3DArray, f"zb_perception/{topic}", lambda new, key=topic: self._latest.update({key: new}), 1
            )
        wait(node, lambda: all(publisher.get_subscription_count() for publisher in self._words.values()))

    def tell(self, word: str, target_id: str) -> None:
        self._words[word].publish(String(data=target_id))

    def hear(self, topic: str) -> list[Target]:
        """Return the detections that are current at this frame. No answer is as none."""
        oldest_ns = stamp_ns(self._arm.arrived.header) - PERIODS_NS.get(topic, 1)

        def answered() -> bool:
            return topic in self._latest and stamp_ns(self._latest[topic].header) > oldest_ns

        wait(self._node, answered, ANSWER_SECONDS)
        return list(map(Target.of, self._latest[topic].detections)) if answered() else []
