"""The `zb` command. Each command imports what it needs when it runs, so that the others start quickly."""

import logging
import sys

import typer

from zb_perception.cli import bags, data, robot, synth, training
from zb_perception.errors import BAD_INPUT_EXIT_CODE, ZbError
from zb_perception.memory import keep_freed_memory

app = typer.Typer(
    help="Perception for Sichuan pepper robots.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(robot.demo)
app.command()(bags.doctor)
app.command()(synth.synth)
app.add_typer(data.app, name="data")
app.command()(training.train)
app.command()(training.export)
app.command("eval")(robot.evaluate)
app.command()(training.ablate)
app.command()(training.explain)
app.command()(robot.info)
app.command()(robot.predict)
app.command()(robot.engine)
app.command()(bags.replay)
app.command()(bags.bench)
for command in (robot.node, bags.play):
    app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(command)
app.command()(robot.dds_profile)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("zb: %(message)s"))
    for name in ("zb_perception", "zb_training"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
    keep_freed_memory()
    try:
        app(prog_name="zb")
    except (ZbError, OSError) as error:
        print(f"zb: error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT_EXIT_CODE)
