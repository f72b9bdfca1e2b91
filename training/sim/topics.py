"""The simulator as messages: what it does on each, and which it sends. Types are standard, and ROS is not needed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from zb_perception.geometry.poses import pose_matrix
from zb_perception.messages import cdr
from zb_perception.messages import targets as geometry
from zb_perception.messages.images import image_message
from zb_training.sim.referee import Claimed, Referee
from zb_training.sim.tool import WRIST_FROM_CAMERA
from zb_training.sim.world import WORK_AREA_M, RefusedMoveError, World
from zb_training.synth.bag import OPTICAL, camera_info, tf_message

type Messages = dict[str, Any]
"""By topic, in the order in which to send them."""


def _matrix(pose: Any) -> np.ndarray:
    place, turn = pose.position, pose.orientation
    values = np.array([place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w])
    usable = np.isfinite(values).all() and abs(np.linalg.norm(values[3:]) - 1) < 0.01
    return pose_matrix(tuple(values)) if usable else np.full((4, 4), np.nan)


def _says(detection: Any) -> str:
    return str(detection.results[-1].hypothesis.class_id)


class Simulator:
    """A world with its referee. Each command that is carried out gives one frame."""

    def __init__(self, world: World) -> None:
        self.world, self.referee = world, Referee(world)
        self._moves: dict[str, Callable[[np.ndarray], None]] = {
            "move_camera": world.move_camera,
            "move_tool": world.move_tool,
            "feed_tool": lambda pose: world.move_tool(pose, planned=False),
        }

    @property
    def stamp_ns(self) -> int:
        return round(self.world.seconds * 1e9)

    def lasting(self) -> Messages:
        """Return the messages that are sent once: the camera's mount, and the job with its work area."""
        area = cdr.message("vision_msgs/msg/BoundingBox3D", size=geometry.xyz("Vector3", WORK_AREA_M.tolist()))
        job = "prune" if self.world.tool.has_jaws else "pick"
        header = cdr.header(self.stamp_ns, "world")
        return {
            "tf_static": tf_message(self.stamp_ns, "wrist", OPTICAL, WRIST_FROM_CAMERA),
            "zb_sim/job": cdr.message("vision_msgs/msg/Detection3D", header=header, bbox=area, id=job),
        }

    def obey(self, command: str, message: Any) -> None:
        """Carry out what came on `zb_sim/<command>`. Raise `RefusedMoveError` if the arm cannot."""
        if command == "close":
            self.referee.close()
        elif command == "wait":
            self.world.wait()
        else:
            try:
                if message.header.frame_id != "world":
                    raise RefusedMoveError("the goal is not in the frame world")
                self._moves[command](_matrix(message.pose))
            except RefusedMoveError:
                self.referee.hear_refused_move()
                raise

    def frame(self) -> Messages:
        """Take a frame. The colour image comes last, so that the node has all else when it starts on it."""
        frame, header = self.referee.frame(), cdr.header(self.stamp_ns, OPTICAL)
        wrist = frame.world_from_camera @ np.linalg.inv(WRIST_FROM_CAMERA)
        millimetres = (1000 * frame.depth_m).round().clip(0, 65535).astype(np.uint16)
        return {
            "clock": cdr.message("rosgraph_msgs/msg/Clock", clock=header.stamp),
            "tf": tf_message(self.stamp_ns, "world", "wrist", wrist),
            "camera/color/camera_info": camera_info(header, frame.camera),
            "camera/depth/image_raw": image_message(header, millimetres, "16UC1"),
            "camera/color/image_raw": image_message(header, frame.rgb, "rgb8"),
        }

    def arrived(self) -> Messages:
        """Return the reply to a command: the tool's pose, with the stamp of the frame."""
        pose, header = self.world.tool_pose, cdr.header(self.stamp_ns, "world")
        placed = geometry.pose(pose[:3, 3], pose[:3, :3])
        return {"zb_sim/arrived": cdr.message("geometry_msgs/msg/PoseStamped", header=header, pose=placed)}

    def hear_claim(self, message: Any) -> None:
        """Take the node's `~/claimed_target` for the latest frame."""
        claims = (Claimed(one.id, _says(one), _matrix(one.bbox.center), one.bbox.size.z) for one in message.detections)
        self.referee.hear_claim(next(claims, None))

    def hear_inventory(self, message: Any) -> None:
        """Take the node's `~/inventory`."""
        self.referee.hear_inventory({one.id: _says(one) for one in message.detections})
