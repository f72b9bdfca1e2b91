"""Compiled networks on disk. Each has a checksum, since damaged weights would load and give wrong masks."""

import hashlib
from pathlib import Path

from platformdirs import user_cache_path

from zb_perception.io import atomic

_DIGEST_BYTES = 32


def folder(name: str) -> Path:
    """Return one back end's folder in the user's cache."""
    return user_cache_path("zb_perception") / name


def read(path: Path) -> bytes | None:
    """Return what was written to `path`, or None if it is missing or damaged."""
    stored = path.read_bytes() if path.exists() else b""
    content = stored[_DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == stored[:_DIGEST_BYTES] else None


def write(path: Path, content: bytes) -> None:
    """Store `content` with its checksum."""
    atomic.write_bytes(path, hashlib.sha256(content).digest() + content)
