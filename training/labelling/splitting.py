"""`zb data split`: whole groups of related photos to training, validation and test."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.io import atomic
from zb_training.labelling import near_duplicates
from zb_training.labelling.annotations import ImportLog
from zb_training.labelling.data_sets import (
    check_photo_size,
    classes_of,
    count_instances,
    flatten_all,
    read_set,
    write_set,
)
from zb_training.labelling.grouping import groups_of, related_pairs, tells_trees_apart

_PARTS, _TRIES = ("train", "val", "test"), 20


def _deal(loads: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Assign each group to a part. `loads` [groups, 1 + classes] counts its photos and its instances of each class.

    Large groups go first, each where it upsets the shares least. The fairest of several tries is returned.
    """
    loads, tries = loads / loads.sum(0), []
    weights = np.r_[max(loads.shape[1] - 1, 1), np.ones(loads.shape[1] - 1)]
    for _ in range(_TRIES):
        parts, held = np.zeros(len(loads), int), np.zeros((len(shares), loads.shape[1]))
        order = np.argsort(-loads[:, 0] * rng.uniform(0.5, 1, len(loads)))
        for left, group in zip(range(len(order), 0, -1), order, strict=True):
            empty = held[:, 0] == 0
            parts[group] = (
                empty.argmax()
                if left <= empty.sum()
                else ((2 * held + loads[group]) @ (weights * loads[group]) / shares).argmin()
            )
            held[parts[group]] += loads[group]
        tries.append((float(np.abs(held / shares[:, None] - 1).sum() + 10 * (held[0] == 0).sum()), parts))
    return min(tries, key=lambda attempt: attempt[0])[1]


def split(
    source: Path, out: Path, ratio: str, seed: int = 0, tree_pattern: str | None = None, burst_seconds: float = 10
) -> dict[str, Any]:
    """Write train.json, val.json and perhaps test.json into `out`. They point to the photos where they are."""
    if not re.fullmatch(r"[1-9]\d{0,5}(:[1-9]\d{0,5}){1,2}", ratio):
        raise ZbError(f"--ratio: expected two or three whole numbers, such as 4:1 or 8:1:1, got {ratio}")
    paths = [out / f"{name}.json" for name in _PARTS]
    for path in paths:
        atomic.refuse_to_overwrite(path)
    shares, annotated_images, log = np.array(ratio.split(":"), float), read_set(source), ImportLog()
    for annotated in annotated_images:
        with log.skipping(annotated.photo, "the photo"):
            check_photo_size(annotated)
        flatten_all(annotated, log)
    if log.skipped:
        raise ZbError(f"{log.first()}; `zb data import` mends such labels, or leaves them out")
    pairs, photos = (
        related_pairs(annotated_images, tree_pattern, burst_seconds),
        [annotated.photo for annotated in annotated_images],
    )
    features = [near_duplicates.Features.of(photo) for photo in tqdm(photos, unit="photo", disable=None)]
    groups = [
        [annotated_images[i] for i in group]
        for group in groups_of(len(annotated_images), [*pairs, *near_duplicates.duplicate_pairs(features)])
    ]
    if len(groups) < len(shares):
        raise ZbError(
            f"the {len(annotated_images)} photos are of only {len(groups)} scenes or trees, too few for "
            f"{len(shares)} parts; add photos of other trees, or see --tree-pattern and --burst-seconds"
        )
    classes = classes_of(annotated_images)
    loads = [[len(group), *(count_instances(group)[name] for name in classes)] for group in groups]
    parts = _deal(np.array(loads), shares / shares.sum(), np.random.default_rng(seed))
    summary: dict[str, Any] = {"groups": len(groups), "largest_group": max(map(len, groups)), "warnings": []}
    if not tells_trees_apart(annotated_images, tree_pattern):
        summary["warnings"].append("no photo names its tree or its time, so views of one tree may be in two parts")
    for number, path in enumerate(paths[: len(shares)]):
        chosen = [annotated for group, part in zip(groups, parts, strict=True) if part == number for annotated in group]
        write_set(path, chosen, classes, f"part of {source.name}, by zb data split")
        counts = count_instances(chosen)
        summary[path.stem] = {"file": str(path), "photos": len(chosen), "instances": dict(counts)}
        summary["warnings"] += [f"{path.name} has no {name}" for name in classes if not counts[name]]
    return summary
