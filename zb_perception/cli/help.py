"""The list of commands in `zb --help`."""

from typing import Any

from typer.core import TyperGroup

JOBS = {
    "Try it": ("demo", "predict", "sim"),
    "Prepare data": ("data", "synth"),
    "Train and judge a model": ("train", "export", "eval", "info", "explain", "ablate"),
    "Run on a robot": ("doctor", "node", "engine", "dds-profile"),
    "Test on bags": ("replay", "play", "bench"),
}


class CommandsByJob(TyperGroup):
    """Lists the commands under `JOBS`. Typer's own panels exist only in its Rich output."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Write one section for each job, with the first sentence of each command's help."""
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            helps = (" ".join((self.commands[name].help or "").split()) for name in names)
            with formatter.section(job):
                formatter.write_dl(
                    [
                        (name.ljust(width), text.partition(". ")[0].rstrip(".") + ".")
                        for name, text in zip(names, helps, strict=True)
                    ]
                )
