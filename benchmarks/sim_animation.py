"""The README's animation, from a bag of `zb sim --record`.

python benchmarks/sim_animation.py BAG docs/sim.webp
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer
from PIL import Image

from zb_perception.bags.reader import Bag
from zb_perception.geometry.poses import pose_matrix
from zb_perception.geometry.vectors import transformed
from zb_perception.io.atomic import refuse_to_overwrite
from zb_perception.messages import cdr
from zb_perception.messages.camera_info import camera_from_info
from zb_perception.messages.images import raw_to_rgb
from zb_training.sim.tool import WRIST_FROM_CAMERA

STEPS = ("scan", "claim", "approach", "cut", "check")
WHITE, GREY, GREEN, AMBER, RED = (255, 255, 255), (130, 130, 130), (90, 255, 110), (255, 200, 60), (255, 90, 80)
DARK, FONT = (25, 25, 25), (cv2.FONT_HERSHEY_SIMPLEX, 0.62)
VERDICTS = ("state:removed", "state:still_there")


def frames_of(bag: Path) -> list[dict[str, Any]]:
    """Return each frame's messages, by the last word of their topic. The planner's come with the frame before."""
    frames = defaultdict[int, dict[str, Any]](dict)
    for entry in Bag(bag):
        message = cdr.deserialise(entry.serialised, entry.type_name)
        stamp_ns = cdr.stamp_ns(message.header) if hasattr(message, "header") else entry.recorded_ns
        frames[stamp_ns]["rgb" if entry.topic.endswith("color/image_raw") else Path(entry.topic).name] = message
    return [frame for _, frame in sorted(frames.items()) if "claimed_target" in frame]


def write(picture: np.ndarray, text: str, x: int, y: int, colour: tuple[int, ...]) -> None:
    (width, height), below = cv2.getTextSize(text, *FONT, 2)
    cv2.rectangle(picture, (x - 3, y - height - 2), (x + width + 3, y + below), DARK, cv2.FILLED)
    cv2.putText(picture, text, (x, y), *FONT, colour, 2, cv2.LINE_AA)


def says(detection: Any) -> str:
    return detection.results[-1].hypothesis.class_id


def draw(frame: dict[str, Any], marks: list[tuple[Any, tuple[int, ...]]], step: str) -> Image.Image:
    picture, link = raw_to_rgb(frame["rgb"]).copy(), frame["tf"].transforms[0].transform
    shift, turn, camera = link.translation, link.rotation, camera_from_info(frame["camera_info"], rectified=True)
    pose = pose_matrix((shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)) @ WRIST_FROM_CAMERA
    for detection, colour in marks:
        place = detection.bbox.center.position
        pixel = camera.project(transformed(np.linalg.inv(pose), np.array([place.x, place.y, place.z])))
        if detection.results[0].pose.covariance[0] >= 0 and camera.sees(pixel):
            x, y = pixel.round().astype(int).tolist()
            cv2.circle(picture, (x, y), 15, colour, 2, cv2.LINE_AA)
            write(picture, says(detection).rpartition(":")[2], x + 22, y - 8, colour)
    bar = np.full((34, camera.width, 3), DARK, np.uint8)
    for number, name in enumerate(STEPS):
        write(bar, name, 10 + 14 * len("  ".join((*STEPS[:number], ""))) * 4 // 5, 23, WHITE if name == step else GREY)
    write(bar, "simulated", camera.width - 115, 23, AMBER)
    return Image.fromarray(np.vstack([bar, picture]))


def main(bag: Path, out: Path, first: int = 0, last: int = 1000, width: int = 480, quality: int = 45) -> None:
    """Draw the frames from FIRST to LAST. Those of a camera that stands still and has no news are left out."""
    refuse_to_overwrite(out)
    pictures, durations, shown, closed_id, inventory = [], [], None, None, []
    for frame in frames_of(bag)[first : last + 1]:
        claimed, offered = frame["claimed_target"].detections, frame["prune_targets"].detections
        inventory = frame["inventory"].detections if "inventory" in frame else inventory
        checked = [one for one in inventory if one.id == closed_id and says(one) in VERDICTS]
        if "done" in frame:
            step, marks, closed_id = "cut", [], frame["done"].data
        elif claimed:
            step, marks, closed_id = "approach", [(claimed[0], RED if "refused" in says(claimed[0]) else GREEN)], None
        elif "claim" in frame and frame["claim"].data:
            step, marks = "claim", [(one, GREEN) for one in offered]
        elif closed_id:
            step, marks = "check", [(one, GREEN) for one in checked]
        else:
            withheld = [one for one in frame["refused_targets"].detections if says(one) != "refused:stale"]
            step, marks = "scan", [(one, AMBER) for one in withheld]
        if shown != (shown := (repr(frame["tf"].transforms[0].transform), step, len(checked))):
            pictures.append(picture := draw(frame, marks, step))
            picture.thumbnail((width, width), Image.Resampling.LANCZOS)
            durations.append(1200 if step in ("claim", "cut") or (step == "check" and checked) else 400)
    pictures[0].save(out, save_all=True, append_images=pictures[1:], duration=durations, loop=0, quality=quality)


if __name__ == "__main__":
    typer.run(main)
