"""An ablation grid: rows of recipe overrides, each to be trained with several seeds."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError
from zb_training.recipe import Recipe, load_recipe, read_settings, shipped


class _Grid(Schema):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    recipe: str
    seeds: tuple[int, ...] = Field((0, 1, 2), min_length=1)
    set: dict[str, Any] = Field(default_factory=dict)
    rows: dict[str, dict[str, Any] | None] = Field(min_length=1)


@dataclass(frozen=True)
class Row:
    """One row of a grid: recipes to train, by seed, or the results file of another program."""

    name: str
    recipes: dict[int, Recipe]
    results: Path | None = None

    def folder(self, out: Path, seed: int) -> Path:
        """Return the folder of one seed's run. Its name is safe and unique, whatever the row is called."""
        stem = re.sub(r"\W+", "-", self.name).strip("-")[:40]
        return out / "runs" / f"{stem}-{hashlib.sha256(self.name.encode()).hexdigest()[:6]}" / f"seed{seed}"


def load_grid(name_or_path: str, seeds: tuple[int, ...], overrides: Mapping[str, Any]) -> list[Row]:
    """Load a grid and check every recipe, so that a typing error in the last row shows before any training."""
    path, values = read_settings("ablations", name_or_path)
    grid, rows = _Grid.parse(values, source=path), []
    for name, given in grid.rows.items():
        changes = dict(given or {})
        if "results" in changes:
            if len(changes) > 1:
                raise ZbError(f"{path}: row {name} has `results`, so it takes nothing else")
            rows.append(Row(name, {}, path.parent / str(changes["results"]).replace("\\", "/")))
            continue
        base = str(changes.pop("recipe", grid.recipe))
        source = base if base in shipped("recipes") else path.parent / base.replace("\\", "/")
        # What a row varies outranks the command line, or the rows would all come out the same.
        changes = grid.set | dict(overrides) | changes
        rows.append(Row(name, {s: load_recipe(source, changes | {"schedule.seed": s}) for s in seeds or grid.seeds}))
    return rows
