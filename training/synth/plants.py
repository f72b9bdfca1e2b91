"""Which plant a scene shows: a pepper tree, or another crop from which a model learns what carries over."""

from typing import Literal, NamedTuple, Self

import numpy as np

Season = Literal["any", "winter", "summer"]
type Form = Literal["open_centre", "central_leader", "cordon"]
type Leaf = Literal["pinnate", "simple", "lobed"]
type Fruit = Literal["panicle", "bunch", "pome", "cherry", "blossom"]


class Plant(NamedTuple):
    """A plant's form, and the leaves and fruit that it has in summer. Panicles and bunches are clusters."""

    form: Form
    leaf: Leaf
    fruit: Fruit
    season: Season = "summer"

    @property
    def pepper(self) -> bool:
        return self[:3] == _PEPPER[:3]

    @classmethod
    def draw(cls, rng: np.random.Generator, season: Season, pepper_only: bool) -> Self:
        """Draw a random plant, in `season` unless that is "any"."""
        if season == "any":
            season = "summer" if rng.random() < (0.42 if pepper_only else 0.5) else "winter"
        odds = np.array([shares[season == "winter"] for shares in _SHARES.values()])
        plant = _PEPPER if pepper_only else list(_SHARES)[rng.choice(len(odds), p=odds / odds.sum())]
        return cls(*plant[:3], season)


_PEPPER = Plant("open_centre", "pinnate", "panicle")
# Per cent of the scenes in summer, and in winter.
_SHARES = {
    _PEPPER: (34, 60),
    Plant("open_centre", "simple", "bunch"): (3, 0),
    Plant("open_centre", "simple", "pome"): (3, 3),
    Plant("open_centre", "simple", "cherry"): (3, 0),
    Plant("central_leader", "simple", "pome"): (19, 27),
    Plant("central_leader", "simple", "cherry"): (4, 0),
    Plant("central_leader", "simple", "blossom"): (5, 0),
    Plant("cordon", "lobed", "bunch"): (29, 10),
}
