"""Metrics as Markdown, which reads well in a terminal too."""

import re
from collections.abc import Sequence
from typing import Any


def _cell(value: object) -> str:
    text = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    # Users' names must stay text when the table is rendered or printed.
    return re.sub(r"([\\|<>\[\]`*&])", r"\\\1", re.sub(r"[\x00-\x1f\x7f]", " ", text))


def table(header: Sequence[object], rows: Sequence[Sequence[object]]) -> str:
    """Format a Markdown table with aligned columns. Floats get three decimals, and None a dash."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def as_markdown(metrics: dict[str, Any]) -> str:
    """Format an evaluation's metrics as Markdown tables."""
    classes, tallies = metrics["classes"], [*metrics["per_image"], {"image": "all"} | metrics["all_images"]]
    precisions = ["box_ap", "box_ap50", "mask_ap", "mask_ap50", "mask_ap75"]
    counts = ["threshold", "accuracy", "precision", "recall", "f1"]
    rates, names, targets = ["faults", "detection_rate", "error_rate"], [*classes, "none"], list(tallies[-1]["actual"])
    by_image = [
        [row["image"], *(f"{row['detected'][name]} / {row['actual'][name]}" for name in targets), *map(row.get, rates)]
        for row in tallies
    ]
    parts = (
        f"Detected / actual, by {metrics['counted_by']}",
        table(["image", *targets, *rates], by_image),
        table(
            ["true (rows), predicted", *names], [[n, *row] for n, row in zip(names, metrics["confusion"], strict=True)]
        ),
        table(["class", *counts], [[name, *map(values.get, counts)] for name, values in classes.items()]),
        *(
            table([f"branch {name}, pixels", "instances", "recall"], [list(row.values()) for row in rows])
            for name, rows in metrics["branch_recall"].items()
            if rows
        ),
        f"{metrics['images']} images, {metrics['instances']} instances",
        table(["class", *precisions], [[n, *map(v.get, precisions)] for n, v in (*classes.items(), ("all", metrics))]),
    )
    return "\n\n".join(parts)
