"""What claims, next views and a full inventory add to a frame, on the passes that benchmarks/passes.py made.

python benchmarks/loop_speed.py FOLDER
"""

import pickle
from pathlib import Path

import numpy as np
import typer
from passes import FRAME_SECONDS
from targets import depth_of

from zb_perception import Pipeline, Segmenter
from zb_perception.common.memory import keep_freed_memory
from zb_perception.common.timings import Timings
from zb_perception.evaluation.text import table
from zb_perception.messages import cdr
from zb_perception.messages.inventory import InventoryMessages
from zb_perception.targets import compile_kernels
from zb_perception.targets.thresholds import MAX_TRACKS


def main(folder: Path, every: int = 3) -> None:
    keep_freed_memory()
    compile_kernels()
    segmenter, timed, entries = Segmenter(), Timings(10**4), []
    for path in sorted(folder.glob("*.pickle"))[::every]:
        frames, pipeline = pickle.loads(path.read_bytes())["frames"], Pipeline(allow_synthetic_model=True)
        for number, frame in enumerate(frames + frames[-2::-1]):
            inputs, pose = (segmenter(frame["rgb"]), depth_of(frame), frame["camera"]), frame["pose"]
            view = {"stamp": number * FRAME_SECONDS, "world_from_camera": pose, "up": pose[2, :3], "rgb": frame["rgb"]}
            claimed = pipeline.claimed and pipeline.claimed.state
            with timed("Pipeline.update, with a claim" if claimed else "Pipeline.update"):
                targets = pipeline.update(*inputs, **view)
            if not claimed and targets and not targets[0].refusal:
                pipeline.claim(targets[0].id)
        with timed("Pipeline.next_views"):
            pipeline.next_views()
        entries += pipeline.inventory()
    full, build = [entries[n % len(entries)].replace(id=str(n)) for n in range(MAX_TRACKS)], InventoryMessages()
    for number in range(10):
        with timed(f"An inventory of {MAX_TRACKS}, " + ("later messages" if number else "the first message")):
            build(cdr.header(number, "world"), full)
    rows = [[name, len(ms), *np.percentile(ms, (50, 99)).round().astype(int)] for name, ms in timed.ms.items()]
    print(table(["", "calls", "median ms", "99th percentile"], rows))


if __name__ == "__main__":
    typer.run(main)
