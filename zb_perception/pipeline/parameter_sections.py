"""The sections of a ROS 2 parameter file, by the rules of rcl's parser, with no ROS."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from zb_perception.errors import ZbError
from zb_perception.io.yaml_text import compose, is_text, line_of, read_documents

KEY = "ros__parameters"
# A whole robot may share one file.
_MAX_BYTES, _MAX_NAME_LENGTH = 2**20, 512
_NAME_PART = re.compile(r"\*\*?|[A-Za-z_][A-Za-z0-9_]*")
_BOOLEANS = {
    spelling: value
    for value, words in ((True, ("y", "yes", "true", "on")), (False, ("n", "no", "false", "off")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
# As C's strtoll and strtod read them.
_INTEGERS = {8: r"[-+]?0[0-7]{0,20}", 10: r"[-+]?[1-9][0-9]{0,18}", 16: r"[-+]?0[xX][0-9a-fA-F]{1,16}"}
_DECIMAL = re.compile(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|\.?inf|\.?nan)", re.IGNORECASE)


@dataclass
class Section:
    """All that a file sets under one node name, which may hold the wildcards `*` and `**`."""

    name: str
    """As the file spells it. ROS takes `a` and `/a` as two sections for the same node."""
    values: dict[str, list[tuple[int, Any]]] = field(default_factory=dict)
    """For each parameter, every line that sets it, with the value. Nested names are joined by dots."""

    @property
    def parts(self) -> list[str]:
        """Its namespaces, and then the node's name."""
        return self.name.removeprefix("/").split("/")

    def applies_to(self, node: str) -> bool:
        """Return whether it is for the node of this full name. `*` is one part of a name, and `**` any number."""
        names, reached = node.strip("/").split("/"), {0}
        for part in self.parts:
            if part == "**":
                reached = set(range(min(reached), len(names) + 1))
            elif not (reached := {at + 1 for at in reached if at < len(names) and part in ("*", names[at])}):
                return False
        return len(names) in reached


def _scalar(node: yaml.Node, source: object) -> Any:
    if not isinstance(node, yaml.ScalarNode):
        raise ZbError(f"{source}, line {line_of(node)}: a parameter is one value, or a flat list of values")
    if is_text(node):
        return node.value
    if not (text := node.value):
        raise ZbError(f"{source}, line {line_of(node)}: a value is missing")
    for base, pattern in _INTEGERS.items():
        if re.fullmatch(pattern, text):
            return int(text, base)
    if _DECIMAL.fullmatch(text):
        return float(text.replace(".", "") if text[-1].isalpha() else text)
    return _BOOLEANS.get(text, text)


def _value(node: yaml.Node, source: object) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_scalar(item, source) for item in node.value]
    return _scalar(node, source)


def parse_value(text: str, name: str) -> Any:
    """Return the value that `text` gives the parameter `name` on a command line."""
    documents = compose(text, name)
    if len(documents) != 1:
        raise ZbError(f"{name}: expected one value. An empty text is written as {name}=\"''\"")
    return _value(documents[0], name)


def _items(mapping: yaml.Node, prefix: str, path: Path) -> Iterator[tuple[str, int, yaml.Node]]:
    for key, content in mapping.value:
        if not isinstance(key, yaml.ScalarNode) or not 0 < len(key.value) <= _MAX_NAME_LENGTH - len(prefix):
            raise ZbError(f"{path}, line {line_of(key)}: expected a name, of at most {_MAX_NAME_LENGTH} characters")
        yield key.value, line_of(key), content


def _add_parameters(section: Section, mapping: yaml.Node, prefix: str, path: Path) -> None:
    for name, line, content in _items(mapping, prefix, path):
        if isinstance(content, yaml.MappingNode):
            _add_parameters(section, content, f"{prefix}{name}.", path)
            continue
        value = _value(content, path)
        if isinstance(value, list) and len(set(map(type, value))) > 1:
            raise ZbError(f"{path}, line {line}: ROS takes no list of mixed types; write 0 beside 1.5 as 0.0")
        section.values.setdefault(prefix + name, []).append((line, value))


def _add_sections(sections: dict[str, Section], mapping: yaml.Node, above: str, path: Path) -> None:
    for name, line, content in _items(mapping, above, path):
        if not isinstance(content, yaml.MappingNode) or (name == KEY and not above):
            raise ZbError(
                f"{path}, line {line}: ROS takes no {name} here. "
                f"Parameters go under `{KEY}:`, and that under a node's name or `/**:`"
            )
        if name != KEY:
            _add_sections(sections, content, f"{above.removesuffix('/')}/{name}" if above else name, path)
            continue
        section = sections.setdefault(above, Section(above))
        if not all(map(_NAME_PART.fullmatch, section.parts)):
            raise ZbError(f"{path}, line {line}: {above!a} is not a name that a node can have")
        _add_parameters(section, content, "", path)


def read_sections(path: Path) -> list[Section]:
    """Read a parameter file's sections in the order in which ROS applies them: that of their first appearance.

    Blocks of one name are merged. Raise `ZbError`, with the line, for what ROS would refuse.
    """
    sections: dict[str, Section] = {}
    for document in read_documents(path, _MAX_BYTES):
        if not isinstance(document, yaml.MappingNode):
            raise ZbError(f"{path}, line {line_of(document)}: expected a node's name or `/**:`")
        _add_sections(sections, document, "", path)
    return list(sections.values())
