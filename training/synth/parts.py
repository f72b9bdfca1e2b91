"""Everything that can be seen, as rows of one table: round cones and triangles."""

import colorsys
from typing import NamedTuple

import numpy as np

from zb_perception.geometry.vectors import unit

# Columns. A cone has its two radii where a triangle has its third corner. GRAIN is the direction of the
# texture's rows, and ALONG is how far into them the part starts.
A, B, C, COLOUR, GRAIN = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 12), slice(12, 15)
ALONG, LAYER, TEXELS, GLOSS, TRANSLUCENCY, RELIEF, OWNER = range(15, 22)
COLUMNS = 22

SCENERY, HARDWARE, FOLIAGE = 0, 1, 2
FIRST_OBJECT = 3
"""Owners from here on are the tree's branches, then its clusters."""


class Surface(NamedTuple):
    """The material of a part."""

    layer: int
    """Which texture."""
    texels_a_metre: float
    gloss: float = 0
    translucency: float = 0
    relief: float = 0
    """How uneven it is, in shade and in slope."""


def colour(rng: np.random.Generator, *hsv_ranges: tuple[float, float]) -> np.ndarray:
    """Draw a linear RGB colour from ranges of hue in degrees, saturation and value, as they look on a screen."""
    hue, saturation, value = (rng.uniform(*span) for span in hsv_ranges)
    return np.array(colorsys.hsv_to_rgb(hue / 360 % 1, saturation, value)) ** 2.2


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Draw a size between `low` and `high`, with each doubling as likely as the next."""
    return float(low * (high / low) ** rng.random())


def varied(rng: np.random.Generator, tint: np.ndarray, count: int, spread: float) -> np.ndarray:
    """Return `count` colours [count, 3] about `tint`, which differ in brightness by `spread`, and less in hue."""
    return tint * np.exp(spread * (rng.normal(size=(count, 1)) + rng.normal(0, 0.3, (count, 3))))


def _rows(a: np.ndarray, b: np.ndarray, tint: np.ndarray, surface: Surface, owner: int | np.ndarray) -> np.ndarray:
    rows = np.zeros((len(a), COLUMNS), np.float32)
    rows[:, A], rows[:, B], rows[:, COLOUR], rows[:, LAYER:OWNER], rows[:, OWNER] = a, b, tint, surface, owner
    rows[:, ALONG] = (a[:, 0] + a[:, 1] + a[:, 2]) * 7
    return rows


class Parts:
    """A scene's cones and triangles, in metres in the world frame."""

    def __init__(self) -> None:
        self.cones: list[np.ndarray] = []
        self.triangles: list[np.ndarray] = []

    def __add__(self, other: "Parts") -> "Parts":
        both = Parts()
        both.cones, both.triangles = self.cones + other.cones, self.triangles + other.triangles
        return both

    def add_cones(
        self,
        a: np.ndarray,
        b: np.ndarray,
        radii: np.ndarray,
        tint: np.ndarray,
        surface: Surface,
        owner: int | np.ndarray,
    ) -> None:
        """Add round cones from `a` to `b` [N, 3]. `radii` broadcasts to [N, 2]."""
        self.cones.append(_rows(a, b, tint, surface, owner))
        self.cones[-1][:, C][:, :2] = radii
        self.cones[-1][:, GRAIN] = unit(b - a)

    def add_balls(
        self, centres: np.ndarray, radii: np.ndarray, tint: np.ndarray, surface: Surface, owner: int | np.ndarray
    ) -> None:
        """Add balls at `centres` [N, 3]."""
        self.add_cones(centres, centres + radii[:, None] * (0, 0, 0.05), radii[:, None], tint, surface, owner)

    def add_tube(
        self, points: np.ndarray, radii: np.ndarray | float, tint: np.ndarray, surface: Surface, owner: int
    ) -> None:
        """Add a tube along `points` [N, 3], with a radius at each."""
        radii = np.broadcast_to(radii, len(points))
        self.add_cones(points[:-1], points[1:], np.column_stack([radii[:-1], radii[1:]]), tint, surface, owner)
        steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
        self.cones[-1][:, ALONG] = self.cones[-1][0, ALONG] + steps.cumsum() - steps

    def add_triangles(self, corners: np.ndarray, tint: np.ndarray, surface: Surface, owner: int) -> None:
        """Add triangles with `corners` [N, 3, 3]."""
        self.triangles.append(_rows(corners[:, 0], corners[:, 1], tint, surface, owner))
        self.triangles[-1][:, C] = corners[:, 2]
        self.triangles[-1][:, GRAIN] = 1, 0, 0

    def placed(self, matrix: np.ndarray, shift: np.ndarray, shade: np.ndarray) -> "Parts":
        """Return a copy with each point `p` at `p @ matrix + shift`, and each colour times `shade`."""
        copy = Parts()
        for tables, copies, corners in ((self.cones, copy.cones, 2), (self.triangles, copy.triangles, 3)):
            if tables:
                rows = np.concatenate(tables)
                blocks = np.kron(np.eye(corners), matrix).astype(np.float32)
                rows[:, : 3 * corners] = rows[:, : 3 * corners] @ blocks + np.tile(shift, corners).astype(np.float32)
                rows[:, GRAIN] = unit(rows[:, GRAIN] @ blocks[:3, :3])
                rows[:, COLOUR] *= shade.astype(np.float32)
                copies.append(rows)
        return copy

    def add_sheet(self, grid: np.ndarray, tint: np.ndarray, surface: Surface, owner: int) -> None:
        """Add a surface through the points `grid` [rows, columns, 3]."""
        a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]
        corners = np.stack([np.stack([a, b, c], -2), np.stack([d, c, b], -2)])
        self.add_triangles(corners.reshape(-1, 3, 3), tint, surface, owner)
