"""Writing COCO files: data sets, generated sets and predictions."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from zb_perception.io import atomic
from zb_perception.io.coco import categories


class CocoWriter:
    """Collects images and their annotations, and numbers both from 1. Category i + 1 is `classes[i]`."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self._classes = classes
        self.images: list[dict[str, Any]] = []
        self.annotations: list[dict[str, Any]] = []

    def add(self, image: dict[str, Any], annotations: Iterable[dict[str, Any]]) -> None:
        """Add an image's record and those of its objects, which need no ids."""
        self.images.append({"id": len(self.images) + 1, **image})
        for record in annotations:
            self.annotations.append({"id": len(self.annotations) + 1, **record, "image_id": len(self.images)})

    def instance_counts(self) -> dict[str, int]:
        """Return the number of objects of each class, without crowd regions."""
        found = [record["category_id"] for record in self.annotations if not record["iscrowd"]]
        return {name: found.count(number) for number, name in enumerate(self._classes, 1)}

    def write(self, path: Path, format_version: int, info: dict[str, Any]) -> None:
        """Write the file atomically. Its `info` starts with the version of our additions to COCO."""
        content = {
            "info": {"format_version": format_version, **info},
            "categories": categories(self._classes),
            "images": self.images,
            "annotations": self.annotations,
        }
        atomic.write_bytes(path, json.dumps(content).encode())
