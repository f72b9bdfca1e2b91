"""The files of a labelling tool's export: a folder, a zip file, or one label file."""

import lzma
import re
import shutil
import struct
import zipfile
import zlib
from pathlib import Path

from zb_perception.errors import ZbError
from zb_perception.io.file_names import decode_name, folded, readable, utf8_path
from zb_perception.io.file_tree import MAX_FILES, FileTree

_MAX_EXPANSION, _UTF8_FLAG, _TAIL_BYTES = 200, 0x800, 2**16 + 98
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, UnicodeError
_CLASH = FileExistsError, IsADirectoryError, NotADirectoryError


def _member_path(member: zipfile.ZipInfo) -> list[str]:
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        # macOS writes UTF-8 without saying so, and Chinese Windows its own code page.
        name = decode_name(member.orig_filename.encode("cp437"))
    return [part for part in re.split(r"[/\\\0]", name) if part not in ("", ".", "..")]


def _stated_members(archive: Path) -> int:
    """Return the count in a large archive's ZIP64 end record, or 0. `zipfile` would first list all the members."""
    with archive.open("rb") as file:
        file.seek(max(archive.stat().st_size - _TAIL_BYTES, 0))
        _, signature, record = file.read().rpartition(b"PK\x06\x06")
    return struct.unpack_from("<Q", record, 28)[0] if signature and record[52:56] == b"PK\x06\x07" else 0


def _unpack(archive: Path, scratch: Path) -> None:
    past_limit = ZbError(f"{archive} is past the limit: a million files, or 200 times its size when unpacked")
    if _stated_members(archive) > MAX_FILES:
        raise past_limit
    try:
        with zipfile.ZipFile(archive) as file:
            members = [member for member in file.infolist() if not member.filename.endswith(("/", "\\"))]
            size = sum(member.file_size for member in members)
            if len(members) > MAX_FILES or size > max(_MAX_EXPANSION * archive.stat().st_size, 2**28):
                raise past_limit
            if 2 * size > shutil.disk_usage(scratch).free:
                raise ZbError(f"{archive} unpacks to {size / 1e9:.1f} GB, and --out needs room for twice that")
            for member in members:
                path = scratch / utf8_path("/".join(_member_path(member)))
                path.parent.mkdir(parents=True, exist_ok=True)
                with file.open(member) as packed, path.open("xb") as plain:
                    shutil.copyfileobj(packed, plain)
    except (*_DAMAGE, *_CLASH) as error:
        raise ZbError(f"{archive} cannot be unpacked: {error}") from error


class LabelExport:
    """A labelling tool's export: a folder, a zip file, or one label file with what lies beside it."""

    def __init__(self, path: Path, scratch: Path | None = None) -> None:
        if not path.exists():
            raise ZbError(f"{path}: no such file or folder")
        self.scratch, self.zipped = scratch, path.suffix.lower() == ".zip" and path.is_file()
        whole = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        self.only = whole if not (path.is_dir() or self.zipped) else None
        self.root = whole.parent if self.only else whole
        if self.zipped:
            assert scratch is not None
            self.root = scratch / "zip"
            self.root.mkdir(parents=True)
            _unpack(path, self.root)
        self.tree = FileTree(self.root, confined=self.zipped)

    def name_of(self, photo: Path) -> Path:
        """Return a photo's path below the export's root, without any folder `images`."""
        inside = photo.relative_to(self.root).parts if photo.is_relative_to(self.root) else (photo.name,)
        return Path(readable("/".join(part for part in inside if folded(part) != "images")))
