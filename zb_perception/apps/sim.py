"""`zb sim`: the simulator in this process, the real node in another, and the user's planner in a third."""

import logging
import os
import shlex
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from zb_perception.apps import private_node
from zb_perception.bags import writer
from zb_perception.errors import ZbError
from zb_perception.io.images import write_photo
from zb_perception.ros import isolation
from zb_perception.ros.simulator import Simulator, simulator_node

_CAMERA = {
    "image": "camera/color/image_raw",
    "camera_info": "camera/color/camera_info",
    "depth": "camera/depth/image_raw",
}
_RESULTS = ("prune_targets", "pick_targets", "refused_targets", "claimed_target", "inventory")
_RECORDED = {f"zb_perception/{name}": "vision_msgs/msg/Detection3DArray" for name in _RESULTS}
_RECORDED |= {f"zb_perception/{name}": "std_msgs/msg/String" for name in ("claim", "done", "skip", "retry")}
# The node's watchdog runs on the wall's clock, on which frames come as slowly as they are rendered.
_LOCK_STEP = {"input_timeout": "3600", "use_sim_time": "true"}
_LAST_WORDS_SECONDS = 0.3
_log = logging.getLogger(__name__)


def run_sim(
    simulator: Simulator,
    self_mask: np.ndarray,
    parameters: Mapping[str, str],
    planner: Sequence[str],
    bag: Path | None,
) -> bool:
    """Serve the command `planner` until it ends, or with none until SIGINT or SIGTERM. Return whether none failed.

    All three processes are kept to this computer, a domain and a namespace of their own. That cannot be turned off.
    """
    namespace = f"/zb_sim_{os.getpid()}"
    remappings = {"__ns": namespace} | {f"/{topic}": topic for topic in ("tf", "tf_static", "clock")}
    planner_arguments = private_node.ros_arguments(remappings, {})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        recorder = stack.enter_context(writer.recording(bag)) if bag else None
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        where = isolation.describe(isolation.environment_changes())
        private_node.keep_to_this_computer(folder)
        write_photo(mask := Path(folder, "self_mask.png"), np.dstack([255 * self_mask.astype(np.uint8)] * 3))
        parameters = {"self_mask": private_node.quoted(mask), **_LOCK_STEP, **parameters}
        node = stack.enter_context(private_node.node_process(remappings | _CAMERA, parameters))

        def record(topic: str, stamp_ns: int, message: Any) -> None:
            if recorder:
                recorder.write(f"/{topic}", stamp_ns, message)

        topics = stack.enter_context(
            simulator_node(
                simulator, namespace, lambda: private_node.check_alive(node), record, _RECORDED if bag else {}
            )
        )
        topics.greet()
        command = [*planner, *planner_arguments]
        process = stack.enter_context(private_node.child_process(command)) if planner else None
        if not process:
            _log.info("%s\nStart a planner with %s", where, shlex.join(planner_arguments))
        try:
            topics.serve(lambda: process is not None and process.poll() is not None)
            topics.spin(_LAST_WORDS_SECONDS)
        except ZbError as error:  # The score and the bag up to here show what led to it.
            _log.error("%s", error)
            return False
        return process is None or process.returncode == 0
    return True
