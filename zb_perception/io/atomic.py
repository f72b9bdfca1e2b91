"""Writes that a kill, a power cut or a full disk cannot leave half done."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from zb_perception.errors import ZbError

PARTIAL_PREFIX = ".partial-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Write `data` to `path`, which holds either its old content or all of the new."""
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def refuse_to_overwrite(path: Path) -> None:
    """Raise `ZbError` unless `path` is free or an empty folder."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ZbError(f"{path} already exists; choose another --out or remove it")


@contextmanager
def filling(out: Path, spare: Path | None = None) -> Iterator[Path]:
    """Yield a scratch folder inside `out`, whose files move up if the block succeeds. Hidden ones are dropped.

    What a killed command left in `out` is cleared first. `spare` holds its progress, and goes only on success.
    """
    made = not out.exists()
    if not made and not (out.is_dir() and all(path.name.startswith(PARTIAL_PREFIX) for path in out.iterdir())):
        refuse_to_overwrite(out)
    out.mkdir(parents=True, exist_ok=True)
    scratch, guard = out.resolve() / f"{PARTIAL_PREFIX}work", os.open(out, os.O_RDONLY)
    try:
        fcntl.flock(guard, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(guard)
        raise ZbError(f"another command is writing to {out}") from None
    try:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        yield scratch
        # Folders go first, so that a file that names their content is never there without them.
        for path in sorted(scratch.iterdir(), key=Path.is_file):
            if path.name[0] != ".":
                path.rename(out / path.name)
        if spare:
            shutil.rmtree(spare, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os.close(guard)
        if made:
            with suppress(OSError):
                out.rmdir()
