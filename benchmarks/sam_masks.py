"""How near `zb data label` comes to true masks, given only their boxes.

python benchmarks/sam_masks.py grapes/val.json
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from pycocotools import mask as rle

from zb_perception.io.coco import read_data_set, read_json


def main(data: Path) -> None:
    content = read_json(data)
    for image in content["images"]:
        image["file_name"] = str(data.resolve().parent / image["file_name"])
    for record in content["annotations"]:
        del record["segmentation"]
    with tempfile.TemporaryDirectory() as scratch:
        boxes, out, start = Path(scratch, "boxes.json"), Path(scratch, "masks"), time.perf_counter()
        boxes.write_text(json.dumps(content))
        subprocess.run([sys.executable, "-m", "zb_perception", "data", "label", boxes, "--out", out], check=True)
        seconds, made = time.perf_counter() - start, read_data_set(out / "annotations.json")
    overlaps = [
        rle.iou([true.mask], [own.mask], [0])[0, 0]
        for photo, twin in zip(read_data_set(data).photos, made.photos, strict=True)
        for true, own in zip(photo.labels, twin.labels, strict=True)
    ]
    print(f"{len(overlaps)} masks: mean IoU {np.mean(overlaps):.3f}, {np.mean(np.less(overlaps, 0.5)):.1%} below 0.5")
    print(f"{seconds / len(made.photos):.1f} s a photo")


if __name__ == "__main__":
    typer.run(main)
