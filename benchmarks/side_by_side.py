"""Train `lite`, `cluster-swin` and their peers for the same time. Then time them in turn, and score them.

Trainings and exports that are done are kept in the work folder, so the same command again only measures.
"""

import importlib
import json
import math
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer
from contenders import Contender, Trained, Variants, to_targets

from zb_perception.evaluation import LOWEST_SCORE, Evaluation
from zb_perception.evaluation.text import table
from zb_perception.inference.backends.cpu import has_bf16
from zb_perception.io import coco
from zb_perception.io.images import read_photo

FAMILIES = {"lite": ("ours", "lite"), "yolo": ("yolo",), "cluster-swin": ("ours", "cluster-swin"), "rcnn": ("rcnn",)}
_FRAME_WH, _WARM_UP_FRAMES, _SLOW_MS = (1280, 720), 2, 300
_opened: dict[str, Any] = {}


def as_frame(photo: np.ndarray) -> np.ndarray:
    """The middle of the photo at 16:9."""
    height = min(photo.shape[1] * 9 // 16, photo.shape[0])
    top = (photo.shape[0] - height) // 2
    return cv2.resize(photo[top : top + height], _FRAME_WH)


def process() -> ProcessPoolExecutor:
    """Each contender has one of its own, so that none has another's threads, settings or memory."""
    return ProcessPoolExecutor(1, get_context("spawn"), os.dup2, (2, 1))


def _call(family: str, function: str, *arguments: Any, **options: Any) -> Any:
    module, *own = FAMILIES[family]
    return getattr(importlib.import_module(f"contenders.{module}"), function)(*own, *arguments, **options)


def trained(family: str, data: Path, work: Path, minutes: float) -> Trained:
    """On one core, since Ultralytics takes no more of two."""
    record = work / family / "trained.json"
    if not record.exists():
        record.parent.mkdir(parents=True, exist_ok=True)
        with process() as pool:
            pool.submit(os.sched_setaffinity, 0, {min(os.sched_getaffinity(0))})
            result = pool.submit(_call, family, "train", data, record.parent, minutes).result()
        record.write_text(json.dumps([minutes, *result]))
    spent, *result = json.loads(record.read_text())
    if spent != minutes:
        raise SystemExit(f"{record.parent} was trained for {spent} minutes, not {minutes}")
    return Trained(*result)


def _open(opener: Callable[[], Contender], photos: list[Path], threshold: float) -> None:
    contender = _opened["contender"] = opener()
    contender.threshold = threshold
    _opened["frames"] = [contender.prepare(as_frame(read_photo(path))) for path in photos]


def _turn() -> list[tuple[float, int, float | None]]:
    samples, frames = [], _opened["frames"]
    if isinstance(_opened["contender"], to_targets.ToTargets):
        _opened["contender"].begin_turn()
    for frame in (*frames[:_WARM_UP_FRAMES], *frames):
        started = time.perf_counter()
        masks, host_ms = _opened["contender"].segment(frame)
        samples.append((1000 * (time.perf_counter() - started), masks, host_ms))
    return samples[_WARM_UP_FRAMES:]


def _megabytes() -> float:
    """Without the frames that the process holds for the benchmark's sake."""
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return (resident - sum(frame.nbytes for frame in _opened["frames"])) / 1e6


def _score(opener: Callable[[], Contender], test: Path) -> tuple[float, float]:
    """Mask AP50, and the threshold at which it finds as many objects as there are."""
    contender, data, records = opener(), coco.read_data_set(test), []
    contender.threshold = LOWEST_SCORE
    for number, photo in enumerate(data.photos, 1):
        records += coco.annotations(contender.instances(read_photo(photo.path)), number, data.classes)
    metrics = Evaluation(data, data.classes, records, [0.5] * len(data.classes), 0.5).metrics
    scores = sorted((record["score"] for record in records), reverse=True)
    return metrics["mask_ap50"] or 0.0, min(scores[: metrics["instances"]], default=LOWEST_SCORE)


def scored(name: str, opener: Callable[[], Contender], test: Path) -> tuple[float, float]:
    print(f"scoring {name}", file=sys.stderr)
    with process() as pool:
        return pool.submit(_score, opener, test).result()


def timed(variants: Variants, thresholds: dict[str, float], photos: list[Path], rounds: int) -> dict[str, list[str]]:
    with ExitStack() as stack:
        pools = {name: stack.enter_context(process()) for name in variants}
        for name, pool in pools.items():
            pool.submit(_open, variants[name], photos, thresholds[name]).result()
        samples: dict[str, list[Any]] = {name: [] for name in variants}
        for _ in range(rounds):
            for name, pool in pools.items():
                if not samples[name] or samples[name][-1][0] < _SLOW_MS:
                    time.sleep(0.3)  # The last contender's threads stop spinning.
                    samples[name] += pool.submit(_turn).result()
        megabytes = {name: pool.submit(_megabytes).result() for name, pool in pools.items()}
    rows, first_ms = {}, np.median([ms for ms, _, _ in next(iter(samples.values()))])
    for name, values in samples.items():
        ms, masks, host_ms = np.array(values, float).T
        figures = *np.percentile(ms, (50, 99)), np.median(host_ms), masks.mean()
        rows[name] = [
            f"{np.median(ms) / first_ms:.2f}",
            *("" if np.isnan(x) else f"{x:.1f}" for x in figures),
            f"{megabytes[name]:.0f}",
        ]
    return rows


def main(
    work: Annotated[Path, typer.Argument(help="A folder for the trained contenders.")],
    train: Annotated[Path, typer.Option(help="COCO file to train on.")],
    test: Annotated[Path, typer.Option(help="COCO file whose photos are timed and scored.")],
    minutes: Annotated[float, typer.Option(help="Each contender's time to train.")] = 25,
    rounds: Annotated[int, typer.Option(help="Turns of each on all frames. A slow one takes one.")] = 8,
    only: Annotated[list[str] | None, typer.Option(help=f"Some of {', '.join(FAMILIES)}; repeat it.")] = None,
    passes: Annotated[
        Path | None, typer.Option(help="A folder from passes.py, for a row that goes on to targets.")
    ] = None,
) -> None:
    work, train, variants = work.resolve(), train.resolve(), {}
    bf16 = has_bf16()
    starts = {family: trained(family, train, work, minutes) for family in only or FAMILIES}
    for family in starts:
        with process() as pool:
            variants |= pool.submit(_call, family, "variants", train, work / family, bf16=bf16).result()
    scores = {name: scored(name, opener, test) for name, opener in variants.items()}
    photos = [photo.path for photo in coco.read_data_set(test).photos]
    if passes:
        name = "the starter, to targets and messages"
        variants[name], scores[name] = partial(to_targets.ToTargets, passes.resolve()), (math.nan, math.nan)
    rows = timed(variants, {name: threshold for name, (_, threshold) in scores.items()}, photos, rounds)
    print(table(["", "started from", f"images in {minutes:g} minutes"], [[name, *row] for name, row in starts.items()]))
    print(f"\n{len(photos)} frames, {len(os.sched_getaffinity(0))} cores\n")
    header = ["", "against the first", "median ms", "99th", "beside the network", "masks", "MB", "mask AP50"]
    print(table(header, [[name, *row, f"{scores[name][0]:.3f}"] for name, row in rows.items()]))


if __name__ == "__main__":
    typer.run(main)
