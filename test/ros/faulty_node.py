"""`zb`, with a back end that fails or hangs while the file that ZB_FAULT names says so."""

import os
import time
from pathlib import Path

from zb_perception.cli import main
from zb_perception.errors import ZbError
from zb_perception.inference.backends.cpu import CpuBackend

switch, real_run = Path(os.environ["ZB_FAULT"]), CpuBackend.run


def run(backend, lowest_score=0):
    while switch.read_text() == "hang":
        switch.with_name("hanging").touch()
        time.sleep(0.05)
    if switch.read_text() == "fail":
        raise ZbError("the device fell off the bus")
    return real_run(backend, lowest_score)


CpuBackend.run = run
main()
