"""The files of an export, and the search for the photo that a label file means."""

import os
import re
import shutil
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from zb_perception.errors import ZbError
from zb_perception.io.images import PHOTO_SUFFIXES
from zb_perception.io.sources import folded

_MAX_FILES, _MAX_EXPANSION, _UTF8_FLAG = 10**6, 200, 0x800
# Label Studio puts these before the name of an uploaded file, or of one that it fetched from a storage.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")


def _member_path(member: zipfile.ZipInfo) -> list[str]:
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        # macOS writes UTF-8 without saying so, and Chinese Windows its own code page.
        try:
            name = name.encode("cp437").decode()
        except UnicodeDecodeError:
            name = name.encode("cp437").decode("gb18030", "replace")
    return [part for part in re.split(r"[/\\]", name) if part not in ("", ".", "..")]


def _unpack(archive: Path, scratch: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as file:
            members = [member for member in file.infolist() if not member.filename.endswith(("/", "\\"))]
            size = sum(member.file_size for member in members)
            if len(members) > _MAX_FILES or size > max(_MAX_EXPANSION * archive.stat().st_size, 2**28):
                raise ZbError(f"{archive} is past the limit: a million files, or 200 times its size when unpacked")
            if 2 * size > shutil.disk_usage(scratch).free:
                raise ZbError(f"{archive} unpacks to {size / 1e9:.1f} GB, and --out needs room for twice that")
            for member in members:
                path = scratch.joinpath(*_member_path(member))
                path.parent.mkdir(parents=True, exist_ok=True)
                with file.open(member) as packed, path.open("xb") as plain:
                    shutil.copyfileobj(packed, plain)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, FileExistsError, IsADirectoryError) as error:
        raise ZbError(f"{archive} cannot be unpacked: {error}") from error


def _likeness(found: Path, parts: list[str], source: Path) -> tuple[int, int, int]:
    """Rank a photo by the folders that the stated path ends in, its nearness to the label file, and its name."""
    own = [folded(part) for part in found.parts]
    ending = len(os.path.commonprefix([own[::-1], parts[::-1]]))
    twin = folded(found.parent.name) in re.split(r"[\W_]", folded(f"{source.parent.name} {source.stem}"))
    return ending, len(os.path.commonprefix([found.parts, source.parts])), twin


class LabelExport:
    """A labelling tool's export: a folder, a zip file, or one label file with what lies beside it."""

    def __init__(self, path: Path, scratch: Path | None = None) -> None:
        if not path.exists():
            raise ZbError(f"{path}: no such file or folder")
        self.scratch, self.zipped = scratch, path.suffix.lower() == ".zip" and path.is_file()
        whole = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        self.only = whole if path.is_file() and not self.zipped else None
        self.root = whole.parent if self.only else whole
        if self.zipped:
            assert scratch is not None
            self.root = scratch / "zip"
            self.root.mkdir(parents=True)
            _unpack(path, self.root)
        self.used: set[Path] = set()
        """The photos that some label file has named."""

    @cached_property
    def files(self) -> list[Path]:
        """All its files but hidden ones, which include this import's scratch folder."""
        found: list[Path] = []
        for folder, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
            found += [Path(folder, name) for name in sorted(names) if name[0] != "."]
            if len(found) > _MAX_FILES:
                raise ZbError(f"{self.root} holds more than the limit of a million files")
        return found

    @cached_property
    def photos(self) -> list[Path]:
        """Those of its files that are photos."""
        return [file for file in self.files if file.suffix.lower() in PHOTO_SUFFIXES]

    @cached_property
    def _index(self) -> dict[tuple[str, str], list[Path]]:
        index = defaultdict(list)
        for photo in self.photos:
            stem = folded(photo.stem)
            for key in {("name", folded(photo.name)), ("stem", stem), ("bare", _UPLOAD_PREFIX.sub("", stem))}:
                index[key].append(photo)
            index[folded(photo.parent.name), stem].append(photo)
        return index

    def with_stem(self, stem: str) -> list[Path]:
        """Return the photos whose name without its suffix is `stem`, in any letter case."""
        return self._index.get(("stem", folded(stem)), [])

    def _candidates(self, stated: str) -> list[Path]:
        path = PureWindowsPath(folded(stated))
        keys = [(path.parent.name, path.stem), ("name", path.name), ("stem", path.stem), ("bare", path.stem)]
        keys.append(("stem", _UPLOAD_PREFIX.sub("", path.stem)))
        found = next(filter(None, map(self._index.get, keys)), [])
        return [photo for photo in found if folded(photo.name) == path.name] or found

    def find_photo(self, source: Path, *names: str) -> Path:
        """Return the photo that the label file `source` means by one of `names`.

        Those are paths or URLs, and may be another computer's. Raise `ZbError` if no photo fits, or several do.
        """
        for stated in filter(None, dict.fromkeys(form for name in names for form in (name, unquote(name)))):
            direct = Path(os.path.normpath(source.parent / stated.replace("\\", "/")))
            # A zip file comes from elsewhere, and must not reach into this computer's files.
            if os.path.isfile(direct) and (not self.zipped or direct.is_relative_to(self.root)):  # noqa: PTH113
                found = [direct]
            elif len(found := self._candidates(stated)) > 1:
                parts = list(PureWindowsPath(folded(stated)).parts)
                ranks = {photo: _likeness(photo, parts, source) for photo in found}
                best = max(ranks.values())
                found = [photo for photo in found if ranks[photo] == best]
            if len(found) > 1:
                raise ZbError(f"the photo {stated} could be {found[0]} or {found[1]}")
            if found:
                self.used.add(found[0])
                return found[0]
        raise ZbError(f"the photo {names[0][:200]} is not in {self.root}")

    def name_of(self, photo: Path) -> Path:
        """Return a photo's path below the export's root, without any folder `images`."""
        inside = photo.relative_to(self.root).parts if photo.is_relative_to(self.root) else (photo.name,)
        kept = [part for part in inside if folded(part) != "images"]
        return Path(unicodedata.normalize("NFC", "/".join(kept)))
