"""`zb ablate`: train, score and tabulate a grid."""

import hashlib
import json
import logging
import statistics
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from zb_perception import evaluation
from zb_perception.errors import ZbError
from zb_perception.inference.segmenter import Segmenter
from zb_perception.io import atomic
from zb_perception.io.coco import DataSet, read_data_set, read_json
from zb_perception.io.images import read_photo
from zb_training.ablation import report, tables
from zb_training.ablation.grid import Row, load_grid
from zb_training.data.leaks import refuse_leak
from zb_training.fitting import fit
from zb_training.fitting.distributed import World

FORMAT_VERSION = 1
_TIMED_FRAMES, _TIMED_SECONDS = 5, 1
_log = logging.getLogger(__name__)


def _score(folder: Path, test: DataSet) -> dict[str, Any]:
    """Return a finished run's metrics. They are cached beside it, under the test set's checksum."""
    stored = folder / f"metrics-{hashlib.sha256(test.path.read_bytes()).hexdigest()[:12]}.json"
    if not stored.exists():
        with closing(Segmenter(folder)) as segmenter:
            metrics = evaluation.evaluate(segmenter, test).metrics
        provenance = segmenter.info.provenance.model_dump()
        atomic.write_bytes(stored, json.dumps(metrics | {"provenance": provenance}).encode())
    return read_json(stored)


def _cost(folder: Path, test: DataSet) -> dict[str, Any]:
    with closing(Segmenter(folder)) as segmenter:
        frame = read_photo(test.photos[0].path)
        seconds: list[float] = []
        while len(seconds) <= _TIMED_FRAMES or sum(seconds[1:]) < _TIMED_SECONDS:
            started = time.perf_counter()
            segmenter(frame)
            seconds.append(time.perf_counter() - started)
    milliseconds = round(1000 * statistics.median(seconds[1:]), 1)
    return {"parameters": segmenter.info.parameters, "ms_an_image": milliseconds, "backend": segmenter.backend}


def _summary(row: Row, runs: list[dict[str, Any]]) -> dict[str, Any]:
    kept = [{key: run.get(key) for key in (*report.METRICS, "provenance")} for run in runs]
    return {"name": row.name, "seeds": list(row.recipes), "runs": kept}


def ablate(
    grid: str,
    data: Path,
    test: Path,
    out: Path,
    val: Path | None = None,
    minutes: float | None = None,
    seeds: tuple[int, ...] = (),
    overrides: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Train and score every row and seed of a grid, and write the table and curves into `out`.

    Finished runs are kept and a stopped one goes on, so the same call again resumes the grid. No table is replaced.
    """
    if World.current().size > 1:
        raise ZbError("zb ablate runs in one process; to use several GPUs, start one for each with its own --seed")
    rows, training_set, test_set = load_grid(grid, seeds, overrides or {}), read_data_set(data), read_data_set(test)
    evaluation.check_classes(test_set, training_set.classes)
    refuse_leak(training_set, test_set)
    if not (out / "runs").is_dir():
        atomic.refuse_to_overwrite(out)
    scored = {
        row.name: [evaluation.evaluate_results(row.results, test_set).metrics] if row.results else [] for row in rows
    }
    (out / "runs").mkdir(parents=True, exist_ok=True)
    for row in rows:
        for seed, recipe in row.recipes.items():
            _log.info("%s, seed %d", row.name, seed)
            fit.train(recipe, data, row.folder(out, seed), val, minutes)
            scored[row.name].append(_score(row.folder(out, seed), test_set))
    summaries = [_summary(row, scored[row.name]) for row in rows]
    result = {"format_version": FORMAT_VERSION, "test": test.name, "rows": summaries}
    if stored := tables.find(out, result):
        return stored
    # All rows are timed together at the end, so that they meet the same machine.
    for row, summary in zip(rows, summaries, strict=True):
        summary |= _cost(row.folder(out, next(iter(row.recipes))), test_set) if row.recipes else {}
    tables.add(out, result, {row.name: [row.folder(out, seed) for seed in row.recipes] for row in rows})
    return result
