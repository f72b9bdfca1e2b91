"""`zb replay`: a bag through the node's own stages, with no ROS, frame by frame."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from zb_perception.apps.replay import records
from zb_perception.apps.replay.comparison import Tolerances, compare
from zb_perception.apps.replay.report import Report
from zb_perception.apps.replay.run import Run
from zb_perception.bags import writer
from zb_perception.bags.camera_topics import find_camera
from zb_perception.bags.reader import Bag
from zb_perception.bags.timeline import Timeline
from zb_perception.common.timings import Timings
from zb_perception.errors import ZbError
from zb_perception.io import atomic
from zb_perception.pipeline import stages
from zb_perception.pipeline.settings import Settings


def replay(
    path: Path,
    out: Path,
    settings: Settings,
    given: tuple[str | None, ...] = (),
    expect: Path | None = None,
    tolerances: Tolerances | None = None,
    *,
    overlay: bool = False,
    namespace: str | None = None,
) -> dict[str, Any]:
    """Replay the bag at `path` into the new folder `out`, and return a summary.

    `given` are the colour, info and depth topics, where the user has named them. `expect` is an earlier replay to
    compare with.
    """
    # All of it is read now, since a fault that showed only in the comparison would cost the whole replay.
    if expect and not sum(1 for _ in records.read_frames(expect)):
        raise ZbError(f"--expect: {expect} holds no frame")
    with atomic.filling(out) as folder:
        bag = Bag(path)
        camera = find_camera(bag.topics, *given, preset=settings.camera_preset, namespace=namespace)
        total = bag.topics[camera.image].messages
        (models, pipeline), report, timings = stages.load(settings, id_prefix=""), Report(total), Timings(1000)
        with (
            closing(models),
            closing(Timeline(bag, camera, namespace)) as timeline,
            writer.recording(folder / "results.mcap") as recorder,
            (folder / records.FILE).open("w") as lines,
        ):
            run = Run(settings, models, pipeline, camera, recorder.write, timings, overlay=overlay)
            for result in tqdm(run.frames(timeline), total=total, unit="frame", disable=None):
                record = records.frame_record(report.frames, result)
                lines.write(json.dumps(record) + "\n")
                report.add(record, result)
        if report.frames == report.undecodable:
            raise ZbError(f"no frame of {camera.image} can be read. {next(iter(report.troubles))}")
        summary = {"bag": path.resolve().name, "topics": {k: v for k, v in camera._asdict().items() if v}}
        summary |= {"model": settings.model or "starter", "backend": models.backend} | report.summary(bag.damage)
        if expect:
            summary["comparison"] = compare(expect, folder, tolerances or Tolerances())
        stored = {"format_version": records.FORMAT_VERSION, **summary, "parameters": settings.model_dump()}
        (folder / "replay.json").write_text(json.dumps(stored, indent=1))
        report.write(folder / "report.html", dict(summary), settings)
    return summary | {"timings": timings.medians(), "report": str(out / "report.html")}
