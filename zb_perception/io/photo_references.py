"""What label files say about their photos, and the photos that each could mean."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from zb_perception.io.file_names import folded
from zb_perception.io.file_tree import FileTree
from zb_perception.io.folder_words import SPLITS, Words, contradict, words_of
from zb_perception.io.images import PHOTO_SUFFIXES

# Label Studio puts this before the name of a file that it stores. Eight digits that start with 20 are a date.
_UPLOAD_PREFIX = re.compile(r"^(?!20\d{6})[0-9a-f]{8}(-|__)")
_AS_STATED, _OTHER_CASE, OWN_NAME, SEARCHED = range(4)
SAME_NAME, _OTHER_PREFIX, _OTHER_SUFFIX = range(3)


class PhotoReference(NamedTuple):
    """What a label file says about its photo."""

    source: Path
    """The label file, as an absolute path."""
    stated: str
    """The photo's path from the label file's folder, or on another computer."""
    one_photo: bool = False
    """The file labels one photo, so its own name says something too."""
    any_suffix: bool = False
    """`stated` ends in the label file's suffix, since the format does not give the photo's."""
    exact: bool = False
    """The file is a data set that `zb` wrote, so nothing is searched for."""

    @property
    def path(self) -> PureWindowsPath:
        return PureWindowsPath(self.stated)

    @property
    def batch(self) -> tuple[Path, PureWindowsPath]:
        """Equal for the references whose photos lay in one folder when they were labelled."""
        return self.source.parent if self.one_photo else self.source, self.path.parent


class Reading(NamedTuple):
    """The photos that a reference could mean, and how they were found."""

    photos: list[Path]
    rank: tuple[int, ...] = (SEARCHED,)
    """The lowest rank wins a photo that several references lead to."""
    remark: str = ""

    @property
    def in_unrelated_folder(self) -> bool:
        """A search found it in a folder whose words are not those of the reference."""
        return len(self.rank) > 2 and bool(self.rank[2])


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


class ReferenceReader:
    """Gives each reference the photos that it could mean."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._words: dict[Path, Words] = {}

    @cached_property
    def _index(self) -> dict[tuple[int, str], list[Path]]:
        index = defaultdict(list)
        for photo in self._tree.files:
            if photo.suffix.lower() in PHOTO_SUFFIXES:
                name = folded(unquote(photo.name))
                index[SAME_NAME, name].append(photo)
                index[_OTHER_SUFFIX, _stem(name)].append(photo)
                if (bare := _UPLOAD_PREFIX.sub("", name)) != name:
                    index[_OTHER_PREFIX, bare].append(photo)
                    index[_OTHER_PREFIX, _stem(bare)].append(photo)
        return index

    @cached_property
    def _known_words(self) -> set[str]:
        """The words of the tree's folders. `row2` gives `row` and `val` gives `train`, so that siblings count."""
        words = {word for folder in self._tree.folders for word in self._words_of(folder)}
        words |= set() if words.isdisjoint(SPLITS) else set(SPLITS)
        return {*words, *(word.rstrip("0123456789") for word in words)} - {""}

    def _words_of(self, folder: Path) -> Words:
        if folder not in self._words:
            self._words[folder] = tuple(dict.fromkeys(words_of(os.path.relpath(folder, self._tree.root))))
        return self._words[folder]

    def namesakes(self, reference: PhotoReference) -> dict[int, list[Path]]:
        """Return the photos anywhere in the tree that have the stated name, by how loosely they have it."""
        name = folded(unquote(reference.path.name))
        bare, find = _UPLOAD_PREFIX.sub("", name), lambda *key: self._index.get(key, [])
        if reference.any_suffix:
            prefixed = find(_OTHER_PREFIX, _stem(name)) + find(_OTHER_SUFFIX, _stem(bare))
            return {SAME_NAME: find(_OTHER_SUFFIX, _stem(name)), _OTHER_PREFIX: prefixed}
        return {
            SAME_NAME: find(SAME_NAME, name),
            _OTHER_PREFIX: find(_OTHER_PREFIX, name) + find(SAME_NAME, bare),
            _OTHER_SUFFIX: find(_OTHER_SUFFIX, _stem(name)) + find(_OTHER_SUFFIX, _stem(bare)) * (bare != name),
        }

    def _with_stem(self, folder: Path, stem: str) -> list[Path]:
        entries, names = self._tree.entries(folder), (folded(stem) + suffix for suffix in sorted(PHOTO_SUFFIXES))
        photos = [folder / own for name in names for own in entries.get(name, ())]
        return [photo for photo in photos if photo.stem == stem] or photos

    def in_place(self, reference: PhotoReference) -> Reading:
        """Read a reference by the path that it states, and by the name of its label file."""
        folder, path = reference.source.parent, reference.path
        if reference.any_suffix:
            stated = [p for f in self._tree.locate(folder, str(path.parent)) for p in self._with_stem(f, path.stem)]
        else:
            stated = [photo for photo in self._tree.locate(folder, reference.stated) if not photo.is_dir()]
        agree = folded(reference.source.stem) in (folded(path.stem), folded(path.name))
        own = self._with_stem(folder, reference.source.stem) if reference.one_photo and not (stated and agree) else []
        if stated:
            exact = reference.any_suffix or stated[0].name == path.name
            remark = "named after no photo; it was put on the one that it states" * (reference.one_photo and not agree)
            return Reading(list(dict.fromkeys(stated + own)), (_AS_STATED if exact else _OTHER_CASE,), remark)
        remark = "the photo that it states is not there; it was put on the one of its own name"
        return Reading(own, (OWN_NAME,), remark * (not agree))

    def _expected_words(self, reference: PhotoReference) -> Words:
        """Return what a reference says about its photo's folder. Other computers' folders and file names say little."""
        folder, path = reference.source.parent, reference.path
        stated = Path(os.path.normpath(folder / path.parent.as_posix()))
        hints = () if reference.one_photo else words_of(reference.source.stem)
        if not path.anchor and stated.is_relative_to(self._tree.root):
            words = tuple(dict.fromkeys(self._words_of(stated) + self._words_of(folder)))
        else:
            words = self._words_of(folder)
            hints += words_of(path.parent.as_posix())[-1:]
        known = (word for word in hints if {word, word.rstrip("0123456789")} & self._known_words)
        return words + tuple(word for word in dict.fromkeys(known) if word not in words)

    def _confusable(self, folders: set[Path]) -> set[Path]:
        """Return those of several folders that share a photo's name. A batch's other names may then be in either."""
        holders = defaultdict(set)
        for folder in folders if len(folders) > 1 else ():
            for name in self._tree.entries(folder):
                if PureWindowsPath(name).suffix in PHOTO_SUFFIXES:
                    # Bare numbers start again in each folder, so all count as one name.
                    holders["" if _stem(name).isdecimal() else _stem(name)].add(folder)
        return {folder for own in holders.values() if len(own) > 1 for folder in own}

    def search(self, batch: Sequence[PhotoReference], placed: set[Path], in_use: set[Path]) -> list[Reading]:
        """Read a batch none of whose photos is in place. They moved together, so one reading holds for all.

        `placed` holds the photos that other labels have found in place, and `in_use` their folders.
        """
        words, stated = self._expected_words(batch[0]), [folded(part) for part in batch[0].path.parent.parts]
        places = self._tree.locate(batch[0].source.parent, str(batch[0].path.parent))
        names = (name for place in places for name in self._tree.entries(place))
        has_photos = batch[0].one_photo and any(PureWindowsPath(name).suffix in PHOTO_SUFFIXES for name in names)
        ranks: dict[Path, tuple[int, ...] | None] = {}

        def rank(folder: Path) -> tuple[int, ...] | None:
            if folder not in ranks:
                own = self._words_of(folder)
                ending = len(os.path.commonprefix([list(map(folded, folder.parts[::-1])), stated[::-1]]))
                ranks[folder] = None if contradict(own, words) else (own != words, -len(set(own) & set(words)), -ending)
            return ranks[folder]

        options = [
            {
                photo: (looseness, *place)
                for looseness, photos in sorted(self.namesakes(reference).items(), reverse=True)
                for photo in photos
                if (place := rank(photo.parent)) and not (place[0] and photo in placed)
            }
            for reference in batch
        ]
        best = min((own for option in options for own in option.values()), default=())
        found = [[photo for photo, own in option.items() if own == best] for option in options]
        doubted = self._confusable({photo.parent for photos in found for photo in photos})
        if best and best[1]:  # The folder's words are not the batch's, so any sign of another owner rules it out.
            doubted |= {photo.parent for photos in found for photo in photos if has_photos or photo.parent in in_use}
        remark = "its photo is not where it says, and was found by name"
        return [
            Reading(photos if len(photos) != 1 or photos[0].parent not in doubted else [], (SEARCHED, *best), remark)
            for photos in found
        ]
