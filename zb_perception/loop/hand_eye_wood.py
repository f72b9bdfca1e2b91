"""Stretches of wood that are seen from several poses, and how far they say that each of those poses is off."""

from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from zb_perception.geometry.vectors import across, dot, length, unit
from zb_perception.loop import thresholds as limits
from zb_perception.targets import thresholds as wood_limits
from zb_perception.targets.measure.cylinders import measure_stretch, stretch_px
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.target import RefusedError
from zb_perception.targets.tracking.ids import match

_STRETCHES_A_BRANCH, _MIN_SIGHTINGS, _REWEIGHTINGS = 8, 3, 2
# The median length of a pair of standard normal values.
_MEDIAN_SIGMAS = 1.177


class Stretches(NamedTuple):
    """N straight stretches of wood, in metres."""

    points: np.ndarray
    axes: np.ndarray
    radii: np.ndarray
    half_lengths: np.ndarray
    errors: np.ndarray
    """[N, 2]: the deviation of each point across the line of sight, and along it."""


def _arcs(scene: Scene, index: int, max_range: float) -> list[tuple[int, float, float]]:
    """Return where to measure an instance: its index, and the two arcs of each of its overlapping stretches."""
    line = scene.line(index)
    bark = line and scene.bark_at(index, line, line.length / 2)
    if not (line and bark) or not 0 < bark[2] < max_range:
        return []
    extent = stretch_px(scene, line.width(0, line.length) / 2, bark[2])
    count = min(round(2 * line.length / extent - 0.5), _STRETCHES_A_BRANCH)
    return [
        (index, middle - extent / 2, middle + extent / 2)
        for middle in np.linspace(extent / 2, line.length - extent / 2, max(count, 0))
    ]


def measure_wood(scene: Scene, max_range: float) -> Stretches:
    """Measure a frame's largest pieces of wood in its optical frame, in no more than `KEYFRAME_STRETCHES` stretches."""
    largest = sorted(scene.wood, key=lambda index: -np.count_nonzero(scene.instances.crops[index].pixels))
    places = chain.from_iterable(_arcs(scene, index, max_range) for index in largest)
    rows = []
    for index, first, last in islice(places, limits.KEYFRAME_STRETCHES):
        line = scene.line(index)
        assert line is not None
        with suppress(RefusedError):
            cylinder, band, _ = measure_stretch(scene, index, line, first, last)
            pixel_m = cylinder.point[2] / scene.camera.fx
            # The edges of stout wood are the rougher, and a matcher rounds off its front.
            sideways = np.hypot(2 * wood_limits.EDGE_ERROR_PIXELS * pixel_m, wood_limits.BEND_RADIANS * cylinder.radius)
            errors = sideways, np.hypot(sideways, cylinder.depth_error)
            rows.append(
                (*cylinder.point, *cylinder.axis, cylinder.radius, abs(band.end - band.start) * pixel_m / 2, *errors)
            )
    table = np.array(rows, float).reshape(-1, 10)
    table = table[np.isfinite(table).all(1)]
    return Stretches(table[:, :3], table[:, 3:6], table[:, 6], table[:, 7], table[:, 8:])


