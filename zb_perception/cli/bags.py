"""Commands that read a bag."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from zb_perception.cli.common import Json, printable, report
from zb_perception.common.extras import needs_ros
from zb_perception.errors import ZbError
from zb_perception.inference.backends.interface import BackendName

_Bag = Annotated[Path, typer.Argument(help="A bag's folder, or an .mcap, .db3 or ROS 1 .bag file.")]
_Topic = Annotated[str | None, typer.Option(help="The topic, where the bag has several candidates.")]
_ParamsFile = Annotated[
    list[Path] | None, typer.Option("--params-file", "--params", help="The node's parameter file. A later one wins.")
]
_Overrides = Annotated[
    list[str] | None, typer.Option("--set", "-p", metavar="NAME=VALUE", help="A parameter: world_frame=odom.")
]
_Models = Annotated[str | None, typer.Option(help="A model file, or several with commas. Default: the starter.")]
_Namespace = Annotated[
    str | None, typer.Option(help="The node's namespace, where the parameter file or bag has several.")
]
_MAX_LINES = 30


def doctor(
    bag: Annotated[Path | None, typer.Argument(help="A bag of your camera, to check that too.")] = None,
    live: Annotated[bool, typer.Option("--live", help="Check the live camera. Naming a topic implies it.")] = False,
    seconds: Annotated[float, typer.Option(min=0.5, max=600, help="For how long to listen to a live camera.")] = 4,
    params_file: _ParamsFile = None,
    overrides: _Overrides = None,
    model: _Models = None,
    backend: BackendName | None = None,
    image: _Topic = None,
    camera_info: _Topic = None,
    depth: _Topic = None,
    namespace: _Namespace = None,
    as_json: Json = False,
) -> None:
    """Check this computer, camera and TF. Exits with 1 on what would stop or corrupt targets."""
    from zb_perception.apps.doctor.examination import examine

    if bag and live:
        raise ZbError("give a bag or --live, not both")
    given, options = (image, camera_info, depth), {"model": model, "backend": backend, "namespace": namespace}
    findings = []
    for finding in examine(params_file, overrides or [], options, bag, given, seconds if live or any(given) else None):
        findings.append(finding)
        if not as_json:
            print(printable(str(finding)), flush=True)
    passed = all(finding.level != "fail" for finding in findings)
    if as_json:
        report({"passed": passed, "findings": [finding._asdict() for finding in findings]}, as_json)
    if not passed:
        raise typer.Exit(1)


def replay(
    bag: _Bag,
    out: Annotated[Path, typer.Option(help="A new folder for results.mcap, targets.jsonl, pages and CSV.")],
    params_file: _ParamsFile = None,
    overrides: _Overrides = None,
    model: _Models = None,
    backend: BackendName | None = None,
    image: _Topic = None,
    camera_info: _Topic = None,
    depth: _Topic = None,
    namespace: _Namespace = None,
    overlay: Annotated[bool, typer.Option("--overlay", help="Also record ~/overlay, which is large.")] = False,
    tree_gap: Annotated[float, typer.Option(min=0, help="Metres between targets that divide two trees.")] = 1.0,
    expect: Annotated[Path | None, typer.Option(help="An earlier replay. Exit with 1 if the targets differ.")] = None,
    tolerance_mm: Annotated[float, typer.Option(min=0, max=1000, help="Of positions and sizes.")] = 3,
    tolerance_degrees: Annotated[float, typer.Option(min=0, max=180, help="Of the axis and the approach.")] = 5,
    tolerance_px: Annotated[float, typer.Option(min=0, max=10**4, help="Of boxes, in frames with no depth.")] = 8,
    tolerance_frames: Annotated[int, typer.Option(min=0, help="Frames in which each target may differ.")] = 0,
    as_json: Json = False,
) -> None:
    """Run a bag through the node's pipeline, every frame in order, with no ROS."""
    from zb_perception.apps import replay as replaying
    from zb_perception.pipeline.parameter_file import read_settings

    settings = read_settings(params_file, overrides, namespace, model=model, backend=backend)
    limits = replaying.Tolerances(tolerance_mm, tolerance_degrees, tolerance_px, tolerance_frames)
    given = image, camera_info, depth
    summary = replaying.replay(
        bag, out, settings, given, expect, limits, overlay=overlay, namespace=namespace, tree_gap_m=tree_gap
    )
    comparison = summary.get("comparison")
    if not as_json:
        summary["warnings"] = dict(enumerate(summary.pop("warnings"), 1))
        if comparison:
            lines = [difference["text"] for difference in comparison["differences"]]
            lines[_MAX_LINES:] = ["and more, which replay.json lists"] * (len(lines) > _MAX_LINES)
            summary["comparison"] = summary.pop("comparison") | {"differences": dict(enumerate(lines, 1))}
    report(summary, as_json)
    if comparison and not comparison["passed"]:
        raise typer.Exit(1)


def play(
    bag: _Bag,
    image: _Topic = None,
    camera_info: _Topic = None,
    depth: _Topic = None,
    rate: Annotated[float, typer.Option(min=0.001, max=1000, help="Of the recording's own speed.")] = 1,
    loop: Annotated[bool, typer.Option("--loop", help="Start again at the end.")] = False,
    namespace: _Namespace = None,
    isolate: Annotated[
        bool, typer.Option(help="Play in a ROS domain of its own, on this computer, where no robot hears it.")
    ] = True,
) -> None:
    """Play a bag's camera, TF and clock on ROS, once something subscribes. replay.launch.py starts this."""
    with needs_ros():
        from zb_perception.ros import player

    player.run(sys.argv, bag, (image, camera_info, depth), rate, namespace, loop=loop, isolate=isolate)


def bench(
    bag: Annotated[Path | None, typer.Argument(help="A bag of your camera. Default: the generated demo pass.")] = None,
    model: _Models = None,
    backend: BackendName | None = None,
    params_file: _ParamsFile = None,
    overrides: _Overrides = None,
    image: _Topic = None,
    camera_info: _Topic = None,
    depth: _Topic = None,
    namespace: _Namespace = None,
    frames: Annotated[int, typer.Option(min=1, max=10**5)] = 110,
    width: Annotated[int, typer.Option(min=160, max=4096, help="Of the demo pass's frames.")] = 1280,
    as_json: Json = False,
) -> None:
    """Time each of the node's stages on this computer, with no ROS."""
    from zb_perception.apps import bench as timing
    from zb_perception.pipeline.parameter_file import read_settings

    defaults = [] if bag else timing.DEMO_PARAMETERS
    settings = read_settings(params_file, [*defaults, *(overrides or ())], namespace, model=model, backend=backend)
    report(timing.bench(settings, bag, (image, camera_info, depth), frames, width, namespace), as_json)
