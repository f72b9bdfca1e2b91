"""The result of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One line of the doctor's report: what a check found, and how to mend it."""

    check: str
    level: Literal["ok", "warn", "fail"]
    """`fail` is only for what would stop or corrupt targets."""
    found: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.level:4}  {self.check:13}  {self.found}." + (f" To mend: {self.fix}." if self.fix else "")
