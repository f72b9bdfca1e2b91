"""The real-photo figures of docs/starter.md. Needs ZB_REFERENCE_DATA.

python benchmarks/starter.py photos [--model MODEL] [--tuning]
python benchmarks/starter.py few-labels OUT
python benchmarks/starter.py activations MODEL
"""

import csv
import json
import os
from pathlib import Path

import cv2
import numpy as np
import typer

from zb_perception import Segmenter
from zb_perception.classes import BRANCHES, CLUSTER
from zb_perception.evaluation import evaluate
from zb_perception.inference.backends.telemetry import import_openvino
from zb_perception.inference.graph.precision import trunk_nodes
from zb_perception.inference.letterbox import letterbox
from zb_perception.inference.model_file import read_model
from zb_perception.io.coco import read_data_set
from zb_perception.io.images import read_photo

DATA = Path(os.environ["ZB_REFERENCE_DATA"])
# The last pear photos are kept out of the starter's training.
_PEARS_KEPT_ASIDE = 60
app = typer.Typer()


def wood(segmenter: Segmenter, folder: Path) -> dict[str, float]:
    """Pixels of all branch classes against the marked wood, summed over the photos."""
    both = found = marked = clusters = 0
    for path in sorted(folder.glob("*.jpg")):
        instances = segmenter(read_photo(path))
        mask = np.isin(instances.label_image(), [i for i, n in enumerate(instances.class_names, 1) if n in BRANCHES])
        true = cv2.imread(str(path.with_suffix(".wood.png")), cv2.IMREAD_GRAYSCALE) > 0
        both, found, marked = both + (mask & true).sum(), found + mask.sum(), marked + true.sum()
        clusters += instances.class_names.count(CLUSTER)
    shares = {"iou": both / (found + marked - both), "cover": both / marked, "precision": both / max(found, 1)}
    return {key: round(value, 3) for key, value in shares.items()} | {"clusters": clusters}


def trunks(segmenter: Segmenter, use: str) -> dict[str, int]:
    """Count the measured trunks that one instance of wood matches at mask IoU 0.5."""
    rows = csv.DictReader((DATA / "trunks/frames.csv").read_text().splitlines())
    frames, found = [DATA / "trunks" / row["frame"] for row in rows if row["use"] == use], 0
    for frame in frames:
        instances, true = segmenter(read_photo(frame.with_suffix(".jpg"))), cv2.imread(f"{frame}.mask.png", -1) == 1
        masks = (instances.mask(index) for index, name in enumerate(instances.class_names) if name in BRANCHES)
        found += any(2 * (mask & true).sum() >= (mask | true).sum() for mask in masks)
    return {"found": found, "of": len(frames)}


def other_fruit(segmenter: Segmenter, paths: list[Path]) -> dict[str, int]:
    """Count the photos of other fruit in which a cluster is reported."""
    return {"with a cluster": sum(CLUSTER in segmenter(read_photo(p)).class_names for p in paths), "of": len(paths)}


@app.command()
def photos(
    model: Path | None = None, threshold: float | None = None, tuning: bool = False, precision: str = "fp32"
) -> None:
    """With --tuning, the sets on which settings may be chosen. Without it, those that are only for reporting."""
    segmenter = Segmenter(model, score_threshold=threshold, precision=precision)
    grapes, trees = ("grapes/val.json", "wood/vines") if tuning else ("grapes/test.json", "wood/orchard")
    pears = sorted((DATA / "foliage/pear").glob("*.jpg"))
    figures = {
        grapes: evaluate(segmenter, read_data_set(DATA / grapes)).metrics["classes"][CLUSTER]["mask_ap50"],
        trees: wood(segmenter, DATA / trees),
        "trunks": trunks(segmenter, "tune" if tuning else "report"),
        "pears": other_fruit(segmenter, pears[:-_PEARS_KEPT_ASIDE] if tuning else pears[-_PEARS_KEPT_ASIDE:]),
    }
    print(json.dumps(figures))


def split_off_ten(out: Path, seed: int) -> None:
    """Write ten.json, with the labels of 10 grape photos, and link the other training photos into unlabelled/."""
    content, boxed = (json.loads((DATA / "grapes" / name).read_text()) for name in ("train.json", "train_boxes.json"))
    chosen = np.random.default_rng(seed).choice(content["images"], 10, replace=False).tolist()
    images = [image | {"file_name": os.path.relpath(DATA / "grapes" / image["file_name"], out)} for image in chosen]
    labels = [label for label in content["annotations"] if label["image_id"] in {image["id"] for image in chosen}]
    (out / "unlabelled").mkdir(parents=True)
    (out / "ten.json").write_text(json.dumps(content | {"images": images, "annotations": labels}))
    for name in (image["file_name"] for image in content["images"] + boxed["images"] if image not in chosen):
        (out / "unlabelled" / Path(name).name).symlink_to(DATA.resolve() / "grapes" / name)


@app.command()
def few_labels(out: Path, minutes: float = 10, seed: int = 0) -> None:
    """From 10 labelled grape photos: `strong`, `lite` taught by it on the other photos, and `lite` alone."""
    from zb_training.fitting.fit import train
    from zb_training.recipe import load_recipe

    split_off_ten(out, seed)
    teaching = {"teacher": out / "strong", "unlabelled": [out / "unlabelled"]}
    for name, recipe, options in (("strong", "strong", {}), ("taught", "lite", teaching), ("alone", "lite", {})):
        train(load_recipe(recipe, {"schedule.seed": seed}), out / "ten.json", out / name, minutes=minutes, **options)
        print(name, evaluate(Segmenter(out / name), read_data_set(DATA / "grapes/test.json")).metrics["mask_ap50"])


@app.command()
def activations(model: Path) -> None:
    """Print the largest value in the layers that TensorRT runs in fp16, over real photos, black, white and noise."""
    graph, core = read_model(model).graph, import_openvino().Core()
    network = core.read_model(graph.SerializeToString())
    known = {name for node in network.get_ops() for port in node.outputs() for name in port.get_names()}
    layers = (node for node, flag in zip(graph.graph.node, trunk_nodes(graph.graph), strict=True) if flag)
    names = [name for node in layers for name in node.output if name in known]
    network.add_outputs(names)
    request = core.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    canvas, largest = request.get_input_tensor().data[0], 0.0
    noise = np.random.default_rng(0).integers(2, size=canvas.shape, dtype=np.uint8) * np.uint8(255)
    paths = sorted(path for name in ("grapes", "trunks", "wood", "foliage") for path in (DATA / name).rglob("*.jpg"))
    for rgb in (*map(read_photo, paths[::20]), noise, np.zeros_like(noise), np.full_like(noise, 255)):
        letterbox(rgb, canvas)
        request.infer(share_outputs=True)
        largest = max(largest, *(float(np.abs(request.get_tensor(name).data).max()) for name in names))
    print(json.dumps({"tensors": len(names), "photos": len(paths[::20]), "largest": largest}))


if __name__ == "__main__":
    app()
