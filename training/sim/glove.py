"""A gloved hand that reaches into the way on which the tool is about to go."""

import numpy as np

from zb_perception.geometry.vectors import length
from zb_training.sim.reach import backed
from zb_training.sim.solids import Kind, Solids
from zb_training.sim.tool import STROKE_M
from zb_training.sim.world import Frame, World
from zb_training.synth.hardware import hand
from zb_training.synth.parts import Parts

_INTRUSION_M = (0.005, 0.04)
"""How much further the hand goes once it has touched the way: from a fingertip to the knuckles."""
_CLEAR_OF_THE_TOOL_M, _CLEAR_OF_THE_LENS_M, _BURIED_M, _TRIES = 0.01, 0.08, 0.003, 12


def _in_the_way(world: World, glove: Solids, goal: np.ndarray) -> Solids:
    left_m = min(float(length(goal[:3, 3] - world.tool_pose[:3, 3])), STROKE_M)
    return glove.touched(world.tool, backed(goal, left_m), goal)


def _framed(world: World, balls: Solids) -> tuple[np.ndarray, np.ndarray]:
    """Return which balls lie in the image and outside the tool's mask, and the pixels of those."""
    points, camera = balls.in_frame(world.true_camera_pose), world.camera
    pixels = camera.project(points)
    framed = camera.sees(pixels) & (points[:, 2] > 0)
    x, y = (pixels * framed[:, None]).round().astype(int).T
    framed &= ~world.self_mask[y, x]
    return framed, np.array([y, x])[:, framed]


def draw_glove(world: World, goal: np.ndarray) -> Parts | None:
    """Draw a hand that comes from the side into the rest of the way to `goal`, where the camera is looking.

    Return None if there is no room for one before the tool.
    """
    rng = world.rng
    for _ in range(_TRIES):
        turn = rng.uniform(0, 2 * np.pi)
        reach = goal[:3, :2] @ (np.cos(turn), np.sin(turn))
        parts = hand(rng, backed(goal, rng.uniform(0, STROKE_M))[:3, 3], reach)
        balls = Solids.of_cones(np.concatenate(parts.cones), Kind.GLOVE)
        outside = (
            shift
            for shift in np.arange(0, 0.25, 0.005)
            if not len(_in_the_way(world, balls._replace(centres=balls.centres - shift * reach), goal).kinds)
        )
        shift = (rng.uniform(*_INTRUSION_M) - next(outside, 0)) * reach
        balls = balls._replace(centres=balls.centres + shift)
        if (
            (world.tool.distance(balls.in_frame(world.tool_pose)) - balls.radii).min() > _CLEAR_OF_THE_TOOL_M
            and not len(balls.near(world.true_camera_pose[:3, 3], _CLEAR_OF_THE_LENS_M).kinds)
            and _framed(world, _in_the_way(world, balls, goal))[0].any()
        ):
            return parts.placed(np.eye(3), shift, np.ones(3))
    return None


def shows_glove(world: World, frame: Frame, goal: np.ndarray) -> bool:
    """Return whether the present frame shows a part of the hand that is in the way to `goal`."""
    solids = world.solids()
    balls = _in_the_way(world, solids.where(solids.kinds == Kind.GLOVE), goal)
    framed, (y, x) = _framed(world, balls)
    fronts = (balls.in_frame(frame.true_pose)[:, 2] - 2 * balls.radii)[framed]
    return bool((frame.exact.depth_m[y, x] > fronts - _BURIED_M).any())
