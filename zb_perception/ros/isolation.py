"""Keeping recorded images, and the targets that are found in them, from any robot. It imports nothing from ROS."""

import os
from collections.abc import Mapping

from zb_perception.ros import dds

# Each of these can name other computers, or a transport that reaches them.
_REACHING_OUT = (
    "FASTRTPS_",
    "FASTDDS_",
    "CYCLONEDDS_",
    "ROS_DISCOVERY_",
    "ROS_STATIC_",
    "ROS_LOCALHOST_",
    "ROS_SUPER_",
)
_DOMAINS = range(70, 100)


def environment_changes() -> dict[str, str | None]:
    """Return the variables that keep ROS to this computer, in a domain other than the user's. None unsets one."""
    changes: dict[str, str | None] = {name: None for name in os.environ if name.startswith(_REACHING_OUT)}
    users_domain = os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0")
    domains = [domain for domain in map(str, _DOMAINS) if domain != users_domain]
    changes |= {"ROS_DOMAIN_ID": domains[os.getpid() % len(domains)], "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    if os.environ.get("ROS_DISTRO") == "humble":
        changes["ROS_LOCALHOST_ONLY"] = "1"
    changes["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    return changes | dict.fromkeys(dds.variables_to_set(), str(dds.shipped_profile(local=True)))


def apply(changes: Mapping[str, str | None]) -> None:
    """Make the changes in this process's environment."""
    for name, value in changes.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value


def describe(changes: Mapping[str, str | None]) -> str:
    """Return a sentence that says how to listen to an isolated replay."""
    settings = " ".join(f"{name}={value}" for name, value in changes.items() if value and name[:3] in ("ROS", "RMW"))
    return f"playing where no robot hears it; to listen from another terminal: export {settings}"
