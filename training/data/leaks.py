"""Refusing a validation or test set that overlaps the training set."""

from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from zb_perception.errors import ZbError
from zb_perception.io.coco import DataSet
from zb_training.labelling import near_duplicates


def _twins(data: DataSet, held_out: DataSet) -> Iterator[tuple[Path, Path]]:
    paths = [photo.path.resolve() for photo in held_out.photos]
    same = set(paths)
    if shared := [(photo.path, photo.path) for photo in data.photos if photo.path.resolve() in same]:
        yield from shared
        return
    if data.generated and held_out.generated:
        # Generated photos are named after their seed and tree.
        trees = {path.stem.rpartition("_")[0]: path for path in paths}
        yield from ((p.path, trees[tree]) for p in data.photos if (tree := p.path.stem.rpartition("_")[0]) in trees)
        return
    index = near_duplicates.Index([near_duplicates.Features.of(path) for path in paths])
    for photo in tqdm(data.photos, "looking for overlap", unit="photo", leave=False, disable=None):
        if twin := index.duplicate_of(photo.path):
            yield photo.path, twin


def refuse_leak(data: DataSet, held_out: DataSet) -> None:
    """Raise `ZbError` if `held_out` has photos of `data`, or near-duplicates of them."""
    if twins := dict(_twins(data, held_out)):
        own, twin = min(twins.items())
        raise ZbError(
            f"{held_out.path} shares {len(twins)} photos with the training set, or copies or views of them, such as "
            f"{twin}{f' and {own}' * (own.resolve() != twin.resolve())}; `zb data split` keeps those on one side"
        )
