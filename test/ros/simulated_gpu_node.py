"""`zb` on a simulated GPU. Each build adds a line to the file that ZB_FAULT names, and is killed if that says so."""

import os
import signal
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
import simulated_gpu

from zb_perception.cli import main
from zb_perception.inference.backends.tensorrt import cache
from zb_perception.inference.model_file import read_model
from zb_perception.shipped import STARTER_MODEL

switch, gpu = Path(os.environ["ZB_FAULT"]), simulated_gpu.Driver()


def build(*_):
    if switch.read_text() == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    switch.write_text(switch.read_text() + "built\n")
    return b"a plan"


sys.modules.update({"cuda.bindings.driver": gpu, "tensorrt": None})
simulated_gpu.trt.Runtime = simulated_gpu.runtime_class(
    gpu, read_model(STARTER_MODEL).graph, lambda _, outputs: outputs
)
cache.build_engine = build
main()
