"""This process's place among those that `torchrun` started."""

import os
from typing import NamedTuple, Self


class World(NamedTuple):
    """This process's rank, the number of processes, and how many of them are on this machine."""

    rank: int
    size: int
    on_this_machine: int

    @classmethod
    def current(cls) -> Self:
        """Read it from torchrun's environment. Without torchrun there is one process."""
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return cls(0, 1, 1)
        return cls(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")))
