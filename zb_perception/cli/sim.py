"""The command for the simulator."""

import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from zb_perception.cli.common import Backend, Json, Model, report
from zb_perception.common.extras import needs_ros, needs_training
from zb_perception.errors import ZbError
from zb_perception.io.atomic import refuse_to_overwrite


def sim(
    planner: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- PLANNER...]", help="A ROS program to run. With none, it serves until Ctrl-C."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Different seeds share no tree.")] = 0,
    tree: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Which tree of that seed.")] = 0,
    season: Annotated[Literal["winter", "summer"], typer.Option(help="To prune, or to pick.")] = "winter",
    missed_cut: Annotated[float, typer.Option(min=0, max=1, help="Odds that the tool takes nothing.")] = 0,
    glove: Annotated[float, typer.Option(min=0, max=1, help="Odds that a hand reaches into a claimed way.")] = 0,
    sway_mm: Annotated[float, typer.Option(min=0, max=100, help="Amplitude of the tree's sway.")] = 0,
    offset_mm: Annotated[float, typer.Option(min=0, max=50, help="Error of the hand-eye calibration.")] = 0,
    angle_degrees: Annotated[float, typer.Option(min=0, max=10, help="The same, in angle.")] = 0,
    delay_ms: Annotated[float, typer.Option(min=0, max=1000, help="By how much TF lags behind the images.")] = 0,
    height: Annotated[int, typer.Option(min=64, max=1200)] = 384,
    width: Annotated[int, typer.Option(min=64, max=1920)] = 640,
    model: Model = None,
    backend: Backend = "auto",
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a parameter of the node.")
    ] = None,
    record: Annotated[Path | None, typer.Option(help="Write the run into a new bag: a folder, or FILE.mcap.")] = None,
    as_json: Json = False,
) -> None:
    """Try a planner on a simulated robot and tree. It runs the real node, and nothing leaves this computer."""
    if planner and not shutil.which(planner[0]):
        raise ZbError(f"{planner[0]} is no program; give the planner's whole command: zb sim -- python planner.py")
    if bad := [setting for setting in settings or () if "=" not in setting]:
        raise ZbError(f"--set: expected NAME=VALUE, got {bad[0]}")
    if record:
        refuse_to_overwrite(record)
    with needs_ros():
        from zb_perception.apps.private_node import generated_scene_parameters
        from zb_perception.apps.sim import run_sim
    with needs_training():
        from zb_training.sim.tool import BLADE_GAP_M
        from zb_training.sim.topics import Simulator
        from zb_training.sim.world import Faults, World

    faults = Faults(missed_cut, glove, sway_mm / 1000, offset_mm / 1000, angle_degrees, delay_ms / 1000)
    simulator = Simulator(World(seed, tree, season, faults, (height, width)))
    parameters = generated_scene_parameters(model, backend) | {"blade_gap": str(BLADE_GAP_M)}
    parameters |= dict(one.split("=", 1) for one in settings or ())
    finished = run_sim(simulator, simulator.world.self_mask, parameters, planner or (), record)
    report(simulator.referee.summary() | (simulator.referee.details() if as_json else {}), as_json)
    if not finished:
        raise typer.Exit(1)
