"""What label files do not say about themselves."""

from typing import NamedTuple


class Options(NamedTuple):
    """The options of `zb data import` that change how label files are read."""

    line_width: float | None = None
    encoding: str | None = None
    keep_unlabelled: bool = False
