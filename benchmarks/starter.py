"""The real-photo figures of docs/starter.md. Needs ZB_REFERENCE_DATA.

python benchmarks/starter.py photos [--model MODEL] [--tuning]
python benchmarks/starter.py fine-tune OUT
"""

import json
import os
from pathlib import Path

import cv2
import numpy as np
import typer

from zb_perception import Segmenter
from zb_perception.classes import BRANCHES, CLUSTER
from zb_perception.evaluation import evaluate
from zb_perception.io.coco import read_data_set
from zb_perception.io.images import read_photo

DATA = Path(os.environ["ZB_REFERENCE_DATA"])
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
    return {"cover": round(both / marked, 3), "precision": round(both / max(found, 1), 3), "clusters": clusters}


@app.command()
def photos(
    model: Path | None = None, threshold: float | None = None, tuning: bool = False, precision: str = "fp32"
) -> None:
    """With --tuning, the sets on which settings may be chosen. Without it, those that are only for reporting."""
    segmenter = Segmenter(model, score_threshold=threshold, precision=precision)
    grapes, trees = ("grapes/val.json", "wood/vines") if tuning else ("grapes/test.json", "wood/orchard")
    ap50 = evaluate(segmenter, read_data_set(DATA / grapes)).metrics["classes"][CLUSTER]["mask_ap50"]
    print(json.dumps({grapes: {"mask_ap50": ap50}, trees: wood(segmenter, DATA / trees)}))


@app.command()
def fine_tune(out: Path, steps: int = 200, seed: int = 0) -> None:
    """The same run on 10 grape photos, from the starter and from ImageNet weights."""
    from zb_training.fitting.fit import train
    from zb_training.recipe import load_recipe

    content = json.loads((DATA / "grapes/train.json").read_text())
    chosen = np.random.default_rng(seed).choice(content["images"], 10, replace=False)
    images = [image | {"file_name": os.path.relpath(DATA / "grapes" / image["file_name"], out)} for image in chosen]
    labels = [label for label in content["annotations"] if label["image_id"] in {image["id"] for image in chosen}]
    out.mkdir(parents=True, exist_ok=True)
    (out / "ten.json").write_text(json.dumps(content | {"images": images, "annotations": labels}))
    for name, start in (("starter", "starter"), ("imagenet", None)):
        schedule = {"schedule.steps": steps, "schedule.seed": seed}
        recipe = load_recipe("lite", {"start_from": start, "fit_to_data": False} | schedule)
        train(recipe, out / "ten.json", out / name)
        print(name, evaluate(Segmenter(out / name), read_data_set(DATA / "grapes/test.json")).metrics["mask_ap50"])


if __name__ == "__main__":
    app()
