"""A bag of a wrist camera that passes a tree."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from zb_perception.bags import writer
from zb_perception.camera import Camera
from zb_perception.messages import cdr
from zb_training.synth import truth
from zb_training.synth.data_set import provenance
from zb_training.synth.orchard import Choices, Orchard, View
from zb_training.synth.parts import FIRST_OBJECT
from zb_training.synth.stereo import stereo_depth

_START_NS, _FRAME_NS, _TF_NS = 10**18, 10**9 // 15, 20_300_000
OPTICAL = "camera_color_optical_frame"
_WRIST_FROM_CAMERA = np.array([[0, 0, 1, 0.04], [-1, 0, 0, 0.02], [0, -1, 0, 0.06], [0, 0, 0, 1]])
_MAX_TRAVEL_M, _MAX_SPEED_M_S, _JPEG_QUALITY = 0.3, 0.1, 85
# compressed_depth_image_transport puts three 32-bit values before the PNG. 16UC1 uses none of them.
_DEPTH_PREFIX = np.zeros(12, np.uint8)


def tf_message(stamp_ns: int, parent: str, child: str, parent_from_child: np.ndarray) -> Any:
    """Build a TFMessage of one link."""
    tf = cdr.message("geometry_msgs/msg/TransformStamped", header=cdr.header(stamp_ns, parent), child_frame_id=child)
    shift, turn = tf.transform.translation, tf.transform.rotation
    shift.x, shift.y, shift.z = parent_from_child[:3, 3]
    turn.x, turn.y, turn.z, turn.w = Rotation.from_matrix(parent_from_child[:3, :3]).as_quat()
    return cdr.message("tf2_msgs/msg/TFMessage", transforms=[tf])


def camera_info(header: Any, camera: Camera) -> Any:
    """Build the CameraInfo of a camera with no distortion."""
    projection = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
    lens = {"distortion_model": "plumb_bob", "d": np.zeros(5), "k": projection[:, :3].ravel(), "p": projection.ravel()}
    size = {"height": camera.height, "width": camera.width}
    return cdr.message("sensor_msgs/msg/CameraInfo", header=header, r=np.eye(3).ravel(), **size, **lens)


def _frame(stamp_ns: int, view: View, rng: np.random.Generator | None) -> dict[str, Any]:
    header = cdr.header(stamp_ns, OPTICAL)

    def compressed(form: str, data: np.ndarray) -> Any:
        return cdr.message("sensor_msgs/msg/CompressedImage", header=header, format=form, data=data)

    jpeg = cv2.imencode(".jpg", view.rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].ravel()
    topics = {"/camera/color/camera_info": camera_info(header, view.camera)}
    if rng is not None:
        depth = stereo_depth(view, rng)
        millimetres = (1000 * depth).round().clip(0, 65535).astype(np.uint16)
        png = cv2.imencode(".png", millimetres, [cv2.IMWRITE_PNG_COMPRESSION, 7])[1].ravel()
        topics["/camera/depth/image_raw/compressedDepth"] = compressed(
            "16UC1; compressedDepth png", np.r_[_DEPTH_PREFIX, png]
        )
    return topics | {"/camera/color/image_raw/compressed": compressed("rgb8; jpeg compressed bgr8", jpeg)}


def write_bag(out: Path, frames: int, seed: int, choices: Choices, *, depth: bool = True) -> dict[str, Any]:
    """Write a bag with colour, depth and camera info at 15 Hz and TF, and truth.json in the frame `world`."""
    with writer.recording(out) as bag:
        orchard, rng, seen = Orchard(seed, 0, choices), np.random.default_rng([seed, 0, 100]), set()
        span_ns, tf_ns = max(frames - 1, 1) * _FRAME_NS, _START_NS - _TF_NS
        bag.write("/tf_static", tf_ns, tf_message(tf_ns, "wrist", OPTICAL, _WRIST_FROM_CAMERA))
        travel_m = min(_MAX_TRAVEL_M, _MAX_SPEED_M_S * span_ns / 1e9)
        views = orchard.wrist_pass(0, np.linspace(0, 1, frames), travel_m)
        for number, view in enumerate(tqdm(views, total=frames, unit="frame", disable=None)):
            stamp_ns = _START_NS + number * _FRAME_NS
            while tf_ns < stamp_ns + _TF_NS:
                pose = orchard.sites[0].passing((tf_ns - _START_NS) / span_ns, travel_m)
                bag.write("/tf", tf_ns, tf_message(tf_ns, "world", "wrist", pose @ np.linalg.inv(_WRIST_FROM_CAMERA)))
                tf_ns += _TF_NS
            # A frame reaches a recorder later than the joint states of its moment.
            for topic, content in _frame(stamp_ns, view, rng if depth else None).items():
                bag.write(topic, stamp_ns + _TF_NS, content)
            seen |= set(np.unique(view.rendering.owners).tolist())
        names = [branch.class_name for branch in orchard.branches] + ["cluster"] * len(orchard.clusters)
        objects = [
            {"class": name} | truth.describe(orchard, owner, np.eye(4))
            for owner, name in enumerate(names, FIRST_OBJECT)
            if owner in seen
        ]
        (bag.folder / "truth.json").write_text(json.dumps({"info": provenance(seed, choices), "objects": objects}))
    return {"bag": str(out), "frames": frames, "season": orchard.season, "objects": len(objects)}
