"""The Fast DDS profile that large images need."""

import os
from importlib.resources import files
from pathlib import Path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_OWN_CHOICES = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")


def profile_path() -> Path:
    """A profile's transports add to ROS's own, so where ROS is kept to this computer it must name no network."""
    discovery_range = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "").upper()
    local = os.environ.get("ROS_LOCALHOST_ONLY") == "1" or discovery_range in ("LOCALHOST", "OFF")
    return Path(str(files("zb_config")), "fastdds_localhost.xml" if local else "fastdds.xml")


def use_profile() -> None:
    """Apply it to this process, unless the user has set up Fast DDS in a way of their own."""
    if not any(map(os.environ.get, _OWN_CHOICES)) and not Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        os.environ[PROFILE_VARIABLE] = str(profile_path())
