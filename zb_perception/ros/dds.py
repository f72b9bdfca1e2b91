"""The Fast DDS profile that large images need."""

import os
from importlib.resources import files
from pathlib import Path

PROFILE_VARIABLES = FAST_DDS_2, FAST_DDS_3 = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
_DEFAULT_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def variables_to_set() -> tuple[str, ...]:
    """Return the variables in which the sourced ROS looks for a profile, or both if none is sourced.

    Fast DDS 3 came with Kilted, and distributions are named in alphabetical order.
    """
    if not (distro := os.environ.get("ROS_DISTRO")):
        return PROFILE_VARIABLES
    return (FAST_DDS_3,) if distro >= "kilted" else (FAST_DDS_2,)


def users_setup() -> str | None:
    """Return the variable or file with which the user has configured Fast DDS, if there is one that it reads."""
    # Fast DDS 3 still reads the old name, with a warning.
    variables = (*variables_to_set(), FAST_DDS_2, "FASTDDS_BUILTIN_TRANSPORTS")
    return next(filter(os.environ.get, variables), None) or next(filter(os.path.exists, _DEFAULT_FILES), None)


def shipped_profile(*, local: bool) -> Path:
    """Return the profile for large images. The `local` one has no network transport."""
    return Path(str(files("zb_config")), "fastdds_localhost.xml" if local else "fastdds.xml")


def profile_path() -> Path:
    """Return the profile that reaches no further than ROS has been told to."""
    discovery_range = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "").upper()
    local = os.environ.get("ROS_LOCALHOST_ONLY") == "1" or discovery_range in ("LOCALHOST", "OFF")
    return shipped_profile(local=local)


def use_profile() -> None:
    """Apply the profile to this process, unless the user has configured Fast DDS."""
    # The profile for several computers may have been exported before ROS was kept to this one.
    for name in PROFILE_VARIABLES:
        if os.environ.get(name) == str(shipped_profile(local=False)):
            os.environ[name] = str(profile_path())
    if not users_setup():
        os.environ.update(dict.fromkeys(variables_to_set(), str(profile_path())))
