"""The one rule that puts labels on photos. docs/data.md states it under "Which photo a label belongs to"."""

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
_AS_STATED, _OTHER_CASE, _OWN_NAME, _SEARCHED = range(4)
_SAME_NAME, _OTHER_PREFIX, _OTHER_SUFFIX = range(3)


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


class Pairing(NamedTuple):
    """A reference's photo or, with None, the reason for having none. A `remark` on a photo says how it was found."""

    photo: Path | None
    remark: str = ""


class _Reading(NamedTuple):
    photos: list[Path]
    rank: tuple[int, ...] = (_SEARCHED,)
    """The lowest rank wins a photo that several references lead to."""
    remark: str = ""


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


class _Reader:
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
                index[_SAME_NAME, name].append(photo)
                index[_OTHER_SUFFIX, _stem(name)].append(photo)
                if (bare := _UPLOAD_PREFIX.sub("", name)) != name:
                    index[_OTHER_PREFIX, bare].append(photo)
                    index[_OTHER_PREFIX, _stem(bare)].append(photo)
        return index

    @cached_property
    def _known_words(self) -> set[str]:
        """The words of the tree's folders. `row2` gives `row` too, which makes `row1` a word that matters."""
        words = {word for folder in self._tree.folders for word in self._words_of(folder)}
        return {*SPLITS, *words, *(word.rstrip("0123456789") for word in words)} - {""}

    def _words_of(self, folder: Path) -> Words:
        if folder not in self._words:
            self._words[folder] = words_of(os.path.relpath(folder, self._tree.root))
        return self._words[folder]

    def namesakes(self, reference: PhotoReference) -> dict[int, list[Path]]:
        """Return the photos anywhere in the tree that have the stated name, by how loosely they have it."""
        name = folded(unquote(reference.path.name))
        bare, find = _UPLOAD_PREFIX.sub("", name), lambda *key: self._index.get(key, [])
        if reference.any_suffix:
            prefixed = find(_OTHER_PREFIX, _stem(name)) + find(_OTHER_SUFFIX, _stem(bare))
            return {_SAME_NAME: find(_OTHER_SUFFIX, _stem(name)), _OTHER_PREFIX: prefixed}
        return {
            _SAME_NAME: find(_SAME_NAME, name),
            _OTHER_PREFIX: find(_OTHER_PREFIX, name) + find(_SAME_NAME, bare),
            _OTHER_SUFFIX: find(_OTHER_SUFFIX, _stem(name)) + find(_OTHER_SUFFIX, _stem(bare)) * (bare != name),
        }

    def _with_stem(self, folder: Path, stem: str) -> list[Path]:
        entries, names = self._tree.entries(folder), (folded(stem) + suffix for suffix in sorted(PHOTO_SUFFIXES))
        photos = [folder / own for name in names for own in entries.get(name, ())]
        return [photo for photo in photos if photo.stem == stem] or photos

    def in_place(self, reference: PhotoReference) -> _Reading:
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
            return _Reading(list(dict.fromkeys(stated + own)), (_AS_STATED if exact else _OTHER_CASE,), remark)
        remark = "the photo that it states is not there; it was put on the one of its own name"
        return _Reading(own, (_OWN_NAME,), remark * (not agree))

    def _expected_words(self, reference: PhotoReference) -> Words:
        """Return what a reference says about its photo's folder. Other computers' folders and file names say little."""
        folder, path = reference.source.parent, reference.path
        stated = Path(os.path.normpath(folder / path.parent.as_posix()))
        hints = () if reference.one_photo else words_of(reference.source.stem)
        if not path.anchor and stated.is_relative_to(self._tree.root):
            words = self._words_of(stated)
        else:
            words = self._words_of(folder)
            hints += words_of(path.parent.as_posix())[-1:]
        known = (word for word in hints if {word, word.rstrip("0123456789")} & self._known_words)
        return words + tuple(word for word in dict.fromkeys(known) if word not in words)

    def search(self, batch: Sequence[PhotoReference], placed: set[Path], in_use: set[Path]) -> list[_Reading]:
        """Read a batch none of whose photos is in place. They moved together, so one reading holds for all.

        `placed` holds the photos that other labels have found in place, and `in_use` their folders.
        """
        words, stated = self._expected_words(batch[0]), [folded(part) for part in batch[0].path.parent.parts]
        places = self._tree.locate(batch[0].source.parent, str(batch[0].path.parent))
        names = (name for place in places for name in self._tree.entries(place))
        has_photos = any(PureWindowsPath(name).suffix in PHOTO_SUFFIXES for name in names)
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
        # Where one name is in two folders, either could be the batch's, also for a name that only one of them has.
        doubted = {photo.parent for photos in found if len({p.parent for p in photos}) > 1 for photo in photos}
        if best and best[1]:  # The folder's words are not the batch's, so any sign of another owner rules it out.
            doubted |= {photo.parent for photos in found for photo in photos if has_photos or photo.parent in in_use}
        remark = "its photo is not where it says, and was found by name"
        return [
            _Reading(photos if len(photos) != 1 or photos[0].parent not in doubted else [], (_SEARCHED, *best), remark)
            for photos in found
        ]


