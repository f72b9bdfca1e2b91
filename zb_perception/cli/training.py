"""Commands that need the `train` extra."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from zb_perception.cli.common import Frames, Json, Overrides, report
from zb_perception.extras import training_module
from zb_perception.io.sources import sample_photos


def train(
    recipe: Annotated[str, typer.Argument(help="A shipped recipe, such as `lite`, or a YAML file.")],
    data: Annotated[Path, typer.Option(help="COCO file to train on.")],
    out: Annotated[Path, typer.Option(help="Folder for the run. The same command again resumes it.")],
    val: Annotated[Path | None, typer.Option(help="COCO file that picks the best checkpoint.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Fit the whole schedule into this time.")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train a model on COCO data."""
    loaded = training_module("recipe").load_recipe(recipe, overrides or ())
    report(training_module("fit").train(loaded, data, out, val, minutes, device), as_json)


def export(
    run: Annotated[Path, typer.Argument(help="Folder of a training run.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    checkpoint: Annotated[Literal["best", "last"] | None, typer.Option(help="Default: best, if there is one.")] = None,
    frames: Frames = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Write a run's model file, if it reproduces the torch model's detections."""
    module = training_module("export")
    report(module.export(run, out, checkpoint, sample_photos(frames or ()), overrides or ()), as_json)
