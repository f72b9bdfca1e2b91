"""What label files do not say about themselves."""

from typing import NamedTuple


class Options(NamedTuple):
    line_width: float | None = None
    encoding: str | None = None
    keep_unlabelled: bool = False
