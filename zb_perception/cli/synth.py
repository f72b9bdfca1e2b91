"""The command for the orchard generator."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from zb_perception.cli.common import Json, report
from zb_perception.common.extras import needs_training
from zb_perception.errors import ZbError


def synth(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    frames: Annotated[int, typer.Option(min=1, max=200_000, help="Six views a tree, or the length of a bag.")] = 60,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Sets with different seeds share no tree.")] = 0,
    height: Annotated[int, typer.Option(min=64, max=2304)] = 384,
    width: Annotated[int, typer.Option(min=64, max=4096)] = 640,
    season: Literal["any", "winter", "summer"] = "any",
    distance: Annotated[
        tuple[float, float], typer.Option(metavar="NEAR FAR", help="Metres from the camera to what it looks at.")
    ] = (0.3, 1.2),
    pepper_only: Annotated[bool, typer.Option("--pepper-only", help="Only the crowns of pepper trees.")] = False,
    depth: Annotated[bool, typer.Option(help="Write depth images. Training does not need them.")] = True,
    matched_stereo: Annotated[
        bool, typer.Option("--matched-stereo", help="Depth from a real stereo matcher. It renders each view twice.")
    ] = False,
    bag: Annotated[bool, typer.Option("--bag", help="A ROS 2 bag of a wrist camera passing one pepper tree.")] = False,
    as_json: Json = False,
) -> None:
    """Grow and render pepper trees, as a COCO data set with depth and 3D truth, or as a bag."""
    if not 0.25 <= distance[0] < distance[1] <= 1.3:
        raise ZbError(f"--distance: expected 0.25 <= NEAR < FAR <= 1.3, got {distance[0]} and {distance[1]}")
    with needs_training():
        from zb_training.synth.bag import write_bag
        from zb_training.synth.data_set import write_data_set
        from zb_training.synth.orchard import Choices

    choices = Choices((height, width), season, pepper_only or bag, distance, matched_stereo and depth)
    summary = (write_bag if bag else write_data_set)(out, frames, seed, choices, depth=depth)
    report(summary, as_json)
