"""Options and output that the commands share."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from zb_perception.inference.backends.interface import BackendName
from zb_perception.io.file_names import readable

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Model = Annotated[
    Path | None, typer.Option(help="A model file from `zb export`, or a training run. Default: the starter.")
]
Backend = Annotated[BackendName, typer.Option(help="`auto` takes the best that is present.")]
Precision = Annotated[Literal["auto", "fp32"], typer.Option(help="`fp32` turns off reduced precision.")]
Frames = Annotated[list[Path] | None, typer.Option(help="Photos or folders to check on, in place of drawn frames.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe value: loss.edge=0.5.")
]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Blank control characters, so that a name from a file or a topic cannot drive the terminal."""
    return _CONTROL.sub(" ", readable(text))


def report(values: dict[str, Any], as_json: bool, indent: str = "") -> None:
    """Print a command's result as JSON, or as indented `key: value` lines."""
    if as_json:
        print(json.dumps(values, indent=2))
        return
    for key, value in values.items():
        if isinstance(value, dict) and value:
            print(printable(f"{indent}{key}:"))
            report(value, False, f"{indent}  ")
        else:
            text = ", ".join(map(str, value)) if isinstance(value, list | tuple | dict) else value
            print(printable(f"{indent}{key}: {'none' if text in (None, '') else text}"))
