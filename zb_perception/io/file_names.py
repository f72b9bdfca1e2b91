"""File names as other computers write them."""

import os
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def decode_name(raw: bytes) -> str:
    """Decode a file name that states no encoding: UTF-8, or else the code page of Chinese Windows."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("gb18030", "replace")


def readable(path: str) -> str:
    """Return a path as people read it. Python holds each byte that is not UTF-8 as a lone surrogate."""
    if path.isascii():
        return path
    try:
        parts = path.encode(errors="surrogateescape").split(b"/")
    except UnicodeEncodeError:  # A surrogate that stands for no byte, which only a label file can hold.
        return path.encode(errors="replace").decode()
    return unicodedata.normalize("NFC", "/".join(map(decode_name, parts)))


def utf8_path(path: str) -> Path:
    """Return the path whose bytes on disk are the UTF-8 of `readable(path)`, whatever the locale."""
    return Path(os.fsdecode(readable(path).encode()))


def folded(name: str) -> str:
    """Return a form of `name` that is equal for all names which Windows or macOS takes as the same file."""
    return readable(name).casefold()


@contextmanager
def ascii_alias(path: Path) -> Iterator[str]:
    """Yield a plain name that leads to `path`, for native libraries that crash on a name that is not UTF-8."""
    with tempfile.TemporaryDirectory() as folder:
        alias = Path(folder, "file" + path.suffix.encode("ascii", "ignore").decode())
        alias.symlink_to(path.absolute())
        yield os.fspath(alias)