class Landmarks:
    """The stretches of up to `KEYFRAMES` frames, each paired with the first sighting of the same wood.

    A sighting gives two equations, across the wood. Along it, a branch looks the same everywhere.
    """

    def __init__(self, centre: np.ndarray) -> None:
        """`centre` is the point near the wood, in the world frame, about which the poses' errors turn."""
        self.centre, self._frames = centre, 0
        self._first = Stretches(*(np.zeros((0, *shape)) for shape in ((3,), (3,), (), (), (2,))))
        self._moved = np.zeros((0, 3))
        """How far each landmark was from its first place when it was last seen."""
        self._rows = np.zeros((0, limits.KEYFRAMES, 2, 9))
        """For each landmark, frame and equation: six terms of the frame's move, two of the landmark's, and the gap."""

    def _pairs(self, seen: Stretches) -> dict[int, int]:
        """Return the landmark that each stretch shows, if any."""
        first = self._first
        offsets, cosines = seen.points[:, None] - first.points - self._moved, np.abs(seen.axes @ first.axes.T)
        along = dot(offsets, first.axes)
        costs = np.maximum.reduce([
            np.abs(dot(offsets, offsets) - along**2) / limits.SAME_STRETCH_M**2,
            (along / first.half_lengths) ** 2,
            (1 - cosines) / (1 - np.cos(np.radians(wood_limits.GATE_DEGREES))),
            (np.log(seen.radii[:, None] / first.radii) / np.log(wood_limits.MIN_GIRTH_RATIO)) ** 2,
        ])  # fmt: skip
        return match(costs)

    def _equations(self, seen: Stretches, marks: np.ndarray, camera_position: np.ndarray) -> np.ndarray:
        """Return the rows [N, 2, 9] of stretches that show the landmarks `marks`, divided by their deviations."""
        points, axes = seen.points, self._first.axes[marks]
        offsets = points - self._first.points[marks]
        # The chord of a bend lies midway between the directions at its ends.
        chords = unit(axes + np.sign(dot(axes, seen.axes))[:, None] * seen.axes)
        away = unit(across(points - camera_position, chords))
        normals = np.stack([np.cross(chords, away), away], 1)
        errors = np.hypot(seen.errors, wood_limits.BEND_RADIANS * dot(offsets, chords)[:, None] * [0.5, 1])
        sideways = unit(np.cross(axes, np.eye(3)[np.abs(axes).argmin(1)]))
        # Taken at the landmark and across its axis, so that a move of all frames together leaves every gap as it is.
        shifting = across(normals, axes[:, None])
        turning = np.cross((points - offsets - self.centre)[:, None], shifting) / limits.WORK_RANGE_M
        own = normals @ np.stack([sideways, np.cross(axes, sideways), -offsets], 2)
        return np.asarray(np.concatenate([shifting, turning, own], 2) / errors[..., None])

    def add(self, seen: Stretches, world_from_camera: np.ndarray) -> None:
        """Take the next frame's stretches, which are in its optical frame."""
        turn, camera_position = world_from_camera[:3, :3], world_from_camera[:3, 3]
        seen = seen._replace(points=seen.points @ turn.T + camera_position, axes=seen.axes @ turn.T)
        pairs = self._pairs(seen)
        new = [row for row in range(len(seen.points)) if row not in pairs]
        pairs |= {row: mark for mark, row in enumerate(new, len(self._rows))}
        self._first = Stretches(*(np.concatenate([old, now[new]]) for old, now in zip(self._first, seen, strict=True)))
        self._rows = np.concatenate([self._rows, np.zeros((len(new), *self._rows.shape[1:]))])
        self._moved = np.concatenate([self._moved, np.zeros((len(new), 3))])
        rows, marks = np.array(list(pairs), int), np.array(list(pairs.values()), int)
        seen = Stretches(*(column[rows] for column in seen))
        self._rows[marks, self._frames] = self._equations(seen, marks, camera_position)
        self._moved[marks] = across(seen.points - self._first.points[marks], self._first.axes[marks])
        self._frames += 1

    def normal_equations(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the matrix [6K, 6K] and vector [6K] whose solution moves the K frames so that the wood stays put.

        A frame's six values are a shift, and a turn about `centre` times `WORK_RANGE_M`, in metres in the world frame.
        Return None if too little wood was seen again.
        """
        rows = self._rows[:, : self._frames]
        rows = rows[rows.any((2, 3)).sum(1) >= _MIN_SIGHTINGS]
        seen = rows.any((2, 3))
        spare = 2 * (seen.sum() - len(rows)) - 6 * (seen.any(0).sum() - 1)
        if not len(rows) or spare < 6 * _MIN_SIGHTINGS:
            return None
        # Each frame is free to move while outliers are sought, so that neither wind nor a wrong pose passes for one.
        weights, free = np.ones(seen.shape), np.eye(6 * self._frames) / limits.SAME_STRETCH_M**2
        for _ in range(_REWEIGHTINGS):
            matrix, vector, place = _without_landmarks(rows * weights[..., None, None])
            moves = np.linalg.solve(matrix + free, vector)
            gaps = rows[..., 8] - dot(rows[..., :6], moves.reshape(-1, 1, 6))
            sigmas = length(gaps - dot(rows[..., 6:8], (place[..., -1] - place[..., :-1] @ moves)[:, None, None]))
            scale = max(np.median(sigmas[seen]) / _MEDIAN_SIGMAS * np.sqrt(2 * seen.sum() / spare), 1)
            weights = 1 / (1 + (sigmas / (wood_limits.SIGMAS * scale)) ** 2) / scale
        return _without_landmarks(rows * weights[..., None, None])[:2]


def _without_landmarks(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the frames' normal equations with the landmarks eliminated (Schur), and the terms that place those."""
    marks, frames = rows.shape[:2]
    products = rows.swapaxes(2, 3) @ rows
    of_frames, of_marks = products[:, :, :6].sum(0), products[:, :, 6:8, 6:].sum(1)
    shared = products[:, :, 6:8, :6].swapaxes(1, 2).reshape(marks, 2, -1)
    place = np.linalg.inv(of_marks[..., :2] + np.eye(2)) @ np.concatenate([shared, of_marks[..., 2:]], 2)
    system = -shared.reshape(2 * marks, -1).T @ place.reshape(2 * marks, -1)
    for frame in range(frames):
        system[6 * frame : 6 * frame + 6, 6 * frame : 6 * frame + 6] += of_frames[frame, :, :6]
    return system[:, :-1], system[:, -1] + of_frames[..., 8].ravel(), place
