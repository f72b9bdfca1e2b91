"""Commands that run with no torch, unless they are given a training run or a recipe."""

import sys
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from zb_perception.cli.common import Backend, Frames, Json, Model, Precision, report
from zb_perception.common.extras import needs_ros, needs_training
from zb_perception.errors import ZbError
from zb_perception.io.atomic import refuse_to_overwrite
from zb_perception.ros.dds import profile_path
from zb_perception.shipped import STARTER_MODEL


def predict(
    paths: Annotated[list[Path], typer.Argument(help="Photos, folders and videos.")],
    out: Annotated[Path, typer.Option(help="A new folder for overlays and predictions.json.")],
    model: Model = None,
    backend: Backend = "auto",
    threshold: Annotated[float | None, typer.Option(help="Lowest score. Default: the model's own.")] = None,
    precision: Precision = "auto",
    as_json: Json = False,
) -> None:
    """Segment photos and videos."""
    from zb_perception.apps import predict as prediction
    from zb_perception.inference.segmenter import Segmenter
    from zb_perception.targets import preparing

    with preparing(kernels=False):
        segmenter = Segmenter(model, backend, score_threshold=threshold, precision=precision)
    summary = prediction.predict(segmenter, paths, out)
    report(summary, as_json)
    if summary["failures"]:
        raise typer.Exit(1)


def evaluate(
    data: Annotated[Path, typer.Option(help="COCO file with the true masks.")],
    model_or_run: Annotated[Path | None, typer.Argument(help="The same as --model.")] = None,
    model: Model = None,
    backend: Backend = "auto",
    precision: Precision = "auto",
    results: Annotated[Path | None, typer.Option(help="Score this COCO results file in place of a model.")] = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Score at which to count. Default: the model's own, or 0.5.")
    ] = None,
    iou: Annotated[float, typer.Option(min=0.01, max=1, help="IoU from which a detection counts as found.")] = 0.5,
    out: Annotated[Path | None, typer.Option(help="Write an HTML report to this file, or into this folder.")] = None,
    as_json: Json = False,
) -> None:
    """Score a model, a run or a results file. It gives COCO box and mask AP, and counts by class."""
    from zb_perception import evaluation
    from zb_perception.evaluation.page import write_report
    from zb_perception.evaluation.text import as_markdown
    from zb_perception.inference.segmenter import Segmenter
    from zb_perception.io.coco import read_data_set

    if len(list(filter(None, (model_or_run, model, results)))) > 1:
        raise ZbError("name one thing to score: a model (as the argument or with --model), or --results")
    if page := out and (out if out.suffix.lower() in (".html", ".htm") else out / "report.html"):
        refuse_to_overwrite(page)
    labelled, model = read_data_set(data), model or model_or_run
    if results:
        scored = evaluation.evaluate_results(results, labelled, threshold, iou)
    else:
        segmenter = Segmenter(model, backend, score_threshold=threshold, precision=precision)
        scored = evaluation.evaluate(segmenter, labelled, iou, progress=True)
        scored.metrics["backend"] = segmenter.backend
    scored.add_intervals()
    if page:
        write_report(page, scored, (results or model or STARTER_MODEL).resolve().name)
    if as_json:
        report(scored.metrics, as_json)
    else:
        print(as_markdown(scored.metrics))
        print(
            f"\nReport: {page}" if page else "\nAdd --out report.html for intervals, curves and a crop of each fault."
        )


def info(
    what: Annotated[
        str | None,
        typer.Argument(metavar="RECIPE_OR_MODEL", help="A recipe, a run or a model file. Default: the starter."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the parameters, classes, input size and provenance of a model."""
    from zb_perception.inference.model_file import read_model

    path = Path(what or STARTER_MODEL)
    if path.suffix.lower() == ".onnx" or (path.is_file() and path.suffix.lower() not in (".yaml", ".yml")):
        report(read_model(path).info.model_dump(), as_json)
    else:
        with needs_training():
            from zb_training.info import describe

        report(describe(str(what)), as_json)


def engine(
    model: Annotated[Path | None, typer.Argument(help="A model file from `zb export`. Default: the starter.")] = None,
    precision: Literal["fp16", "fp32"] = "fp16",
    frames: Frames = None,
    trial: Annotated[
        str | None,
        typer.Option(metavar="8.6", help="Only see that it builds for this compute capability. Needs no GPU."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Build a TensorRT engine, check it against the CPU back end, and cache it."""
    from zb_perception.inference.backends.tensorrt import builder, cache, system
    from zb_perception.inference.model_file import read_model
    from zb_perception.io.sources import sample_photos

    loaded = read_model(model or STARTER_MODEL)
    if trial:
        plan = builder.build_engine(system.import_tensorrt(rtx=True), loaded.graph, precision, trial)
        report({"built_for": trial, "precision": precision, "bytes": len(plan), "checked": False}, as_json)
        return
    photos, cached = sample_photos(frames or ()), cache.CachedEngine(loaded, precision)
    backend, parity = cached.build(photos)
    with closing(backend):
        report({"engine": str(cached.path), "backend": backend.description, "check": asdict(parity)}, as_json)


def node() -> None:
    """Run the ROS 2 node. Takes --ros-args."""
    with needs_ros():
        from zb_perception.ros.main import run

    # The parser drops the `--` that ends ROS's arguments, so they are taken as they came.
    run(sys.argv)


def demo(
    out: Annotated[Path | None, typer.Option(help="A new folder for the page. Default: runs/demo-<time>.")] = None,
    bag: Annotated[Path | None, typer.Option(help="A bag from `zb synth --bag`, in place of the shipped one.")] = None,
    model: Model = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Play a generated bag to the node, and listen as a planner would. Nothing leaves this computer."""
    with needs_ros():
        from zb_perception.apps.demo import run_demo

    out = out or Path("runs", time.strftime("demo-%Y%m%d-%H%M%S"))
    report(run_demo(out, model, backend, bag, quiet=as_json), as_json)


def dds_profile() -> None:
    """Print the path of the Fast DDS profile for large images, to give to a camera driver."""
    print(profile_path())
