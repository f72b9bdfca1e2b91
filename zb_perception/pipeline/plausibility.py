"""Whether a camera's intrinsics, depth and TF can be true. The node, `zb replay` and `zb doctor` all ask here.

Each check raises `GeometryError` with the likely cause.
"""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.pipeline.tf_buffer import GeometryError, TfBuffer

# No depth camera measures nearer than the first. Nothing but a covered lens leaves all the view nearer than the second.
_NEAREST_READING_M, _NEAREST_SCENE_M, _MAX_NEAR_SHARE = 0.05, 0.15, 0.95
# A scene that is nearer than this is plausible, however short max_range is. Fewer such readings are speckle.
_PLAUSIBLE_RANGE_M, _MIN_NEAR_SHARE = 2.2, 1e-4
# Of the image's side. A lens is centred within a few percent, and 640x480 taken for 848x480 is 12.3% off.
_MAX_OFF_CENTRE_SHARE = 0.12
# Focal lengths over the image's width, for views of 160 to 3 degrees. One in millimetres or in widths is far below.
_FOCAL_RATIOS, _MAX_PIXEL_ASPECT = (0.09, 20), 2
_MAX_MISREGISTERED_SHARE = 0.01
# Longer than any mast or boom, and shorter than any camera mount that is given in millimetres.
_MAX_MOUNT_M = 5
_BODY_FROM_OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_SAME_TURN_COSINE, _SAME_CAMERA_M = math.cos(math.radians(15)), 0.15
_NOT_Z_UP = ("optical", "_ned", "_frd")


def check_depth_units(depth_m: np.ndarray, min_range: float, max_range: float) -> None:
    """Check that depth has readings, and that they are neither all too near to measure nor all far out of range."""
    # Registered depth may be a lattice, which a sample can miss.
    for sample in (depth_m[::5, ::5], depth_m):
        if len(readings := sample[(sample > 0) & (sample < np.inf)]):
            break
    else:
        raise GeometryError("depth has no reading")
    too_near = (readings < _NEAREST_READING_M).mean() > 0.5
    too_near |= (readings < min(min_range, _NEAREST_SCENE_M)).mean() > _MAX_NEAR_SHARE
    too_far = (readings < max(2 * max_range, _PLAUSIBLE_RANGE_M)).mean() < _MIN_NEAR_SHARE
    if too_near or too_far:
        raise GeometryError(
            f"depth reads {readings.min():.3g} to {readings.max():.3g} m. Unless the scene is that "
            f"{'far' if too_far else 'near'}, its units are likely wrong: 16UC1 must be millimetres, and 32FC1 metres"
        )


def _pinholes(info: Any) -> list[np.ndarray]:
    """Return fx, fy, cx, cy of a sensor_msgs/CameraInfo's K and, if it is set, of its P."""
    both = np.asarray(info.k, float)[[0, 4, 2, 5]], np.asarray(info.p, float)[[0, 5, 2, 6]]
    return [pinhole for pinhole in both if (pinhole[:2] > 0).all()]


def check_intrinsics(info: Any) -> None:
    """Check that the K of a calibrated sensor_msgs/CameraInfo is in pixels, and for the size that it states."""
    (fx, fy, cx, cy), size = np.asarray(info.k, float)[[0, 4, 2, 5]], f"{info.width}x{info.height}"
    low, high = (ratio * info.width for ratio in _FOCAL_RATIOS)
    if not (low < fx < high and fx / _MAX_PIXEL_ASPECT < fy < fx * _MAX_PIXEL_ASPECT):
        raise GeometryError(f"the calibration's focal lengths, {fx:.4g} and {fy:.4g}, are not pixels of a {size} image")
    if not max(abs(cx / info.width - 0.5), abs(cy / info.height - 0.5)) <= _MAX_OFF_CENTRE_SHARE:
        raise GeometryError(
            f"the calibration's principal point, ({cx:.0f}, {cy:.0f}), is far from the middle of {size}. "
            "It is likely for another resolution; a crop belongs in its roi"
        )


