"""Grouping the photos that belong on one side of a split."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from zb_perception.errors import ZbError
from zb_perception.io.file_names import folded
from zb_training.labelling.annotations import AnnotatedImage

_AUGMENTED = re.compile(
    r"(_(jpe?g|png|bmp))?\.rf\.[0-9a-z-]+$"  # Roboflow
    r"|([ _-]+(aug(mented)?|[hv]?flip(ped)?|mirror(ed)?|rot(ated?)?|blur(red)?|noise|bright(er|ness)?|dark(er)?"
    r"|contrast|copy|副本)[ _-]?\d*)+$"
)
_TREE = re.compile(r"(?:(?<![a-z])tree|树)[ _-]?\d+")
# `zb data label` numbers its files, and Label Studio gives each upload a prefix of its own.
_TOOL_PREFIX = re.compile(r"(?<![^/])(?:[0-9a-f]{8}(?:-|__)|\d{3,6}_)+(?=[^/]*$)")
_TIME_IN_NAME = re.compile(r"(?<!\d)(20\d{6})[_-]?(\d{6})")


def original_of(stem: str) -> str:
    """Return a file's stem without the suffixes that augmentation tools add."""
    return _AUGMENTED.sub("", folded(stem))


def _tree(annotated: AnnotatedImage, pattern: re.Pattern[str] | None) -> str | None:
    if pattern:
        found = pattern.search(annotated.name.as_posix())
        return found[found.lastindex or 0] if found else None
    if "tree" in annotated.extra:
        return str(annotated.extra["tree"])
    # What stands before the number may name the row.
    name = _TOOL_PREFIX.sub("", folded(annotated.name.as_posix()))
    return name[: found.end()] if (found := _TREE.search(name)) else None


def _taken(annotated: AnnotatedImage) -> float | None:
    if isinstance(taken := annotated.extra.get("taken"), int | float):
        return taken
    try:
        found = _TIME_IN_NAME.search(annotated.name.stem)
        when = found and datetime.strptime(found[1] + found[2], "%Y%m%d%H%M%S")
    except ValueError:
        return None
    return when.replace(tzinfo=UTC).timestamp() if when else None


def _sharing(keys: Iterable[object]) -> Iterator[tuple[int, int]]:
    first: dict[object, int] = {}
    return ((first.setdefault(key, number), number) for number, key in enumerate(keys) if key is not None)


def related_pairs(
    annotated_images: Sequence[AnnotatedImage], tree_pattern: str | None, burst_seconds: float
) -> list[tuple[int, int]]:
    """Return index pairs of photos that share an original, a tree or, if no tree is named, a burst."""
    try:
        pattern = re.compile(tree_pattern) if tree_pattern else None
    except re.error as error:
        raise ZbError(f"--tree-pattern is not a regular expression: {error}") from error
    trees, stems = (
        [_tree(annotated, pattern) for annotated in annotated_images],
        [annotated.name.stem for annotated in annotated_images],
    )
    if pattern and not any(trees):
        raise ZbError(f"--tree-pattern matches no photo's name, such as {annotated_images[0].name}")
    # Plain names such as 1.jpg recur from folder to folder, so a name counts only if some copy was made from it.
    copied = {original for stem in stems if (original := original_of(stem)) != folded(stem)}
    pairs = [*_sharing(trees), *_sharing(name if (name := original_of(stem)) in copied else None for stem in stems)]
    times = [
        (taken, i)
        for i, annotated in enumerate(annotated_images)
        if not trees[i] and (taken := _taken(annotated)) is not None
    ]
    times.sort()
    return pairs + [(a[1], b[1]) for a, b in zip(times, times[1:], strict=False) if b[0] - a[0] < burst_seconds]


def tells_trees_apart(annotated_images: Sequence[AnnotatedImage], tree_pattern: str | None) -> bool:
    """Return whether any photo has a tree or a time by which to group it."""
    return bool(tree_pattern) or any(_tree(own, None) or _taken(own) is not None for own in annotated_images)


def groups_of(count: int, pairs: Sequence[tuple[int, int]]) -> list[list[int]]:
    """Return the connected groups of `count` items that `pairs` link."""
    ends = np.array(pairs, int).reshape(-1, 2).T
    total, labels = connected_components(coo_matrix((np.ones(len(pairs)), ends), (count, count)), directed=False)
    groups: list[list[int]] = [[] for _ in range(total)]
    for number, label in enumerate(labels.tolist()):
        groups[label].append(number)
    return groups
