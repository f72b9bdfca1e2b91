import pickle
from functools import cache

import numpy as np
import pytest
from solids import CUT, UP
from turning_pass import CAMERA, FRAME_SECONDS, FRAMES, NO_ERROR, reported, rigid, shot, sliding, turning

from zb_perception import Pipeline
from zb_perception.loop.hand_eye import HandEyeCheck
from zb_perception.loop.hand_eye_wood import Stretches, measure_wood
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.settings import TargetSettings

SHIFTED, LATE = (0.008, -0.006, 0, 0, 0, 0, 0), (0, 0, 0, 0, 0, 0, 0.03)


@cache
def wood(path, number):
    instances, depth, rgb, _ = shot(path, number)
    return measure_wood(Scene(instances, CAMERA, TargetSettings(), depth, rgb), 1.1)


def run(error=NO_ERROR, path=turning, numbers=range(FRAMES + 1), wind=lambda seconds: np.zeros(3), check=None):
    """The check after these frames, and whether it ever noticed an error."""
    check, ever = check or HandEyeCheck(), False
    for number in numbers:
        seen, seconds = wood(path, number % FRAMES), number * FRAME_SECONDS
        seen = seen._replace(points=seen.points + wind(seconds) @ path(number)[:3, :3])
        check.add(round(1e9 * seconds), reported(path, number, error), seen)
        ever |= check.noticed is not None
    return check, ever


@pytest.mark.parametrize("seed", range(4))
def test_an_error_is_noticed_and_measured_with_its_sign(seed):
    error = np.random.default_rng(seed).normal(size=7) * np.repeat([0.015, 0.02, 0.03], [3, 3, 1])
    check, _ = run(error)
    values, covariance = check.estimate()
    sigmas = np.sqrt(covariance.diagonal())
    assert check.noticed is not None
    assert (np.abs(values - error) < 3 * sigmas).all()
    assert (sigmas < np.repeat([0.004, 0.007, 0.008], [3, 3, 1])).all()


@pytest.mark.parametrize("seed", range(4))
def test_wind_is_no_error(seed):
    rng = np.random.default_rng(seed)
    lean, hertz = rng.normal(size=3) * [0.004, 0.001, 0.004] * (1 + seed), rng.uniform(0.5, 1.4)
    assert not run(wind=lambda seconds: lean * np.sin(2 * np.pi * hertz * seconds))[1]


def test_a_world_frame_that_drifts_is_no_error():
    assert not run(wind=lambda seconds: np.array([0.004, 0, 0.002]) * seconds)[1]


def test_a_camera_that_does_not_turn_tells_nothing_of_its_place():
    check, ever = run((0.03, 0.02, -0.02, 0, 0, 0, 0), sliding)
    assert not ever
    assert (check.estimate().covariance.diagonal()[:3] > 0.04**2).all()


def test_a_camera_at_rest_is_measured_once_and_no_wood_is_no_error():
    check, nothing = HandEyeCheck(), Stretches(*(column[:0] for column in wood(turning, 0)))
    for number in range(FRAMES + 2):
        check.add(number * 10**9, turning(number), nothing)
    assert check.noticed is None
    assert not check.wants(10**12, turning(FRAMES + 1))
    assert check.wants(10**12, turning(0))


def test_an_error_outlasts_motion_that_cannot_show_it_in_fixed_memory_and_goes_once_it_is_mended():
    check, _ = run(SHIFTED, numbers=range(3 * FRAMES))
    size = len(pickle.dumps(check))
    run(SHIFTED, sliding, range(3 * FRAMES, 9 * FRAMES), check=check)
    assert check.noticed is not None
    assert len(pickle.dumps(check)) < 1.5 * size
    assert run(numbers=range(9 * FRAMES, 10 * FRAMES + 1), check=check)[0].noticed is None


def test_a_knock_is_noticed_after_long_good_work():
    check, ever = run(numbers=range(3 * FRAMES))
    assert not ever
    assert run(SHIFTED, numbers=range(3 * FRAMES, 4 * FRAMES + 1), check=check)[0].noticed is not None


def cut_at_rest(error, **settings):
    """The cut after a turning pass, a reset and a rest, in the world frame that TF gives."""
    pipeline = Pipeline(**settings)
    frames = [(turning, number, reported(turning, number, error)) for number in range(FRAMES)]
    frames += [(sliding, 0, np.linalg.inv(rigid(error[:3], error[3:6])))] * 5
    for count, (path, number, pose) in enumerate(frames):
        if count == FRAMES:
            pipeline.reset()
        instances, depth, rgb, _ = shot(path, number)
        stamp = count * FRAME_SECONDS + (count >= FRAMES)
        up = UP @ pose[:3, :3]
        targets = pipeline.update(instances, depth, CAMERA, stamp=stamp, world_from_camera=pose, up=up, rgb=rgb)
    (cut,) = targets
    return cut.transformed(pose)


def test_a_wrong_mount_withholds_the_cut_and_its_covariance_covers_the_miss():
    good, bad, allowed = cut_at_rest(NO_ERROR), cut_at_rest(SHIFTED), cut_at_rest(SHIFTED, pose_error=0.006)
    miss = bad.position - CUT
    assert (good.refusal, bad.refusal, allowed.refusal) == (None, "miscalibrated", None)
    assert miss @ np.linalg.solve(bad.covariance, miss) < 9 < miss @ np.linalg.solve(good.covariance, miss)


def test_a_delay_withholds_nothing_from_a_camera_at_rest():
    assert run(LATE)[0].noticed is not None
    assert cut_at_rest(LATE).refusal is None
