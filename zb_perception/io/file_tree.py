"""The files below a folder, and lookups among them that ignore letter case."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from zb_perception.errors import ZbError
from zb_perception.io.file_names import folded

MAX_FILES = 10**6


class FileTree:
    """The files below `root`, without hidden ones. Each folder is read when it is first needed."""

    def __init__(self, root: Path, *, confined: bool = False) -> None:
        """A `confined` tree came from elsewhere, as a zip file does, and no path in it may lead out of `root`."""
        self.root, self.confined = root, confined
        self._listings: dict[str, dict[str, list[str]]] = {}

    @cached_property
    def folders(self) -> dict[Path, list[str]]:
        """Each folder, with the names of its files. Raise `ZbError` as soon as the limit is passed."""
        found, seen, waiting, count = dict[Path, list[str]](), set(), [self.root], 0
        while waiting:
            if (real := os.path.realpath(folder := waiting.pop())) in seen or not os.access(folder, os.R_OK):
                continue
            seen.add(real)
            names, inner = list[str](), list[str]()
            with os.scandir(folder) as entries:
                for entry in entries:
                    if (count := count + 1) > MAX_FILES:
                        raise ZbError(f"{self.root} holds more than the limit of a million files")
                    if entry.name[0] != "." and entry.name != "__MACOSX":
                        (inner if entry.is_dir() else names).append(entry.name)
            found[folder] = sorted(names)
            waiting += [folder / name for name in sorted(inner, reverse=True)]
        return found

    @cached_property
    def files(self) -> list[Path]:
        """All its files, folder by folder, in the order of their names."""
        return [folder / name for folder, names in self.folders.items() for name in names]

    def entries(self, folder: Path) -> dict[str, list[str]]:
        """Return the names in any folder, by their folded form. A missing folder has none."""
        if (key := str(folder)) not in self._listings:
            self._listings[key] = names = defaultdict[str, list[str]](list)
            if os.path.isdir(key) and os.access(key, os.R_OK):  # noqa: PTH112
                for name in sorted(os.listdir(key)):  # noqa: PTH208
                    names[folded(name)].append(name)
        return self._listings[key]

    def locate(self, folder: Path, stated: str) -> list[Path]:
        """Return what the path `stated` names when read from `folder`, with either slash and in any letter case."""
        path = Path(os.path.normpath(folder / stated.replace("\\", "/")))
        if self.confined and not path.is_relative_to(self.root):
            return []
        if os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises on a name that is too long)
            return [path]
        found = [Path(path.anchor)]
        for part in path.parts[1:]:
            exact = [parent / part for parent in found if os.path.exists(parent / part)]  # noqa: PTH110
            found = exact or [parent / name for parent in found for name in self.entries(parent).get(folded(part), ())]
        return found
