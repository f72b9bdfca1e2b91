"""Which photo each of another program's detections belongs to."""

import filecmp
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PureWindowsPath

from zb_perception.errors import ZbError
from zb_perception.io.coco import DataSet
from zb_perception.io.file_names import folded
from zb_perception.io.file_tree import FileTree
from zb_perception.io.folder_words import contradict, words_of

Numbers = dict[str, int]
"""Photo numbers, from 1, by what a results file calls each."""
_MIN_AGREEMENT, _MIN_LEAD = 0.5, 3
_log = logging.getLogger(__name__)


def _shared_ending(stated: str, photo: Path) -> int:
    pairs = zip(PureWindowsPath(stated).parts[::-1], photo.parts[::-1], strict=False)
    return [*(folded(a) == folded(b) for a, b in pairs), False].index(False)


def _is_another(stated: Path, photo: Path) -> bool:
    """Return whether a file on this computer is neither `photo` nor a copy in a folder that could be its own."""
    return contradict(words_of(stated.parent.name), words_of(photo.parent.name)) and not filecmp.cmp(stated, photo)


def by_name(names: Iterable[str], folder: Path, data: DataSet) -> Numbers:
    """Match file names by their path from `folder`, or else by the longest ending that fits one photo alone."""
    tree, numbers, claims, namesakes = FileTree(folder), dict[Path, int](), defaultdict(list), defaultdict(list)
    for number, photo in enumerate(data.photos, 1):
        numbers.setdefault(photo.path.resolve(), number)
        namesakes[folded(photo.path.name)].append((number, photo.path))
    for name in dict.fromkeys(names):
        files = [file.resolve() for file in tree.locate(folder, name) if file.is_file()]
        if exact := [numbers[file] for file in files if file in numbers]:
            claims[exact[0]].append((float("inf"), name))
            continue
        fits = sorted(
            (_shared_ending(name, photo), number)
            for number, photo in namesakes[folded(PureWindowsPath(name).name)]
            if not any(_is_another(file, photo) for file in files)
        )
        if fits and (len(fits) == 1 or fits[-2][0] < fits[-1][0]):
            claims[fits[-1][1]].append((fits[-1][0], name))
    found = {}
    for number, rivals in claims.items():
        rivals.sort()
        if len(rivals) == 1 or rivals[-2][0] < rivals[-1][0]:
            found[rivals[-1][1]] = number
    return found


def _unique(keys: Sequence[str]) -> Numbers:
    numbers: Numbers = {}
    for number, key in enumerate(keys, 1):
        numbers[key] = 0 if key in numbers else number
    return {key: number for key, number in numbers.items() if number}


def by_id(ids: Iterable[str], data: DataSet, agreement: Callable[[Numbers], float]) -> Numbers:
    """Match image ids as the set's own or, as Ultralytics writes them, as the photos' names: 0002.jpg is 2.

    If both fit and differ, `agreement` must settle it: the share of the best detections that lie on a label.
    """
    wanted, stems = set(ids), [photo.path.stem for photo in data.photos]
    as_numbers = _unique([stem.lstrip("0") or "0" if stem.isdecimal() else stem for stem in stems])
    readings = {"ids": _unique([photo.id for photo in data.photos]), "file names": as_numbers | _unique(stems)}
    readings = {name: {key: own[key] for key in wanted & own.keys()} for name, own in readings.items()}
    if readings["ids"] == readings["file names"] or min(map(len, readings.values())) < len(wanted):
        return max(readings.values(), key=len)
    (worse, _), (better, name) = sorted((agreement(numbers), name) for name, numbers in readings.items())
    if better < max(_MIN_AGREEMENT, _MIN_LEAD * worse):
        raise ZbError(
            f"its image ids could be those of {data.path}, or the photos' file names, which give other photos; "
            "add `file_name` to each result"
        )
    _log.warning("the results' image ids were read as the photos' %s: only then do they lie on the labels", name)
    return readings[name]
