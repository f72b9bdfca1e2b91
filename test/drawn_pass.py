"""A camera that passes one drawn shoot, as a bag's messages. Its masks are exact, so no model is needed."""

import copy
from contextlib import closing
from functools import cache

import numpy as np
from passes import raw
from solids import CUT, LIMB, SHOOT, render

from zb_perception import Camera, Pipeline
from zb_perception.apps.doctor.camera import CameraCheck
from zb_perception.apps.replay.run import Run
from zb_perception.bags.camera_topics import find_camera
from zb_perception.bags.reader import Bag
from zb_perception.bags.storage import Entry
from zb_perception.bags.timeline import Timeline
from zb_perception.common.timings import Timings
from zb_perception.messages import cdr
from zb_perception.pipeline.settings import Settings

IMAGE, INFO, DEPTH = "/camera/color/image_raw", "/camera/color/camera_info", "/camera/aligned/image_raw"
CAMERA = Camera(fx=450, fy=450, cx=159.5, cy=119.5, width=320, height=240)
FRAMES, START_NS, FRAME_NS, STEP_M = 5, 10**15, 10**8, 0.004
TO_OPTICAL = (0, 0, 0, -0.5, 0.5, -0.5, 0.5)
TRUE_CUT = np.array([CUT[2], -CUT[0], -CUT[1]])
"""In `world`."""
SETTINGS = {"world_frame": "world", "target_frame": "world"}


def transform(when_ns, parent, child, pose):
    stamped = cdr.message(
        "geometry_msgs/msg/TransformStamped", header=cdr.header(when_ns, parent), child_frame_id=child
    )
    shift, turn = stamped.transform.translation, stamped.transform.rotation
    shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w = pose
    return stamped


def tf_row(topic, when_ns, *link):
    return [topic, when_ns, cdr.message("tf2_msgs/msg/TFMessage", transforms=[transform(when_ns, *link)])]


@cache
def _shot(number):
    pose = np.eye(4)
    pose[0, 3] = STEP_M * number
    shot = render(LIMB, SHOOT, camera=CAMERA, pose=pose)
    shot.rgb[0, 0, 0] = number
    return shot


def rows():
    """[topic, time of recording, message], as a recorder that misses nothing writes them."""
    found = [tf_row("/tf_static", START_NS, "wrist", "optical", TO_OPTICAL)]
    k = np.array([[CAMERA.fx, 0, CAMERA.cx], [0, CAMERA.fy, CAMERA.cy], [0, 0, 1]])
    for number in range(FRAMES):
        shot, header = _shot(number), cdr.header(now_ns := START_NS + number * FRAME_NS, "optical")
        for share in (-0.25, 0.25):
            pose = 0, -STEP_M * (number + share), 0, 0, 0, 0, 1
            found.append(tf_row("/tf", now_ns + int(share * FRAME_NS), "world", "wrist", pose))
        info = cdr.message("sensor_msgs/msg/CameraInfo", header=header, width=320, height=240, k=k.ravel())
        depth, image = raw(header, shot.depth.astype("f4"), "32FC1"), raw(header, shot.rgb, "rgb8")
        found += [[topic, now_ns, copy.deepcopy(m)] for topic, m in ((INFO, info), (DEPTH, depth), (IMAGE, image))]
    return found


def header_of(content):
    return content.transforms[0].header if hasattr(content, "transforms") else content.header


def as_entries(content):
    return [Entry(topic, m.__msgtype__, when_ns, bytes(cdr.serialise(m))) for topic, when_ns, m in content]


class ListedBag(Bag):
    def __init__(self, content):
        self.path, self.damage, self._entries = "bag", {}, as_entries(content)

    def __iter__(self):
        return iter(self._entries)


def _played(bag, consume, namespace):
    bag = bag if isinstance(bag, Bag) else ListedBag(bag)
    camera = find_camera(bag.topics, namespace=namespace)
    with closing(Timeline(bag, camera, namespace)) as timeline:
        return list(consume(camera, timeline))


def replayed(bag, namespace=None, **changes):
    """For each frame of a bag or of rows: its trouble, and the offered cuts' positions."""
    settings = Settings(**SETTINGS | changes)

    def consume(camera, timeline):
        models, pipeline = lambda rgb: _shot(int(rgb[0, 0, 0])).instances, Pipeline(settings, id_prefix="")
        for result in Run(settings, models, pipeline, camera, lambda *_: None, Timings()).frames(timeline):
            yield result.trouble, [target.position.tolist() for target in result.targets if not target.refusal]

    return _played(bag, consume, namespace)


def doctors_faults(bag, **changes):
    """What the doctor finds that is not ok."""
    settings = Settings(**SETTINGS | changes)
    findings = _played(bag, lambda camera, timeline: CameraCheck(settings, camera).run(timeline), None)
    return [finding.found for finding in findings if finding.level != "ok"]
