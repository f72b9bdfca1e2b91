"""The simulated robot at its tree: it moves, cuts, picks and takes frames, on a clock of its own.

The world frame has its origin in the middle of the work area, X away from the robot and Z up. Poses are 4x4.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zb_perception.camera import Camera
from zb_perception.errors import ZbError
from zb_perception.geometry.poses import interpolate, is_rigid
from zb_perception.geometry.vectors import length, unit
from zb_training.sim.solids import Kind, Solids
from zb_training.sim.tool import BODY_RADIUS_M, WRIST_FROM_CAMERA, Tool
from zb_training.sim.tree import ARM_REACH_M, Tree
from zb_training.sim.wrist_camera import WristCamera
from zb_training.synth.orchard import Choices, Orchard
from zb_training.synth.parts import Parts
from zb_training.synth.render import Rendering, Stage
from zb_training.synth.sites import looking

type Season = Literal["winter", "summer"]
WORK_AREA_M = np.array([0.4, 0.9, 0.6])
"""The box in which the robot works from one stand: its depth, width and height."""
SPEED_M_S, FRAME_SECONDS, CLOSING_SECONDS = 0.12, 0.1, 0.5
START_SECONDS = 1000.0
"""A stamp of zero would mean none."""
_TURNING_RADIUS_M = 0.6
"""A turn takes as long as what is this far from the camera needs to pass at SPEED_M_S."""
_HOUSING_M, _SWAY_HZ, _DRAWN_TURN_RADIANS = 0.04, 0.7, np.radians(10)


@dataclass(frozen=True)
class Faults:
    """What is made to go wrong. The directions of the errors are drawn for each tree."""

    missed_cut: float = 0
    """The odds that the tool closes and takes nothing."""
    glove: float = 0
    """The odds that a hand reaches into a claimed way."""
    sway_m: float = 0
    """The amplitude with which the whole tree moves."""
    offset_m: float = 0
    """By how much the camera is not where TF says."""
    angle_degrees: float = 0
    delay_seconds: float = 0
    """By how much TF's poses lag behind the images with their stamp."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < np.inf:
                raise ZbError(f"expected {name} of 0 or more, got {value}")


class Frame(NamedTuple):
    """What the robot's drivers report at one moment, and the truth behind it."""

    seconds: float
    rgb: np.ndarray
    depth_m: np.ndarray
    camera: Camera
    world_from_camera: np.ndarray
    """As TF gives it, with any error of calibration and delay."""
    true_pose: np.ndarray
    exact: Rendering


class Contact(NamedTuple):
    """The tool has come to touch something."""

    seconds: float
    kind: Kind
    owner: int
    position: np.ndarray


class Taken(NamedTuple):
    """An object that the tool has cut or picked, and how far along it the cut lies."""

    number: int
    arc: float


class RefusedMoveError(ZbError):
    """The arm cannot go there, and has not moved."""


def held(tool: Tool, solids: Solids, pose: np.ndarray) -> list[Taken]:
    """Return what the tool takes if it closes at `pose`.

    Jaws cut each branch whose centre line passes between them. A picker takes the nearest of the clusters whose centre
    lies before its mouth.
    """
    inside = solids.where(solids.kinds == (Kind.WOOD if tool.has_jaws else Kind.BERRY))
    inside = inside.where(tool.holds(inside.in_frame(pose)))
    numbers = np.unique(inside.owners).tolist()
    if tool.has_jaws:
        return [Taken(number, float(inside.arcs[inside.owners == number].min())) for number in numbers]
    centres = {number: solids.where(solids.owners == number).in_frame(pose).mean(0) for number in numbers}
    before = [number for number, centre in centres.items() if length(centre[:2]) < BODY_RADIUS_M]
    return [Taken(number, -1) for number in sorted(before, key=lambda number: centres[number][2])[:1]]


