"""What parameter files and overrides set for the node. The node and the commands all read them here."""

import difflib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zb_perception.errors import ZbError
from zb_perception.pipeline.parameter_sections import KEY, Section, parse_value, read_sections
from zb_perception.pipeline.settings import Settings
from zb_perception.pipeline.unknown_parameters import UnknownParameters, describe_unknown, is_unknown
from zb_perception.targets.settings import TargetSettings

NODE_NAME = "zb_perception"
# A section that sets one of these is taken to be for this package. Other drivers have ranges, speeds and ages too.
_OWN_NAMES = set(TargetSettings.model_fields) - {"min_range", "max_range", "max_speed", "max_age", "max_error"}
_OWN_NAMES -= {"clearance", "stereo_baseline"}
_log = logging.getLogger(__name__)


def _is_ours(section: Section) -> bool:
    """Return whether a section seems meant for a node of this package, by its name or by what it sets."""
    name = section.parts[-1]
    if "*" in name:
        return not (Settings.model_fields.keys() - {"autostart"}).isdisjoint(section.values)
    named_so = NODE_NAME in name.lower() or difflib.get_close_matches(name.lower(), [NODE_NAME], 1, 0.8)
    return bool(named_so) or not _OWN_NAMES.isdisjoint(section.values)


def _is_for_a_neighbour(section: Section, node: str) -> bool:
    """Return whether the section is for a like node in another namespace, as `/left/**` is beside `/right`."""
    (*spaces, name), (*own_spaces, own_name) = section.parts, node.strip("/").split("/")
    return 0 < len(spaces) == len(own_spaces) and name in (own_name, "*", "**")


class ParameterFile:
    """One parameter file. Raise `ZbError` if ROS would refuse it."""

    def __init__(self, path: Path) -> None:
        self.path, self.sections = path, read_sections(path)

    def _own_sections(self, node: str) -> list[Section]:
        own = [section for section in self.sections if section.applies_to(node)]
        others = [section for section in self.sections if not section.applies_to(node) and _is_ours(section)]
        addressed = any(section.parts[-1] == node.rpartition("/")[2] for section in own)
        stray = [section for section in others if not (addressed or _is_for_a_neighbour(section, node))]
        if not own or stray:
            names = ", ".join(f"`{section.name}`" for section in (stray or self.sections)[:5]) or "it"
            raise ZbError(
                f"{self.path}: the node would ignore {names}, since it is {node}. "
                f"Put its `{KEY}:` under `{node}:`, `/**/{node.rpartition('/')[2]}:` or `/**:`"
            )
        for section in others:
            _log.warning("%s: `%s` is not for %s, and is left out", self.path, section.name, node)
        return own

    def values_for(self, node: str) -> dict[str, Any]:
        """Return the parameters that the file sets for the node of this full name. As in ROS, a later section wins.

        Raise `ZbError` where ROS would leave out a value that was meant for it: under a name that is not the node's,
        misspelt, or set twice in one section.
        """
        found: dict[str, tuple[int, Any]] = {}
        for section in self._own_sections(node):
            for name, ((line, value), *repeats) in section.values.items():
                if name in Settings.model_fields:
                    if other := next((other for other, again in repeats if again != value), None):
                        raise ZbError(f"{self.path}: lines {line} and {other} set {name} to different values")
                    if name in found and found[name][1] != value:
                        _log.warning("%s: %s is taken from line %d, not %d", self.path, name, line, found[name][0])
                found[name] = line, value
        unknown = UnknownParameters(found)
        if name := next(iter(unknown.misspelt.values()), ""):
            raise ZbError(f"{self.path}, line {found[name][0]}: {describe_unknown(name)}")
        for name in unknown.names[:20]:
            _log.warning("%s: %s", self.path, describe_unknown(name))
        return {name: value for name, (_, value) in found.items() if name in Settings.model_fields}


def _node_in(files: Sequence[ParameterFile], namespace: str | None) -> str:
    """Return the full name of the node that a command stands in for.

    `namespace` is the node's namespace or full name. Without it, the files must be for one node alone.
    """
    sections = [section for file in files for section in file.sections if _is_ours(section)]
    if namespace is not None:
        given = f"/{namespace.strip('/')}"
        is_node = any(section.parts[-1] == given.rpartition("/")[2] for section in sections)
        return given if is_node else f"{given.rstrip('/')}/{NODE_NAME}"
    spaces = dict.fromkeys(tuple(part for part in section.parts[:-1] if part != "**") for section in sections)
    nodes = ["/".join(("", *space, NODE_NAME)) for space in spaces] or [f"/{NODE_NAME}"]
    for node in nodes[:100]:
        if all(section.applies_to(node) for section in sections):
            return node
    if len(nodes) == 1:
        return nodes[0]
    names = " and ".join(f"`{name}`" for name in list(dict.fromkeys(section.name for section in sections))[:5])
    raise ZbError(f"{files[0].path} has parameters for {names}; choose with --namespace")


def read_settings(
    paths: Path | Sequence[Path] | None,
    texts: Sequence[str] | None = None,
    namespace: str | None = None,
    **options: Any,
) -> Settings:
    """Return the settings of each file in turn, then of `name=value` texts, then of the `options` that are not None."""
    files = [ParameterFile(path) for path in ([paths] if isinstance(paths, Path) else paths or ())]
    node = _node_in(files, namespace)
    values: dict[str, Any] = {}
    for file in files:
        values |= file.values_for(node)
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise ZbError(f"{text}: expected name=value")
        if is_unknown(name := name.removesuffix(":").strip()):
            raise ZbError(describe_unknown(name))
        if name in Settings.model_fields:
            values[name] = parse_value(value, name)
    values |= {name: value for name, value in options.items() if value is not None}
    return Settings.parse(values, source="parameter")
