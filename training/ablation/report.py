"""An ablation's table and loss curves."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zb_perception.evaluation.text import table
from zb_perception.io import atomic
from zb_perception.io.file_names import ascii_alias

METRICS = ("box_ap50", "box_ap", "mask_ap50", "mask_ap")
_CURVES = ("total", "box", "mask")
_POINTS = 40


def _spread(values: list[float | None]) -> str | None:
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return f"{known[0]:.3f}" if known else None
    return f"{np.mean(known):.3f} ± {np.ptp(known) / 2:.3f}"


def as_markdown(rows: list[dict[str, Any]]) -> str:
    """Format the table: means over seeds, ± half their range."""
    cells = [
        [
            row["name"],
            *(_spread([run[key] for run in row["runs"]]) for key in METRICS),
            f"{row['parameters'] / 1e6:.2f}" if row["seeds"] else None,
            f"{row['ms_an_image']:.0f}" if row["seeds"] else None,
            len(row["seeds"]) or None,
        ]
        for row in rows
    ]
    return table(["", "box AP50", "box AP", "mask AP50", "mask AP", "parameters (M)", "ms an image", "seeds"], cells)


def _curve(events: EventAccumulator, tag: str) -> np.ndarray:
    """Return steps and losses [2, N], averaged in bins. A step that was repeated after a resume counts once."""
    logged = events.Scalars(tag) if tag in events.Tags()["scalars"] else []
    points = np.array(sorted({event.step: event.value for event in logged}.items())).reshape(-1, 2)
    return np.array([part.mean(0) for part in np.array_split(points, _POINTS) if len(part)]).reshape(-1, 2).T


def plot_losses(runs: dict[str, list[Path]], path: Path) -> None:
    """Plot the loss curves of each row's runs into the image `path`."""
    figure = Figure(figsize=(13, 4), layout="constrained")
    axes, lines = figure.subplots(1, len(_CURVES)), {}
    for index, (name, folders) in enumerate(runs.items()):
        for folder in folders:
            with ascii_alias(folder / "tensorboard") as alias:
                events = EventAccumulator(alias, size_guidance={"scalars": 0}).Reload()
            for axis, loss in zip(axes, _CURVES, strict=True):
                (lines[name],) = axis.plot(*_curve(events, f"loss/{loss}"), color=f"C{index}", linewidth=1)
                axis.set(title=f"{loss} loss", xlabel="step")
    for text in axes[0].legend(lines.values(), lines).get_texts():
        text.set_parse_math(False)
    with atomic.replacing(path) as scratch:
        figure.savefig(scratch, dpi=100)
