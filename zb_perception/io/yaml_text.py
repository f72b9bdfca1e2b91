"""Reading YAML that users wrote. Nothing in it is dropped or converted without a word."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from zb_perception.errors import ZbError

_MAX_BYTES, _MAX_DEPTH = 2**16, 32
_STRING_TAG = "tag:yaml.org,2002:str"
_SCALAR_TAGS = (None, "!", _STRING_TAG, *(f"tag:yaml.org,2002:{kind}" for kind in ("bool", "int", "float", "binary")))
# YAML 1.2's forms. In YAML 1.1, which PyYAML follows, 010 is 8, 1:30 is 90, `no` is false and 1e-3 is text.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER, _DECIMAL = re.compile(r"[-+]?[0-9]{1,30}"), re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")


class _Loader(yaml.CBaseLoader):
    """libyaml's parser, which leaves the type of an untagged scalar open."""

    DEFAULT_SCALAR_TAG = "?"  # type: ignore[misc]


def line_of(node: yaml.Node) -> int:
    """Return the line on which a node starts, counted from 1."""
    return int(node.start_mark.line) + 1


def is_text(node: yaml.ScalarNode) -> bool:
    """Return whether a scalar is quoted or tagged as text, whatever it spells."""
    return bool(node.style) or node.tag == _STRING_TAG


def compose(text: str | bytes, source: object, max_bytes: int = _MAX_BYTES) -> list[yaml.Node]:
    """Parse YAML into one tree of nodes for each document, with libyaml as ROS does.

    Raise `ZbError` naming `source` if it is invalid, too large or too deep, or has aliases or tags for objects.
    """
    if len(text) > max_bytes:
        raise ZbError(f"{source}: YAML of more than {max_bytes >> 10} kB is not accepted")
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > _MAX_DEPTH:
                raise ZbError(f"{source}: YAML with aliases (*name), or over {_MAX_DEPTH} levels deep, is not accepted")
            if (tag := getattr(event, "tag", None)) not in _SCALAR_TAGS:
                raise yaml.YAMLError(f"the tag {tag} is not read")
        return list(yaml.compose_all(text, _Loader))
    except (yaml.YAMLError, UnicodeError) as error:
        raise ZbError(f"{source}: not valid YAML in UTF-8: {error}") from error


def read_documents(path: Path, max_bytes: int = _MAX_BYTES) -> list[yaml.Node]:
    """Read a YAML file as `compose` does, and no more of it than the limit."""
    with path.open("rb") as file:
        return compose(file.read(max_bytes + 1), path, max_bytes)


def _scalar(node: yaml.ScalarNode) -> Any:
    if is_text(node):
        return node.value
    if _INTEGER.fullmatch(node.value):
        return int(node.value)
    return float(node.value) if _DECIMAL.fullmatch(node.value) else _WORDS.get(node.value.lower(), node.value)


def _value(node: yaml.Node, source: object) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, source) for item in node.value]
    values: dict[Any, Any] = {}
    for key, content in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise ZbError(f"{source}, line {line_of(key)}: a key must be a name or a number")
        name, value = _scalar(key), _value(content, source)
        if values.setdefault(name, value) != value:
            raise ZbError(f"{source}, line {line_of(key)}: {name} is given twice, with different values")
    return values


def _only_value(documents: list[yaml.Node], source: object) -> Any:
    values = [value for document in documents if (value := _value(document, source)) is not None]
    if len(values) > 1:
        raise ZbError(f"{source}: expected one YAML document, but `---` starts a second")
    return next(iter(values), None)


def parse_yaml(text: str | bytes, source: object) -> Any:
    """Parse YAML into plain values. Raise `ZbError` naming `source` as `compose` does, and for a repeated key."""
    return _only_value(compose(text, source), source)


def read_mapping(path: Path) -> dict[Any, Any]:
    """Read a YAML file that must hold a mapping."""
    values = _only_value(read_documents(path), path)
    if not isinstance(values, dict):
        raise ZbError(f"{path}: expected a YAML mapping of settings")
    return values


def parse_overrides(texts: Sequence[str]) -> dict[str, Any]:
    """Convert command-line `key=value` texts to a mapping. Each value is YAML, and the last for a key holds."""
    if malformed := [text for text in texts if "=" not in text]:
        raise ZbError(f"{malformed[0]}: expected section.key=value, or name=value")
    return {key.strip(): parse_yaml(value, key) for key, value in (text.split("=", 1) for text in texts)}
