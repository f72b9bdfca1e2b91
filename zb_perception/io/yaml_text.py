"""Reading YAML that users wrote."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from zb_perception.errors import ZbError

_MAX_BYTES = 2**16


def parse_yaml(text: str | bytes, source: object) -> Any:
    """Parse YAML into plain values. Raise `ZbError` naming `source` if it is invalid, too large or has aliases."""
    try:
        if len(text) > _MAX_BYTES or any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
            raise ZbError(f"{source}: YAML of more than 64 kB, or with aliases (*name), is not accepted")
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError) as error:
        raise ZbError(f"{source}: not valid YAML in UTF-8: {error}") from error


def read_mapping(path: Path) -> dict[Any, Any]:
    """Read a YAML file that must hold a mapping."""
    with path.open("rb") as file:
        values = parse_yaml(file.read(_MAX_BYTES + 1), path)
    if not isinstance(values, dict):
        raise ZbError(f"{path}: expected a YAML mapping of settings")
    return values


def parse_overrides(texts: Sequence[str]) -> dict[str, Any]:
    """Convert command-line `key=value` texts to a mapping. Each value is YAML."""
    if malformed := [text for text in texts if "=" not in text]:
        raise ZbError(f"{malformed[0]}: expected section.key=value, or name=value")
    return {key.strip(): parse_yaml(value, key) for key, value in (text.split("=", 1) for text in texts)}
