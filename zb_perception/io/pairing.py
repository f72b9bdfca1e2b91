"""The one rule that puts labels on photos. docs/data.md states it under "Which photo a label belongs to"."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from zb_perception.io.file_names import folded
from zb_perception.io.file_tree import FileTree
from zb_perception.io.photo_references import OWN_NAME, SAME_NAME, SEARCHED, PhotoReference, Reading, ReferenceReader


class Pairing(NamedTuple):
    """A reference's photo or, with None, the reason for having none. A `remark` on a photo says how it was found."""

    photo: Path | None
    remark: str = ""


def _read(references: Sequence[PhotoReference], reader: ReferenceReader) -> list[Reading]:
    readings, batches = [reader.in_place(reference) for reference in references], defaultdict(list)
    for number, reference in enumerate(references):
        batches[reference.batch].append(number)
    placed = {photo for reading in readings for photo in reading.photos}
    folders = {photo.parent for photo in placed}
    for numbers in batches.values():
        batch = [references[number] for number in numbers]
        # A photo with another suffix is the stated one only if all of that suffix were converted.
        kept = {references[n].path.suffix for n in numbers if readings[n].photos and readings[n].rank < (OWN_NAME,)}
        for number, reference in zip(numbers, batch, strict=True):
            photos, rank, _ = readings[number]
            if rank == (OWN_NAME,) and not reference.any_suffix and (suffix := reference.path.suffix) in kept:
                photos[:] = [photo for photo in photos if photo.suffix.lower() == suffix.lower()]
        if not batch[0].exact and not any(readings[number].photos for number in numbers):
            for number, reading in zip(numbers, reader.search(batch, placed, folders), strict=True):
                readings[number] = reading
    lost = {folded(r.path.stem) for r, reading in zip(references, readings, strict=True) if not reading.photos}
    for reference, reading in zip(references, readings, strict=True):
        # A photo in a folder that says nothing could as well be that of other labels which have lost theirs.
        if reading.photos and reading.in_unrelated_folder and folded(reference.path.stem) in lost:
            reading.photos.clear()
        if reading.photos and reading.rank == (OWN_NAME,) and reading.remark:
            reading.photos.extend(photo for photo in reader.namesakes(reference)[SAME_NAME] if photo not in placed)
    return readings


def _missing(reference: PhotoReference, reader: ReferenceReader) -> str:
    stated = (reference.path.stem + ".*" if reference.any_suffix else reference.stated)[:200]
    others = [] if reference.exact else [photo for photos in reader.namesakes(reference).values() for photo in photos]
    if others:
        return f"the photo {stated} is missing; {others[0]} may be another, so move it there only if it is this one"
    return f"the photo {stated} is missing"


def pair(references: Sequence[PhotoReference], tree: FileTree) -> list[Pairing]:
    """Return each reference's photo, if the files in `tree` allow only one reading, or else what stands in the way."""
    reader, rivals, pairings = ReferenceReader(tree), defaultdict(list), []
    readings = _read(references, reader)
    for reference, reading in zip(references, readings, strict=True):
        if len(reading.photos) == 1:
            rivals[reading.photos[0]].append((reading.rank, reference))
    winners = {photo: min(claims) for photo, claims in rivals.items()}
    # One label file that states two paths means two photos.
    paths = defaultdict(set)
    for photo, claims in rivals.items():
        for rank, reference in claims:
            paths[photo, rank, reference.source].add(reference.path if rank[0] == SEARCHED else None)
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
