"""A photo's labels as a reader finds them, before it is known which photo they belong to."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from zb_perception.errors import ZbError
from zb_perception.io.pairing import Pairing, pair
from zb_perception.io.photo_references import PhotoReference
from zb_training.labelling.annotations import AnnotatedImage, ImportLog
from zb_training.labelling.label_export import LabelExport


class Labels(NamedTuple):
    """One photo's labels, and what their file says about the photo."""

    reference: PhotoReference
    what: str
    """What is lost if they are left out, for messages."""
    place: Callable[[Pairing], AnnotatedImage]
    """Builds the image. Unless the file embeds its photo, it calls `photo_of`."""


def photo_of(pairing: Pairing, advice: str = "") -> Path:
    """Return a pairing's photo. Raise `ZbError` with the reason, and `advice`, if it has none."""
    if pairing.photo is None:
        raise ZbError(pairing.remark + advice)
    return pairing.photo


def put_on_photos(
    export: LabelExport, found: Sequence[Labels], log: ImportLog
) -> tuple[list[AnnotatedImage], list[Pairing]]:
    """Pair all of an export's labels with photos at once. Return the images, and the pairing of each of `found`."""
    images, pairings = [], pair([labels.reference for labels in found], export.tree)
    for labels, pairing in zip(found, pairings, strict=True):
        with log.skipping(labels.reference.source, labels.what):
            images.append(labels.place(pairing))
            images[-1].original = pairing.photo
            if pairing.photo and pairing.remark:
                log.note(labels.reference.source, pairing.remark)
    return images, pairings