class World:
    """Tree `number` of `seed`, with a pruner in winter and a picker in summer."""

    def __init__(
        self,
        seed: int,
        number: int = 0,
        season: Season = "winter",
        faults: Faults | None = None,
        size_hw: tuple[int, int] = (384, 640),
    ) -> None:
        orchard = Orchard(seed, number, Choices(size_hw, season, True, (0.47, 0.7)))
        optics, errors, self.rng = np.random.default_rng([seed, number, 200]).spawn(3)
        self.tree, self.tool, self.faults = Tree(orchard), Tool(has_jaws=season == "winter"), faults or Faults()
        self.seconds = START_SECONDS
        self.contacts: list[Contact] = []
        self._camera, self._textures = WristCamera(orchard, self.tool, optics), orchard.textures
        self.camera = self._camera.intrinsics
        shift, axis, self._wind = unit(errors.normal(size=(3, 3)) * [(1, 1, 1), (1, 1, 1), (1, 1, 0)])
        self.hand_eye_error = np.eye(4)
        """The true camera's pose in the frame that TF gives for it."""
        self.hand_eye_error[:3, :3] = Rotation.from_rotvec(axis * self.faults.angle_degrees, degrees=True).as_matrix()
        self.hand_eye_error[:3, 3] = shift * self.faults.offset_m
        self.self_mask = self._camera.self_mask(WRIST_FROM_CAMERA @ self.hand_eye_error)
        self._wrist = looking(np.array([-0.9, 0, 0]), np.zeros(3), 0) @ np.linalg.inv(WRIST_FROM_CAMERA)
        self.tool_pose, self._path = self._wrist, [(self.seconds, self._wrist)]
        self._glove: Parts | None = None
        self._touching: set[tuple[int, int]] = set()
        self._stage: Stage | None = None

    @property
    def sway(self) -> np.ndarray:
        """How far the tree is from its rest."""
        return self._wind * self.faults.sway_m * np.sin(2 * np.pi * _SWAY_HZ * self.seconds)

    @property
    def true_camera_pose(self) -> np.ndarray:
        return self._wrist @ WRIST_FROM_CAMERA @ self.hand_eye_error

    def set_glove(self, glove: Parts | None) -> None:
        """Put a hand into the scene, or take it away."""
        self._glove, self._stage = glove, None

    def solids(self) -> Solids:
        """Return all that the tool can touch now."""
        gloves = [Solids.of_cones(np.concatenate(self._glove.cones), Kind.GLOVE)] if self._glove else []
        return Solids.joined(self.tree.solids(self.sway), *gloves)

    def move_camera(self, world_from_camera: np.ndarray) -> None:
        """Bring the optical frame, as TF knows it, to a pose. Raise `RefusedMoveError` if the arm cannot go there."""
        wrist = _checked(world_from_camera) @ np.linalg.inv(WRIST_FROM_CAMERA)
        self._move(wrist, wrist, planned=True)

    def move_tool(self, pose: np.ndarray, *, planned: bool = True) -> None:
        """Bring the tool to a pose, and turn the camera as little as it can. Raise `RefusedMoveError` if it cannot.

        A `planned` move stands in for a motion planner that knows the tree and the hardware, but no glove: its goal
        must be free of them, and its way is taken to go round them. Any other move goes straight through everything.
        """
        wrist = _checked(pose).copy()
        wrist[:3, :3] = Rotation.align_vectors(pose[:3, 2], self._wrist[:3, 2])[0].as_matrix() @ self._wrist[:3, :3]
        self._move(wrist, pose, planned=planned)

    def _move(self, wrist: np.ndarray, tool_pose: np.ndarray, *, planned: bool) -> None:
        solids = self.solids()
        before, after = self._wrist @ WRIST_FROM_CAMERA, wrist @ WRIST_FROM_CAMERA
        if min(after[2, 3], wrist[2, 3]) < self.tree.ground_z + _HOUSING_M:
            raise RefusedMoveError("the ground is in the way")
        if planned:
            known = solids.where(np.isin(solids.kinds, (Kind.WOOD, Kind.HARDWARE)))
            for blocking in (known.touched(self.tool, tool_pose, tool_pose), known.near(after[:3, 3], _HOUSING_M)):
                if len(blocking.kinds):
                    raise RefusedMoveError(f"{Kind(blocking.kinds[0]).name.lower()} is in the way")
            solids = solids.where(solids.kinds == Kind.GLOVE)
        turn = Rotation.from_matrix(before[:3, :3].T @ after[:3, :3]).magnitude()
        self.wait(max((length(after[:3, 3] - before[:3, 3]) + turn * _TURNING_RADIUS_M) / SPEED_M_S, FRAME_SECONDS))
        self._note_contacts(solids.where(solids.kinds != Kind.LEAF), tool_pose)
        self._wrist, self.tool_pose = wrist, tool_pose
        self._path[-1] = self.seconds, wrist

    def wait(self, seconds: float = FRAME_SECONDS) -> None:
        """Let time pass."""
        self.seconds += float(seconds)
        self._path = [*self._path[-20:], (self.seconds, self._wrist)]
        if self.faults.sway_m:
            self._stage = None

    def _note_contacts(self, solids: Solids, goal: np.ndarray) -> None:
        touched = solids.touched(self.tool, self.tool_pose, goal)
        places = dict(
            zip(zip(touched.kinds.tolist(), touched.owners.tolist(), strict=True), touched.centres, strict=True)
        )
        self.contacts += [
            Contact(self.seconds, Kind(kind), owner, place)
            for (kind, owner), place in places.items()
            if (kind, owner) not in self._touching
        ]
        self._touching = set(places)

    def close(self) -> list[Taken]:
        """Close the jaws, or pick, and open again. Return what has come off the tree."""
        missed = self.rng.random() < self.faults.missed_cut
        taken = [] if missed else held(self.tool, self.solids(), self.tool_pose)
        for number, arc in taken:
            self.tree.remove(number, arc)
            self._stage = None
        self.wait(CLOSING_SECONDS)
        return taken

    def _wrist_at(self, seconds: float) -> np.ndarray:
        place = float(np.interp(seconds, [then for then, _ in self._path], range(len(self._path))))
        return interpolate(self._path[int(place)][1], self._path[int(np.ceil(place))][1], place % 1)

    def frame(self) -> Frame:
        """Take a frame now, at the moment at which the last move arrives."""
        if self._stage is None:
            self._stage = Stage(self.tree.parts(self.sway) + (self._glove or Parts()), self._textures)
        true_pose = self.true_camera_pose
        # The jaws are drawn in steps of their turn, so that most frames can use the last picture of them.
        x, y = self._wrist[:3, 0] @ self.tool_pose[:3, :2]
        turn = np.round(np.arctan2(y, x) / _DRAWN_TURN_RADIANS) * _DRAWN_TURN_RADIANS * self.tool.has_jaws
        tool_from_camera = WRIST_FROM_CAMERA @ self.hand_eye_error
        tool_from_camera[:3] = Rotation.from_euler("z", turn).as_matrix() @ tool_from_camera[:3]
        rgb, depth_m, exact = self._camera.shoot(self._stage, true_pose, tool_from_camera)
        reported = self._wrist_at(self.seconds - self.faults.delay_seconds) @ WRIST_FROM_CAMERA
        return Frame(self.seconds, rgb, depth_m, self.camera, reported, true_pose, exact)


def _checked(pose: np.ndarray) -> np.ndarray:
    if not is_rigid(pose):
        raise RefusedMoveError("the goal is no pose")
    if length(pose[:3, 3]) > ARM_REACH_M:
        raise RefusedMoveError("the goal is out of reach")
    return pose
