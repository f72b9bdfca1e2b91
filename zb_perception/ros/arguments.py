"""The parameters on the node's command line. It imports nothing from ROS."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zb_perception.errors import ZbError
from zb_perception.pipeline.parameter_file import ParameterFile
from zb_perception.pipeline.parameter_sections import Section, parse_value
from zb_perception.pipeline.settings import Settings

_PARAMETER_FLAGS = ("-p", "--param", "--params-file")


class GivenParameters:
    """The parameter files and `-p` rules among ROS's arguments, of which a later one wins.

    rcl merges them all by section name first. So it would let a file's section for the node override a later `-p` or
    launch argument, and keep `max_range: 1` over a later `max_range:=0.5`, which is of another type.
    """

    def __init__(self, arguments: Sequence[str]) -> None:
        """Read the files. Raise `ZbError` for a parameter that is given where ROS would not look for it."""
        self._sources: list[ParameterFile | str] = []
        for_ros, words = False, iter(arguments)
        for word in words:
            if word in ("--ros-args", "--"):
                for_ros = word != "--"
            elif for_ros and word in _PARAMETER_FLAGS:
                given = next(words, "")
                self._sources.append(ParameterFile(Path(given)) if word == "--params-file" else given)
            elif (not for_ros and word.startswith("-")) or word.partition(":=")[0] in Settings.model_fields:
                raise ZbError(
                    f"ROS would ignore {word}; give --ros-args, and then -p name:=value or --params-file FILE"
                )
            elif not for_ros and word.lower().endswith((".yaml", ".yml")):
                raise ZbError(f"ROS would ignore {word}; give --ros-args --params-file {word}")

    def values_for(self, node: str) -> dict[str, Any]:
        """Return what is set for the node of this full name, with any unknown names that `-p` gives."""
        values: dict[str, Any] = {}
        for source in self._sources:
            if isinstance(source, ParameterFile):
                values |= source.values_for(node)
                continue
            rule, _, text = source.partition(":=")
            addressee, _, name = rule.rpartition(":")
            if Section(addressee or "/**").applies_to(node):
                values[name] = parse_value(text, name) if name in Settings.model_fields else text
            elif addressee == node.rpartition("/")[2]:
                raise ZbError(f"ROS would ignore -p {source}, since the node is {node}; leave out `{addressee}:`")
        return values
