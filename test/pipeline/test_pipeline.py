"""`Pipeline` as a Python user calls it. test/targets/test_tracking.py covers the tracker's rules."""

import numpy as np
import pytest
from solids import CAMERA, CUT, LIMB, SHOOT, UP, millimetres, picture

import zb_perception.pipeline
from zb_perception import Pipeline, ZbError

INSTANCES, DEPTH_M = picture(LIMB, SHOOT)


def update(pipeline, stamp, **changes):
    arguments = {"stamp": stamp, "world_from_camera": None, "up": UP} | changes
    return pipeline.update(INSTANCES, DEPTH_M, CAMERA, **arguments)


def confirmed(pipeline, start=0.0):
    return [update(pipeline, start + number / 30) for number in range(3)][-1][0]


def test_it_has_the_same_name_in_both_places():
    assert zb_perception.pipeline.Pipeline is Pipeline


def test_a_moving_camera_gets_one_track_in_its_own_frame():
    pipeline, pose, ids = Pipeline(), np.eye(4), set()
    for number, x in enumerate((-0.01, 0, 0.01)):
        pose[0, 3] = x
        seen = picture(LIMB, SHOOT, pose=pose)
        (cut,) = pipeline.update(*seen, CAMERA, stamp=number / 10, world_from_camera=pose, up=UP)
        ids.add(cut.id)
        assert cut.refusal == ("unconfirmed" if number < 2 else None)
        assert millimetres(cut.position, CUT - (x, 0, 0)) < 1
    assert len(ids) == 1


def test_it_takes_the_settings_of_find_targets_and_of_the_tracker():
    (cut,) = update(Pipeline(confirm_frames=1, stub_length=0.025), 0)
    assert (cut.refusal, cut.size[0]) == (None, pytest.approx(0.025))
    with pytest.raises(ZbError, match="max_diamter"):
        Pipeline(max_diamter=0.01)


@pytest.mark.parametrize(("report", "refusal"), [(Pipeline.done, "done"), (Pipeline.skip, "skipped")])
def test_the_planners_report_stands_until_a_reset(report, refusal):
    first = confirmed(pipeline := Pipeline())
    assert (first.refusal, report(pipeline, first.id), report(pipeline, "other")) == (None, True, False)
    assert confirmed(pipeline, 1).refusal == refusal
    pipeline.reset()
    again = confirmed(pipeline, 2)
    assert (again.refusal, again.id != first.id) == (None, True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"stamp": np.nan}, "stamp"),
        ({"stamp": 1}, "no later"),
        ({"up": (0, 0, 0)}, "direction"),
        ({"world_from_camera": np.eye(3)}, "4x4"),
        ({"world_from_camera": np.diag([1000, 1000, 1000, 1])}, "4x4"),
        ({"world_from_camera": np.diag([1, 1, -1, 1])}, "4x4"),
        ({"world_from_camera": np.eye(4) + np.eye(4, k=-3)}, "4x4"),
    ],
)
def test_bad_input_is_refused_and_the_next_frame_is_taken(changes, cause):
    (first,) = update(pipeline := Pipeline(), 1)
    with pytest.raises(ZbError, match=cause):
        update(pipeline, **{"stamp": 1.1} | changes)
    assert [cut.id for cut in update(pipeline, 1.2)] == [first.id]
