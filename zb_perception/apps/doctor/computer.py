"""Checks of the back end, shared memory and the DDS profile."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from zb_perception.apps.doctor.findings import Finding
from zb_perception.classes import RETAINED
from zb_perception.errors import ZbError
from zb_perception.pipeline import stages
from zb_perception.pipeline.settings import Settings
from zb_perception.ros import dds

SHARED_MEMORY = Path("/dev/shm")
# The profile's segment, once for the camera driver and once for the node.
_SHARED_MEMORY_MB = 2 * 64


def check_backend(settings: Settings) -> Iterator[Finding]:
    """Load and run the model as the node does, which builds its engine if there is none yet."""
    try:
        models, _ = stages.load(settings)
    except ZbError as error:
        yield Finding("back end", "fail", f"the node would not start: {error}", "correct that, or set model or backend")
        return
    with closing(models):
        found = f"{settings.model or 'the starter'} runs on {models.backend}"
        if models.gpu_fault:
            yield Finding("back end", "warn", f"{found}, and the NVIDIA GPU is not used", models.gpu_fault)
        else:
            yield Finding("back end", "ok", found)
        if RETAINED not in models.classes:
            cause, fix = stages.CAUSES["model_lacks_retained"], "to prune, train a model that has that class"
            yield Finding("model", "warn", f"no cut is offered: {cause}", fix)
        elif models.unlearnt and not settings.allow_synthetic_model:
            found = f"cuts are withheld: {stages.CAUSES['synthetic_model']} (too few of {', '.join(models.unlearnt)})"
            yield Finding("model", "warn", found, "fine-tune it on your photos (docs/tutorial.md)")


def check_shared_memory() -> Finding:
    """Check that /dev/shm has room for a camera driver and the node."""
    free_mb = shutil.disk_usage(SHARED_MEMORY).free >> 20 if SHARED_MEMORY.is_dir() else 0
    found = f"{SHARED_MEMORY} has {free_mb} MB free"
    if free_mb >= _SHARED_MEMORY_MB:
        return Finding("shared memory", "ok", found)
    found += f", and a camera driver and the node need {_SHARED_MEMORY_MB} MB for large images"
    return Finding("shared memory", "warn", found, "start the container with --ipc=host or --shm-size=512m")


def check_dds_profile() -> Finding:
    """Check the profile that a camera driver would get from this shell."""
    if "fastrtps" not in (middleware := os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"):
        return Finding("DDS profile", "ok", f"{middleware} is in use, which needs no Fast DDS profile")
    exports = " ".join(f"{name}={dds.profile_path()}" for name in dds.variables_to_set())
    fix = f"before starting the camera driver, run `export {exports}`"
    if (setup := dds.users_setup()) is None:
        ignored = f"this ROS ignores {dds.FAST_DDS_3}" if os.environ.get(dds.FAST_DDS_3) else "none is set"
        found = f"{ignored}. The node sets its own, but a best-effort camera started here would lose large frames"
        return Finding("DDS profile", "warn", found, fix)
    if setup in dds.PROFILE_VARIABLES and not Path(os.environ[setup]).is_file():
        return Finding("DDS profile", "warn", f"{setup} names {os.environ[setup]}, which is not a file", fix)
    return Finding("DDS profile", "ok", f"{setup}={os.environ[setup]}" if setup in os.environ else f"{setup} is read")
