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
from zb_perception.apps.replay.trees import TREE_GAP_M, Trees
from zb_perception.bags import writer
from zb_perception.bags.camera_topics import find_camera, find_node_topics
from zb_perception.bags.reader import Bag
from zb_perception.bags.timeline import Timeline
from zb_perception.common.timings import Timings
from zb_perception.errors import ZbError
from zb_perception.io import atomic
from zb_perception.pipeline import stages
from zb_perception.pipeline.planner import is_planner_topic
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
    tree_gap_m: float = TREE_GAP_M,
) -> dict[str, Any]:
    """Replay the bag at `path` into the new folder `out`, and return a summary.

    `given` are the colour, info and depth topics, where the user has named them. `expect` is an earlier replay to
    compare with. A level gap wider than `tree_gap_m` divides two trees.
    """
    # All of it is read now, since a fault that showed only in the comparison would cost the whole replay.
    if expect and not sum(1 for _ in records.read_frames(expect)):
        raise ZbError(f"--expect: {expect} holds no frame")
    with atomic.filling(out) as folder:
        bag = Bag(path)
        camera = find_camera(bag.topics, *given, preset=settings.camera_preset, namespace=namespace)
        recorded = [name for name, topic in bag.topics.items() if is_planner_topic(name, topic.type_name)]
        planner = find_node_topics(recorded, camera.image, namespace)
        total = bag.topics[camera.image].messages
        (models, pipeline), report, timings = stages.load(settings, id_prefix=""), Report(total), Timings(1000)
        trees = Trees(folder, tree_gap_m if settings.world_frame else None)
        pipeline.before_reset = lambda: trees.add(pipeline.inventory())
        with (
            closing(models),
            closing(Timeline(bag, camera, namespace, planner)) as timeline,
            writer.recording(folder / "results.mcap") as recorder,
            (folder / records.FILE).open("w") as lines,
        ):
            run = Run(settings, models, pipeline, camera, recorder.write, timings, overlay=overlay, planner=planner)
            for result in tqdm(run.frames(timeline), total=total, unit="frame", disable=None):
                record = records.frame_record(report.frames, result)
                lines.write(json.dumps(record) + "\n")
                report.add(record, result)
        if report.frames == report.undecodable:
            raise ZbError(f"no frame of {camera.image} can be read. {next(iter(report.troubles))}")
        trees.add(pipeline.inventory())
        trees.write_page(path.resolve().name, settings.world_frame)
        topics = camera._asdict() | {"planner": ", ".join(planner)}
        summary: dict[str, Any] = {"bag": path.resolve().name, "topics": {k: v for k, v in topics.items() if v}}
        summary |= {"model": settings.model or "starter", "backend": models.backend, "trees": trees.count}
        summary |= report.summary(bag.damage)
        if recorded and not planner:
            summary["warnings"].append("No planner is obeyed, since the bag has several nodes. Name one: --namespace.")
        if expect:
            summary["comparison"] = compare(expect, folder, tolerances or Tolerances())
        stored = {"format_version": records.FORMAT_VERSION, **summary, "parameters": settings.model_dump()}
        (folder / "replay.json").write_text(json.dumps(stored, indent=1))
        report.write(folder / "report.html", dict(summary), settings)
    return summary | {"timings": timings.medians(), "report": str(out / "report.html")}
