"""The node's parameter file, read with no ROS."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from zb_perception.errors import ZbError
from zb_perception.io.yaml_text import parse_overrides, read_mapping
from zb_perception.pipeline.settings import Settings
from zb_perception.pipeline.unknown_parameters import UnknownParameters, describe_unknown

_NODE, _KEY = "zb_perception", "ros__parameters"
_log = logging.getLogger(__name__)


def _sections(values: Mapping[Any, Any], name: str = "") -> Iterator[tuple[str, dict[Any, Any]]]:
    for key, content in values.items():
        if isinstance(content, dict):
            yield from [(name, content)] if key == _KEY else _sections(content, f"{name}/{str(key).strip('/')}")


def _applies(section: str, node: str) -> bool:
    parts = ({"**": "(/.*)?", "*": "/[^/]+"}.get(part, f"/{re.escape(part)}") for part in section.split("/")[1:6])
    return section.count("/") <= 5 and re.fullmatch("".join(parts), node) is not None


def _own_values(path: Path, namespace: str | None) -> dict[str, Any]:
    """Return the file's values for this node. If the file names the node in one namespace only, that one is taken."""
    sections = list(_sections(read_mapping(path)))
    named = sorted({name for name, _ in sections if name.endswith(f"/{_NODE}") and "*" not in name})
    if namespace is None and len(named) > 1:
        raise ZbError(f"{path} has parameters for {' and '.join(named)}; choose with --namespace")
    node = named[0] if named and namespace is None else f"/{namespace or ''}/{_NODE}"
    own = [content for name, content in sections if _applies(name, re.sub("/+", "/", node))]
    if not own:
        raise ZbError(f"{path} has no `{_KEY}` under `/**` or `{_NODE}`, so the node would ignore it")
    return {str(name): value for content in own for name, value in content.items()}


def read_settings(
    path: Path | None, texts: Sequence[str] | None = None, namespace: str | None = None, **options: Any
) -> Settings:
    """Return the file's settings, changed by `name=value` texts and then by those `options` that are not None."""
    overrides = parse_overrides([text.replace(":=", "=", 1) for text in texts or ()])
    overrides |= {name: value for name, value in options.items() if value is not None}
    values = _own_values(path, namespace) if path else {}
    unknown = UnknownParameters(values)
    if refused := [*unknown.misspelt.values(), *(name for name in overrides if name not in Settings.model_fields)]:
        raise ZbError(describe_unknown(refused[0]))
    for name in unknown.names:
        _log.warning("%s: %s", path, describe_unknown(name))
    ours = {name: value for name, value in values.items() if name in Settings.model_fields}
    return Settings.parse(ours | overrides, source="parameter")
