"""How `zb data` and `zb train` grow with the number of photos, on drawings of 640x480 with 15 polygons each.

python benchmarks/data_scale.py FOLDER --photos 1000 --photos 10000
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import typer

TURN = np.linspace(0, 2 * np.pi, 24, endpoint=False)


def write_labelme(folder: Path, photos: int) -> None:
    folder.mkdir(parents=True)
    for number in range(photos):
        rng = np.random.default_rng(number)
        image = cv2.resize(rng.integers(0, 255, (30, 40, 3), np.uint8), (640, 480), interpolation=cv2.INTER_CUBIC)
        outlines = (
            rng.uniform(50, 430, (15, 1, 2)) + rng.uniform(20, 40, (15, 24, 1)) * np.c_[np.cos(TURN), np.sin(TURN)]
        )
        cv2.fillPoly(image, outlines.astype(np.int32), (30, 30, 200))
        cv2.imwrite(str(folder / f"{number}.jpg"), image)
        shapes = [{"label": "cluster", "points": outline.round(1).tolist()} for outline in outlines]
        (folder / f"{number}.json").write_text(json.dumps({"shapes": shapes, "imagePath": f"{number}.jpg"}))


def measured(*arguments: object) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "zb_perception", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    return f"{time.perf_counter() - start:.1f} s, peak {usage.ru_maxrss / 1e3:.0f} MB" + ", FAILED" * bool(status)


def main(folder: Path, photos: list[int] | None = None) -> None:
    for count in photos or (1000, 10000):
        source, data, run = (folder / f"{name}{count}" for name in ("labelme", "set", "run"))
        write_labelme(source, count)
        print(count, "import:", measured("data", "import", source, "--out", data), flush=True)
        print(count, "check:", measured("data", "check", data), flush=True)
        steps = "--set", "schedule.steps=60"
        print(count, "train:", measured("train", "lite", "--data", data / "annotations.json", "--out", run, *steps))


if __name__ == "__main__":
    typer.run(main)