def check_registration(colour_info: Any, depth_info: Any) -> None:
    """Check that the depth image's own calibration spans the view that the colour image's does."""

    def edges(info: Any) -> list[np.ndarray]:
        """Return the slopes of the rays through the left, top, right and bottom edges."""
        corners = np.array([(0, 0), (info.width, info.height)]) - 0.5
        return [((corners - pinhole[2:]) / pinhole[:2]).ravel() for pinhole in _pinholes(info)]

    pairs = [(colour, depth) for colour in edges(colour_info) for depth in edges(depth_info)]
    if pairs and all(abs(one - other).max() > _MAX_MISREGISTERED_SHARE * (one[2] - one[0]) for one, other in pairs):
        colour, depth = (math.degrees(math.atan(view[2]) - math.atan(view[0])) for view in pairs[0])
        raise GeometryError(
            f"depth has a calibration of its own, with a view of {depth:.0f} degrees beside the colour image's "
            f"{colour:.0f}, so it is not registered to colour"
        )


def check_world_frame(world_frame: str, camera_frame: str) -> None:
    """Check that `world_frame` is not one whose Z, by its name (REP 103), is not up."""
    name = world_frame.lstrip("/").lower().removesuffix("_frame")
    if name and (world_frame.lstrip("/") == camera_frame or name.endswith(_NOT_Z_UP)):
        raise GeometryError(f"world_frame is {world_frame}, whose Z is not up; name another, or set camera_up instead")


def check_mount(tree: TfBuffer, frame: str) -> None:
    """Check that the static links between the camera and the nearest link that moves are in metres."""
    chain = tree.ancestry(frame)[:-1]
    for child in chain[: next((n for n, name in enumerate(chain) if not tree.links[name].static), 0)]:
        if (metres := math.hypot(*tree.links[child].poses[-1][:3])) > _MAX_MOUNT_M:
            raise GeometryError(
                f"TF puts {child} {metres:.0f} m from {tree.links[child].parent}, so it is likely in millimetres"
            )


def _is_optical_of(tree: TfBuffer, body: str, optical: str, when_ns: int) -> bool:
    """Return whether `optical` lies at `body`, and is turned from it as REP 103 turns an optical frame."""
    with suppress(ZbError):
        pose = tree.look_up(body, optical, when_ns)
        cosine = (np.trace(_BODY_FROM_OPTICAL.T @ pose[:3, :3]) - 1) / 2
        return bool(cosine > _SAME_TURN_COSINE and np.linalg.norm(pose[:3, 3]) < _SAME_CAMERA_M)
    return False


def check_optical_frame(tree: TfBuffer, frame: str, when_ns: int, up: np.ndarray | None) -> None:
    """Check that the image's frame is an optical one (z ahead, y down) and no body frame (x ahead, z up).

    TF tells, if it links the frame with its twin. Otherwise `up`, in that frame, does: a body frame's y is level.
    """
    advice = "stamp the images with an optical frame (z ahead, y down), and link that in TF as REP 103 does"
    if not (named_so := "optical" in frame.lower()):
        names = dict.fromkeys(name for child, link in tree.links.items() for name in (child, link.parent))
        for name in names:
            if "optical" in name.lower() and _is_optical_of(tree, frame, name, when_ns):
                raise GeometryError(f"the image's frame {frame!r} is the body frame of {name!r}; {advice}")
    # A name that says optical is doubted only where the camera would have to look steeply up, and lie on its side.
    max_y, min_z = (0.25, 0.7) if named_so else (0.5, -0.5)
    doubtful = up is not None and abs(up[1]) < max_y and up[2] > min_z
    if doubtful and not any(_is_optical_of(tree, parent, frame, when_ns) for parent in tree.ancestry(frame)[1:5]):
        raise GeometryError(f"the image's frame {frame!r} has y level in TF, so it is likely a body frame; {advice}")
