"""The tables in an ablation's folder: results.json, table.md and losses.png, then results-2.json and so on."""

import itertools
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock

from zb_perception.errors import ZbError
from zb_perception.io import atomic
from zb_perception.io.coco import read_json
from zb_training.ablation import report

_log = logging.getLogger(__name__)


class _Files(NamedTuple):
    """One table's files, in the order in which they are written."""

    losses: Path
    table: Path
    results: Path

    @classmethod
    def numbered(cls, out: Path, number: int) -> Self:
        ending = f"-{number}" * (number > 1)
        return cls(out / f"losses{ending}.png", out / f"table{ending}.md", out / f"results{ending}.json")


def _all_files(out: Path) -> Iterator[_Files]:
    return (_Files.numbered(out, number) for number in itertools.count(1))


def _figures(result: dict[str, Any]) -> list[tuple[object, ...]]:
    """Return what a table says of each run, apart from its speed, which differs each time."""
    return [
        (result["test"], row["name"], seed, *(run[key] for key in report.METRICS))
        for row in result["rows"]
        for seed, run in zip(row["seeds"] or [None], row["runs"], strict=True)
    ]


def _stored_figures(path: Path) -> list[tuple[object, ...]] | None:
    try:
        return _figures(read_json(path))
    except (ZbError, KeyError, TypeError, ValueError):
        return None


def find(out: Path, result: dict[str, Any]) -> dict[str, Any] | None:
    """Return the stored result that has the same rows and figures as `result`, if its table is still there."""
    for files in itertools.takewhile(lambda files: any(map(Path.exists, files)), _all_files(out)):
        if all(map(Path.exists, files)) and _stored_figures(files.results) == _figures(result):
            _log.info("%s holds this table already", files.table)
            return read_json(files.results)
    return None


def add(out: Path, result: dict[str, Any], runs: dict[str, list[Path]]) -> None:
    """Write a table under the first free number. If it holds all that table.md does, the two change places."""
    with FileLock(out / "runs" / ".lock"):
        first, files = _Files.numbered(out, 1), next(f for f in _all_files(out) if not any(map(Path.exists, f)))
        if (earlier := _stored_figures(first.results)) and set(earlier) <= set(_figures(result)):
            for old, new in zip(first, files, strict=True):
                if old.exists():
                    old.rename(new)
            _log.info("the earlier, smaller table is now %s", files.table)
            files = first
        report.plot_losses(runs, files.losses)
        atomic.write_bytes(files.table, f"{report.as_markdown(result['rows'])}\n".encode())
        atomic.write_bytes(files.results, json.dumps(result, indent=2).encode())
    _log.info("the table is %s", files.table)
