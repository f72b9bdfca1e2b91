"""A planner that takes the next cut, acts on it, and tells the node. For picks, subscribe to pick_targets."""

import contextlib

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from std_msgs.msg import String
from vision_msgs.msg import Detection3D, Detection3DArray


class Planner(Node):
    def __init__(self) -> None:
        super().__init__("planner")
        self.handled: set[str] = set()
        self.done = self.create_publisher(String, "zb_perception/done", 10)
        self.skip = self.create_publisher(String, "zb_perception/skip", 10)
        # A queue of one: after a slow motion, only the newest targets count.
        self.create_subscription(Detection3DArray, "zb_perception/prune_targets", self.on_targets, 1)

    def on_targets(self, message: Detection3DArray) -> None:
        # A message that was already on its way can still hold the target just handled.
        target = next((target for target in message.detections if target.id not in self.handled), None)
        if target is not None and self.done.get_subscription_count():
            self.handled.add(target.id)
            (self.done if self.cut(target, message.header.frame_id) else self.skip).publish(String(data=target.id))

    def cut(self, target: Detection3D, frame: str) -> bool:
        """Move the tool along the pose's +Z here, and close the jaws. Return False if the arm cannot."""
        place = target.results[0].pose.pose.position
        print(f"cut {target.id} at {place.x:.3f} {place.y:.3f} {place.z:.3f} in {frame}", flush=True)
        return True


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Planner())
