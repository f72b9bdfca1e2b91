"""Roboflow's augmented exports, whose flips and quarter turns spoil the classes that gravity defines."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from zb_perception.classes import BRANCHES
from zb_training.labelling.annotations import AnnotatedImage, ImportLog

_README, _README_BYTES = "README.roboflow.txt", 2**16
_TURNS = re.compile(rb"vertical flip|90-degree rotations")


def without_turned_branches(annotated_images: Sequence[AnnotatedImage], log: ImportLog) -> list[AnnotatedImage]:
    """Leave out the photos with branches that an export's README says were turned at random. Only `train` has them."""

    @cache
    def is_turned(folder: Path) -> bool:
        if folder.name == "train" and (readme := folder.with_name(_README)).is_file():
            with readme.open("rb") as file:
                return bool(_TURNS.search(file.read(_README_BYTES)))
        return False

    kept = []
    for annotated in annotated_images:
        if any(s.class_name in BRANCHES for s in annotated.shapes) and any(
            map(is_turned, annotated.source.parents[:2])
        ):
            reason = f"{_README} says that it may be flipped or turned, and gravity defines a branch's class"
            log.skip(annotated.source, str(annotated.name), f"{reason}; export again without those augmentations")
        else:
            kept.append(annotated)
    return kept
