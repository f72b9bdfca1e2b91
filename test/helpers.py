"""What tests in several folders share."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ZB = [sys.executable, "-m", "zb_perception"]
TINY = {
    "input_size": [128, 192],
    "backbone.pretrained": False,
    "rpn.candidates": 96,
    "rpn.proposals": 24,
    "rpn.training_proposals": 24,
    "box_head.detections": 16,
    "augment.mosaic": 0,
    "augment.zoom": [0.9, 1.1],
    "schedule.steps": 700,
    "schedule.batch_size": 8,
    "schedule.rois": 32,
    "schedule.mask_rois": 12,
    "schedule.backbone_rate": 1,
    "schedule.validations": 2,
}
# The tests' model starts from the starter, since random weights need three times the steps.
TAUGHT = TINY | {"backbone.pretrained": True, "schedule.steps": 240}
QUICK = TINY | {"input_size": [64, 96], "schedule.batch_size": 2, "schedule.steps": 4, "schedule.validations": 1}


def as_options(overrides):
    return [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]


def zb(*arguments, code=0, **options):
    """Run the real command in a process of its own."""
    result = subprocess.run([*ZB, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == code, result.stderr
    return result


def zb_json(*arguments, **options):
    return json.loads(zb(*arguments, "--json", **options).stdout)


def zb_error(*arguments):
    """The one line with which the command refuses."""
    lines = zb(*arguments, code=2).stderr.splitlines()
    assert all(line.startswith("zb: ") for line in lines), lines
    assert sum(line.startswith("zb: error: ") for line in lines) == 1, lines
    return lines[-1]


def wait_for(condition, seconds=60, between=lambda: time.sleep(0.02)):
    """The first true value of `condition`. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        between()
    return value


def has_gpu():
    from zb_perception import ZbError
    from zb_perception.inference.backends.tensorrt.system import Gpu

    try:
        Gpu()
    except ZbError:
        return False
    return True


def slow_but(quick, values):
    """Parameters of which `make test` runs one, and `make test-all` all."""
    return [pytest.param(value, marks=[] if value == quick else pytest.mark.slow) for value in values]
