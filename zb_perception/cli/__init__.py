"""The `zb` command. Each command imports what it needs when it runs, so that the others start quickly."""

import logging
import sys
import warnings
from typing import Annotated

import typer

from zb_perception import __version__
from zb_perception.cli import bags, data, robot, sim, synth, training
from zb_perception.cli.common import printable
from zb_perception.cli.help import CommandsByJob
from zb_perception.common.memory import keep_freed_memory
from zb_perception.errors import BAD_INPUT_EXIT_CODE, ZbError

_TAKES_ROS_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True}

app = typer.Typer(
    cls=CommandsByJob,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"zb {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Perception for Sichuan pepper robots."""


app.command()(robot.demo)
app.command()(bags.doctor)
app.command()(sim.sim)
app.command()(synth.synth)
app.command()(training.train)
app.command()(training.export)
app.command()(training.ablate)
app.command()(training.explain)
app.command()(robot.info)
app.command()(robot.predict)
app.command()(robot.engine)
app.command()(bags.replay)
app.command()(bags.bench)
app.command()(robot.dds_profile)
app.command("eval")(robot.evaluate)
app.command(context_settings=_TAKES_ROS_ARGUMENTS)(robot.node)
app.command(context_settings=_TAKES_ROS_ARGUMENTS)(bags.play)
app.add_typer(data.app, name="data")


def main() -> None:
    """Run the command line. Bad input prints one line and exits with code 2."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("zb: %(message)s"))
    for name in ("zb_perception", "zb_training"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
    # Such an image is refused in our own words.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    keep_freed_memory()
    try:
        app(prog_name="zb")
    except (ZbError, OSError) as error:
        print(printable(f"zb: error: {error}"), file=sys.stderr)
        sys.exit(BAD_INPUT_EXIT_CODE)
