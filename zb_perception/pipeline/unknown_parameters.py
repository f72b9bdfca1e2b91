"""What the node and the commands make of a parameter name that is not theirs."""

import difflib
from collections.abc import Iterable

from zb_perception.pipeline.settings import Settings
from zb_perception.targets.settings import TargetSettings

_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def is_unknown(name: str) -> bool:
    """Return whether `name` is neither one of the node's parameters nor one that every ROS node has."""
    return name not in Settings.model_fields and name.partition(".")[0] not in _ROS_PARAMETERS


def _intended_name(name: str) -> str | None:
    """Return the parameter that is spelt nearly so, or that is indented under another name."""
    return next(iter(difflib.get_close_matches(name.rpartition(".")[2].lower(), Settings.model_fields, 1, 0.85)), None)


def describe_unknown(name: str) -> str:
    """Return the message for an unknown name, with the parameter that was probably meant."""
    meant = _intended_name(name)
    return f"unknown parameter {name}; " + (f"is {meant} meant?" if meant else "perception.yaml lists them all")


class UnknownParameters:
    """Sorts the names that were given at the start. A file for several nodes also has names that are not ours.

    A default must not stand in for a value that the user believes to be set. So a misspelt name in a file stops
    the start. After one that `-p` gives, the node withholds its targets if the name is a tool's size or a limit.
    """

    def __init__(self, given: Iterable[str]) -> None:
        self.names = list(filter(is_unknown, given))
        self.misspelt = {meant: name for name in self.names if (meant := _intended_name(name))}
        """For each parameter that was probably meant, the name that was given."""

    def correct(self, changed: Iterable[str]) -> None:
        """Forget the misspellings of parameters that have now been set under their right names."""
        for name in changed:
            self.misspelt.pop(name, None)

    @property
    def veto(self) -> str:
        """The reason for which there must be no 3D target, or an empty string."""
        limits = [meant for meant in self.misspelt if meant in TargetSettings.model_fields]
        return "; ".join(f"the parameter {self.misspelt[meant]} is unknown; set {meant}" for meant in limits)
