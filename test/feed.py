"""A fixed camera that shows the starter one frame of the demo pass again and again, over real DDS."""

import copy
import time
from contextlib import contextmanager
from itertools import islice

import numpy as np
from helpers import ZB
from passes import DEPTH, IMAGE, INFO, messages_on, raw
from ros_rig import new_namespace, pixels, running

# isort: split
from vision_msgs.msg import Detection3DArray

from zb_perception.messages.cdr import header, serialise, stamp_ns
from zb_perception.messages.depth import compressed_to_metres
from zb_perception.messages.images import compressed_to_rgb
from zb_perception.ros.publishers import ros_type

RGB = compressed_to_rgb(messages_on(IMAGE)[4])
MILLIMETRES = (1000 * compressed_to_metres(messages_on(DEPTH)[4])).round().astype(np.uint16)
FIRST_NS, FRAME_NS = 10**15, 10**9 // 30
PARAMETERS = {"camera_up": "[0.0,-1.0,0.0]", "allow_synthetic_model": "true", "precision": "fp32", "input_timeout": 600}


def streams():
    info = copy.deepcopy(messages_on(INFO)[0])
    return {"camera_info": info, "depth": raw(None, MILLIMETRES, "16UC1"), "image": raw(None, RGB, "rgb8")}


def node_command(namespace, start=ZB, **parameters):
    options = [word for name, value in (PARAMETERS | parameters).items() for word in ("-p", f"{name}:={value}")]
    return [*start, "node", "--ros-args", "-r", f"__ns:={namespace}", *options]


class Feed:
    def __init__(self, rig):
        self.rig, self.stamp_ns, self.picks, self.publishers = rig, FIRST_NS, [], {}
        rig.node.create_subscription(Detection3DArray, f"{rig.name}/pick_targets", self.picks.append, 100)
        for _ in range(2):
            rig.status()

    def unplug(self, *topics):
        for topic in topics or list(self.publishers):
            self.rig.node.destroy_publisher(self.publishers.pop(topic)[1])

    def _publisher(self, topic, type_name):
        if topic in self.publishers and self.publishers[topic][0] != type_name:
            self.unplug(topic)
        if topic not in self.publishers:
            publisher = self.rig.node.create_publisher(ros_type(type_name), topic, 5)
            self.publishers[topic] = type_name, publisher
            self.rig.until(publisher.get_subscription_count)
            self.rig.status()
        return self.publishers[topic][1]

    def send(self, at=None, **changes):
        """The next frame, or one stamped `at`. A change replaces a stream's message, and None leaves it out."""
        self.stamp_ns += FRAME_NS
        at = self.stamp_ns if at is None else at
        for topic, content in (streams() | changes).items():
            if content is not None:
                content.header = header(at, "optical")
                self._publisher(topic, content.__msgtype__).publish(bytes(serialise(content)))
        return at

    def _answer(self, heard, changes):
        """The answer to the next frame. The node skips one whose depth comes late, so the camera then sends another."""
        heard.clear()
        sent = {}

        def answer():
            if time.monotonic() - max(sent.values(), default=-np.inf) > 5:
                sent[self.send(**changes)] = time.monotonic()
            return next((message for message in heard if stamp_ns(message.header) in sent), None)

        return self.rig.until(answer)

    def masks(self, **changes):
        return pixels(self._answer(self.rig.heard["masks"], changes))

    def targets(self, **changes):
        return self._answer(self.picks, changes).detections

    def positions(self, **changes):
        """Of the picks, once enough frames have confirmed them. On a busy computer that can take many."""
        answers = (self.targets(**changes) for _ in range(40))
        found = next(filter(None, islice(answers, 3, None)), [])
        return np.array([[getattr(pick.bbox.center.position, axis) for axis in "xyz"] for pick in found])

    def until(self, condition, **changes):
        """Keeps the camera running until the latest status meets `condition`. Returns that status."""
        self.rig.statuses.clear()

        def step():
            self.send(**changes)
            end = time.monotonic() + 0.1
            while time.monotonic() < end:
                self.rig.spin()
            return next(filter(condition, self.rig.statuses[-1:]), None)

        return self.rig.until(step)

    def until_it_says(self, words, **changes):
        return self.until(lambda status: words in status.message, **changes)

    def withdrawn(self):
        return self.rig.until(lambda: self.picks and not self.picks[-1].detections)


@contextmanager
def feeding(start=ZB, **parameters):
    namespace = new_namespace()
    with running(node_command(namespace, start, **parameters), namespace) as rig:
        yield Feed(rig)