def _read(references: Sequence[PhotoReference], reader: _Reader) -> list[_Reading]:
    readings, batches = [reader.in_place(reference) for reference in references], defaultdict(list)
    for number, reference in enumerate(references):
        batches[reference.batch].append(number)
    placed = {photo for reading in readings for photo in reading.photos}
    folders = {photo.parent for photo in placed}
    for numbers in batches.values():
        batch = [references[number] for number in numbers]
        # A photo with another suffix is the stated one only if all of that suffix were converted.
        kept = {references[n].path.suffix for n in numbers if readings[n].photos and readings[n].rank < (_OWN_NAME,)}
        for number, reference in zip(numbers, batch, strict=True):
            photos, rank, _ = readings[number]
            if rank == (_OWN_NAME,) and not reference.any_suffix and (suffix := reference.path.suffix) in kept:
                photos[:] = [photo for photo in photos if photo.suffix.lower() == suffix.lower()]
        if not batch[0].exact and not any(readings[number].photos for number in numbers):
            for number, reading in zip(numbers, reader.search(batch, placed, folders), strict=True):
                readings[number] = reading
    lost = {folded(r.path.stem) for r, reading in zip(references, readings, strict=True) if not reading.photos}
    for reference, reading in zip(references, readings, strict=True):
        # A photo in a folder that says nothing could as well be that of other labels which have lost theirs.
        if reading.rank[0] == _SEARCHED and reading.photos and reading.rank[2] and folded(reference.path.stem) in lost:
            reading.photos.clear()
        if reading.photos and reading.rank == (_OWN_NAME,) and reading.remark:
            reading.photos.extend(photo for photo in reader.namesakes(reference)[_SAME_NAME] if photo not in placed)
    return readings


def _missing(reference: PhotoReference, reader: _Reader) -> str:
    stated = (reference.path.stem + ".*" if reference.any_suffix else reference.stated)[:200]
    others = [] if reference.exact else [photo for photos in reader.namesakes(reference).values() for photo in photos]
    if others:
        return f"the photo {stated} is missing; {others[0]} may be another, so move it there only if it is this one"
    return f"the photo {stated} is missing"


def pair(references: Sequence[PhotoReference], tree: FileTree) -> list[Pairing]:
    """Return each reference's photo, if the files in `tree` allow only one reading, or else what stands in the way."""
    reader, rivals, pairings = _Reader(tree), defaultdict(list), []
    readings = _read(references, reader)
    for reference, reading in zip(references, readings, strict=True):
        if len(reading.photos) == 1:
            rivals[reading.photos[0]].append((reading.rank, reference))
    winners = {photo: min(claims) for photo, claims in rivals.items()}
    # One label file that states two paths means two photos.
    paths = defaultdict(set)
    for photo, claims in rivals.items():
        for rank, reference in claims:
            paths[photo, rank, reference.source].add(reference.path if rank[0] == _SEARCHED else None)
    for reference, (photos, rank, remark) in zip(references, readings, strict=True):
        if not photos:
            pairings.append(Pairing(None, _missing(reference, reader)))
        elif len(photos) > 1:
            pairings.append(Pairing(None, f"its photo could be {photos[0]} or {photos[1]}"))
        elif rank > winners[photos[0]][0]:
            other = winners[photos[0]][1]
            reason = f"the photo {reference.stated} is missing, and {photos[0]} is labelled by {other.source}"
            pairings.append(Pairing(None, reason))
        elif len(paths[photos[0], rank, reference.source]) > 1:
            pairings.append(Pairing(None, f"{photos[0]} could be {reference.stated} or another photo of that name"))
        else:
            pairings.append(Pairing(photos[0], remark))
    return pairings
