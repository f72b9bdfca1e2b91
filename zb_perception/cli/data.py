"""`zb data`: commands that prepare labels."""

import itertools
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from zb_perception.cli.common import Backend, Json, Model, report
from zb_perception.common.extras import needs_training
from zb_perception.errors import ZbError

app = typer.Typer(
    help="Import, check and split data sets; pick photos and pre-label them.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
_Set = Annotated[Path, typer.Argument(help="A COCO file, or the folder from `zb data import`.")]
_NewFolder = Annotated[Path, typer.Option(help="A new folder.")]
_Topic = Annotated[str | None, typer.Option(help="A bag's colour topic, if it has several.")]
_MAX_LINES = 20


def _line(item: Any) -> str:
    if isinstance(item, dict):
        return ": ".join(map(str, item.values()))
    return ", ".join(item) if isinstance(item, list) else str(item)


def _report(summary: dict[str, Any], as_json: bool) -> None:
    """Print a summary. For people, lists stand one item a line, and are cut short."""
    if as_json:
        report(summary, True)
        return
    notes = [f"{text} ({len(files)} files, such as {files[0]})" for text, files in summary.pop("notes", {}).items()]
    lists = {"notes": notes} | {key: value for key, value in summary.items() if isinstance(value, list)}
    report({key: value for key, value in summary.items() if key not in lists}, False)
    for key, items in lists.items():
        if items:
            lines = [*map(_line, items[:_MAX_LINES]), *["and more, which --json lists"] * (len(items) > _MAX_LINES)]
            report({f"{key} ({len(items)})": dict(enumerate(lines, 1))}, False)
    if summary.get("boxes_without_mask"):
        print("Boxes cannot train masks. `zb data label` gives them masks.")


@app.command("import")
def import_(
    sources: Annotated[list[Path], typer.Argument(help="Folders, zip files or label files. Several are merged.")],
    out: _NewFolder,
    mappings: Annotated[
        list[str] | None, typer.Option("--map", metavar="THEIRS=OURS", help="Rename a class; repeat it.")
    ] = None,
    drops: Annotated[list[str] | None, typer.Option("--drop", help="Leave a class out; repeat it.")] = None,
    line_width: Annotated[
        float | None, typer.Option(min=1, max=2000, help="Pixels, for Labelme lines that state no width.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of label files that are not UTF-8, such as gb18030.")] = None,
    keep_unlabelled: Annotated[
        bool, typer.Option("--keep-unlabelled", help="Take photos with no labels as showing nothing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Read Labelme, Label Studio, COCO or YOLO labels into one COCO set."""
    with needs_training():
        from zb_training.labelling.formats.options import Options
        from zb_training.labelling.importing import import_labels

    options = Options(line_width, encoding, keep_unlabelled)
    _report(import_labels(sources, out, options, mappings or (), drops or ()), as_json)


@app.command()
def check(
    source: _Set,
    out: Annotated[
        Path | None, typer.Option(help="Folder for the contact sheet. Default: SOURCE, or this one.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Count a set's labels, find what is wrong with it, and draw a contact sheet. Exits with 1 on a problem."""
    with needs_training():
        from zb_training.labelling import checking

    folder = out or (source if source.is_dir() else Path())
    names = (folder / f"contact_sheet{f'-{n}' * (n > 1)}.jpg" for n in itertools.count(1))
    summary = checking.check(source, next(name for name in names if not name.exists()))
    _report(summary, as_json)
    if summary["problems"]:
        raise typer.Exit(1)


@app.command()
def split(
    source: _Set,
    out: Annotated[Path | None, typer.Option(help="Folder for train.json and the rest. Default: the set's.")] = None,
    ratio: Annotated[str, typer.Option(help="4:1 for training and validation, or 8:1:1 with a test set.")] = "4:1",
    tree_pattern: Annotated[
        str | None, typer.Option(help="A regular expression for the part of a photo's path that names its tree.")
    ] = None,
    burst_seconds: Annotated[
        float, typer.Option(min=0, help="Photos taken less than this apart count as one tree.")
    ] = 10,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: Json = False,
) -> None:
    """Split a set, with copies, near-duplicates and the photos of one tree on one side."""
    with needs_training():
        from zb_training.labelling import splitting

    out = out or (source if source.is_dir() else source.parent)
    _report(splitting.split(source, out, ratio, seed, tree_pattern, burst_seconds), as_json)


@app.command()
def pick(
    source: Annotated[Path, typer.Argument(help="A folder of photos and videos, a video, or a bag.")],
    out: _NewFolder,
    most: Annotated[int, typer.Option("--most", "-n", min=1, help="How many to choose.")] = 50,
    model: Model = None,
    labelled: Annotated[Path | None, typer.Option(help="A set that is labelled already, to differ from.")] = None,
    backend: Backend = "auto",
    image: _Topic = None,
    as_json: Json = False,
) -> None:
    """Choose the photos or frames most worth labelling: those that a model is unsure of, and that differ."""
    from zb_perception.inference.segmenter import Segmenter

    with needs_training():
        from zb_training.labelling import picking

    _report(picking.pick(source, out, Segmenter(model, backend), most, image, labelled), as_json)


@app.command()
def label(
    source: Annotated[Path, typer.Argument(help="A COCO set with boxes; or photos, or a bag, with no labels.")],
    out: _NewFolder,
    sam: Annotated[str, typer.Option(help="For boxes: SAM 2.1's name or folder.")] = "facebook/sam2.1-hiera-small",
    labelme: Annotated[bool, typer.Option("--labelme", help="For boxes: write Labelme files, not COCO.")] = False,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    model: Annotated[
        Path | None, typer.Option(help="For photos and bags: a model or run. Default: the starter.")
    ] = None,
    backend: Backend = "auto",
    threshold: Annotated[float | None, typer.Option(help="Lowest score. Default: the model's own.")] = None,
    most: Annotated[int | None, typer.Option(min=1, help="Keep only this many, the least certain.")] = None,
    image: _Topic = None,
    every: Annotated[float, typer.Option(min=0, help="Seconds between the frames taken from a bag.")] = 1,
    as_json: Json = False,
) -> None:
    """Give boxes masks with SAM 2.1, or pre-label new photos with a model. The results are model-labelled."""
    from zb_perception.bags.reader import bag_files
    from zb_perception.inference.segmenter import Segmenter

    with needs_training():
        from zb_training.labelling.box_masks import Masker, label_boxes
        from zb_training.labelling.prelabelling import prelabel

    @cache
    def masker() -> Masker:
        with needs_training("sam"):
            from zb_training.labelling.sam import Sam

        return Sam(sam, device)

    if source.suffix.lower() == ".json" or (not model and (source / "annotations.json").exists()):
        if model:
            raise typer.BadParameter("--model pre-labels photos or a bag, and boxes take their masks from --sam")
        summary = label_boxes(source, out, masker, sam, as_labelme=labelme)
    else:
        labels = itertools.chain(source.rglob("*.json"), source.rglob("labels/**/*.txt"))
        if not (model or bag_files(source)) and (first := next(labels, None)):
            raise ZbError(f"{source} has labels, such as {first.name}: import them, or ignore them with --model")
        segmenter = Segmenter(model, backend, score_threshold=threshold)
        summary = prelabel(source, out, segmenter, most=most, topic=image, seconds=every)
    _report(summary, as_json)
