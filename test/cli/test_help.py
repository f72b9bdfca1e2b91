import re

import pytest
import typer
from helpers import zb

import zb_perception
from zb_perception.cli import app


def test_the_help_lists_every_command_once_under_a_job():
    text = zb("-h").stdout.partition("Try it:")[2]
    assert sorted(re.findall(r"^  (\S+)  ", text, re.MULTILINE)) == sorted(typer.main.get_command(app).commands)


@pytest.mark.parametrize("command", ["replay", "node", "data split"])
def test_a_command_takes_h_for_help(command):
    assert zb(*command.split(), "-h").stdout.startswith(f"Usage: zb {command}")


def test_the_version():
    assert zb("--version").stdout == f"zb {zb_perception.__version__}\n"
