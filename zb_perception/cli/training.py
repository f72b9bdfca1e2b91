"""Commands that need the `train` extra."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from zb_perception.cli.common import Frames, Json, Overrides, report
from zb_perception.common.extras import needs_training


def _parsed(overrides: list[str] | None) -> dict[str, Any]:
    from zb_perception.io.yaml_text import parse_overrides

    return parse_overrides(overrides or ())


def train(
    recipe: Annotated[str, typer.Argument(help="A shipped recipe, such as `lite`, or a YAML file.")],
    data: Annotated[Path, typer.Option(help="COCO file to train on.")],
    out: Annotated[Path, typer.Option(help="Folder for the run. The same command again resumes it.")],
    val: Annotated[Path | None, typer.Option(help="COCO file that picks the best checkpoint.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Fit the whole schedule into this time.")] = None,
    teacher: Annotated[Path | None, typer.Option(help="A better model, file or run, to label --unlabelled.")] = None,
    unlabelled: Annotated[list[Path] | None, typer.Option(help="Photos, videos or a bag; repeat it for more.")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train a model on COCO data."""
    with needs_training():
        from zb_training.fitting import fit
        from zb_training.recipe import load_recipe

    settings = load_recipe(recipe, _parsed(overrides))
    if summary := fit.train(settings, data, out, val, minutes, device, teacher=teacher, unlabelled=unlabelled or ()):
        report(summary, as_json)


def export(
    run: Annotated[Path, typer.Argument(help="Folder of a training run, or `strong-starter`.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    checkpoint: Annotated[Literal["best", "last"] | None, typer.Option(help="Default: best, if there is one.")] = None,
    half: Annotated[bool, typer.Option("--half", help="Store the weights as float16, in half the space.")] = False,
    weights: Annotated[Path | None, typer.Option(help="Also write a .safetensors file to fine-tune from.")] = None,
    int8: Annotated[Path | None, typer.Option(help="COCO file on which to calibrate and check int8, for CPUs.")] = None,
    frames: Frames = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Write a run's model file, if it reproduces the torch model's detections."""
    from zb_perception.io.sources import sample_photos

    with needs_training():
        from zb_training.export import exporter

    photos = sample_photos(frames or ())
    summary = exporter.export(run, out, checkpoint, photos, _parsed(overrides), half=half, weights=weights, int8=int8)
    report(summary, as_json)


def ablate(
    grid: Annotated[str, typer.Argument(help="A shipped grid, such as `cluster-table4`, or a YAML file.")],
    data: Annotated[Path, typer.Option(help="COCO file to train on.")],
    test: Annotated[Path, typer.Option(help="COCO file that the table reports on.")],
    out: Annotated[Path, typer.Option(help="Folder for runs and table. The same command again resumes it.")],
    val: Annotated[Path | None, typer.Option(help="COCO file that picks each run's best checkpoint.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Time for each run.")] = None,
    seeds: Annotated[list[int] | None, typer.Option("--seed", help="In place of the grid's seeds; repeat it.")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train a grid of recipe variants over seeds, and write its table and loss curves."""
    with needs_training():
        from zb_training import ablation
        from zb_training.ablation.report import as_markdown

    result = ablation.ablate(grid, data, test, out, val, minutes, tuple(seeds or ()), _parsed(overrides))
    if as_json:
        report(result, as_json)
    else:
        print(as_markdown(result["rows"]))


def explain(
    paths: Annotated[list[Path], typer.Argument(help="Photos and folders.")],
    model: Annotated[Path, typer.Option(help="A training run.")],
    out: Annotated[Path, typer.Option(help="A new folder for the pictures.")],
    stage: Annotated[int, typer.Option(min=2, max=5, help="Backbone stage: 2 (stride 4) to 5 (stride 32).")] = 3,
    class_name: Annotated[str | None, typer.Option("--class", help="Explain this class alone.")] = None,
    as_json: Json = False,
) -> None:
    """Draw Grad-CAM heat maps: where the backbone looked to make its detections."""
    with needs_training():
        from zb_training import grad_cam

    report(grad_cam.explain(model, paths, out, stage, class_name), as_json)
