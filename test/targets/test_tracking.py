from contextlib import suppress

import cv2
import numpy as np
import pytest
from solids import CAMERA, CUT, FORK, LIMB, SHOOT, UP, Ball, Cylinder, millimetres, render, through, way

from zb_perception import Instances, ZbError
from zb_perception.pipeline import Pipeline
from zb_perception.pipeline.frames import DepthView, cut_points

CLUSTER = Ball("cluster", np.array([-0.08, -0.04, 0.5]), 0.025)
TREE = LIMB, SHOOT, CLUSTER
PAIR = [Cylinder("competitive", FORK, way(lean), 0.25, radius) for lean, radius in ((-18, 0.008), (18, 0.0065))]
ASIDE = np.array([1.0, 0, 0])


def pose_at(x=0.0, y=0.0, pan=0.0, roll=0.0):
    pose = np.eye(4)
    pose[:3] = np.c_[cv2.Rodrigues(np.radians([0, pan, roll]))[0], (x, y, 0)]
    return pose


class Robot:
    """Ten frames a second."""

    def __init__(self, **settings):
        self.pipeline, self.seconds, self.rng = Pipeline(**settings), 100, np.random.default_rng(0)

    def look(self, *solids, frames=1, noise=0, told=None, unmeasured=(), **place):
        """The targets of the last frame, in the world frame. `told` is the pose that TF gives, if it is wrong."""
        pose = pose_at(**place)
        instances, depth, rgb, _ = render(*solids, *unmeasured, pose=pose)
        depth, told = render(*solids, pose=pose).depth if unmeasured else depth, pose if told is None else told
        for _ in range(frames):
            self.seconds += 0.1
            self.frame = self.pipeline.identify(round(self.seconds * 1e9), rgb, instances)
            noisy = depth + self.rng.normal(0, noise, depth.shape) if noise else depth
            self.located = self.pipeline.locate(self.frame, DepthView(noisy, CAMERA, told, UP @ pose[:3, :3]))
        return [target.transformed(told) for target in self.located.targets]

    def cut(self, *solids, **options):
        return next(target for target in self.look(*solids, **options) if target.is_cut and target.located)


def offered(targets):
    return [target for target in targets if not target.refusal]


def test_a_target_is_confirmed_then_keeps_its_id_and_place_while_the_camera_moves():
    robot = Robot()
    views = [robot.look(*TREE, x=x, noise=0.001) for x in (-0.02, -0.01, 0, 0.01, 0.01)]
    assert [[target.refusal for target in view] for view in views] == [["unconfirmed"] * 2] * 2 + [[None] * 2] * 3
    assert len({target.id for view in views for target in view}) == 2
    pick, cut = views[-1]
    assert millimetres(cut.position, CUT) < 1
    assert millimetres(pick.position, CLUSTER.centre) < 4
    assert robot.frame.ids[1:] == (cut.id, pick.id)
    (point,) = cut_points(robot.frame, robot.located)
    assert point.pixel == pytest.approx(CAMERA.project(robot.located.targets[1].position))


def test_what_has_gone_is_withdrawn_at_once_and_must_be_confirmed_again_after_a_gap():
    robot = Robot()
    first = robot.cut(*TREE, frames=3)
    gone = robot.cut(LIMB)
    assert (first.refusal, gone.refusal, gone.seen_ns) == (None, "stale", first.seen_ns)
    assert robot.cut(*TREE).refusal is None
    robot.look(LIMB, frames=7)
    assert [(cut.id, cut.refusal) for cut in (robot.cut(*TREE), robot.cut(*TREE, frames=2))] == [
        (first.id, "unconfirmed"),
        (first.id, None),
    ]


@pytest.mark.parametrize(
    "hand", [Ball(None, CUT - (0, 0, 0.05), 0.04), through(None, 0.8 * CUT + 0.02 * UP, ASIDE, 0.006)]
)
def test_a_hand_withdraws_the_cut_in_the_frame_that_shows_it(hand):
    robot = Robot(max_age=60)
    assert robot.cut(LIMB, SHOOT, frames=3).refusal is None
    robot.look(LIMB, SHOOT, pan=-60)
    assert not offered(robot.look(LIMB, SHOOT, hand))
    assert not offered(robot.look(LIMB, SHOOT, hand))


def test_a_wire_that_an_earlier_frame_showed_still_counts():
    robot, wire = Robot(), through(None, CUT - (0, 0, 0.1), ASIDE, 0.001)
    robot.look(LIMB, SHOOT, unmeasured=[wire], frames=3)
    assert robot.cut(LIMB, SHOOT).refusal == "approach_unseen"
    assert robot.cut(LIMB, SHOOT, frames=22).refusal is None


@pytest.mark.parametrize(("direction", "reason"), [("x", "approach_unseen"), ("y", None)])
def test_a_second_height_places_a_level_wire_and_a_step_along_it_does_not(direction, reason):
    robot, wire = Robot(max_speed=1), through(None, 2 * (CUT + 0.012 * UP), ASIDE, 0.002, 2)
    assert robot.cut(LIMB, SHOOT, unmeasured=[wire], frames=3).refusal == "approach_unseen"
    assert robot.cut(LIMB, SHOOT, unmeasured=[wire], **{direction: 0.06}).refusal == reason


@pytest.mark.parametrize(("range_m", "reason"), [(20, None), (0.25, "approach_unseen")])
def test_parallax_tells_a_far_background_that_has_no_depth_from_a_near_screen(range_m, reason):
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(110, 250, (480, 900)), (0, 0), 4).clip(0, 255)
    pipeline = Pipeline()
    for number, x in enumerate((0, 0.01, 0.02, 0.03)):
        instances, depth, rgb, shown = render(LIMB, SHOOT, pose=(pose := pose_at(x)))
        left = round(x * CAMERA.fx / range_m)
        depth[shown < 0], rgb[shown < 0] = 0, (texture[:, left : left + 640, None] * (0.6, 1, 0.5))[shown < 0]
        (cut,) = pipeline.update(instances, depth, CAMERA, stamp=number / 10, world_from_camera=pose, up=UP, rgb=rgb)
    assert cut.refusal == reason


def test_a_base_that_drives_under_the_world_frame_is_named():
    robot = Robot()
    robot.look(*TREE, frames=3)
    views = [robot.look(*TREE, x=x, told=pose_at()) for x in (0.012, 0.024, 0.036, 0.048)]
    assert {target.refusal for target in views[-1]} == {"scene_moving"}
    for x, view in zip((0.012, 0.024, 0.036, 0.048), views, strict=True):
        assert all(millimetres(cut.position + x * ASIDE, CUT) < 1 for cut in offered(view) if cut.is_cut)


def test_a_quick_pan_is_withheld_since_a_late_pose_would_not_show():
    robot = Robot()
    cuts = [robot.cut(LIMB, SHOOT, pan=pan, told=pose_at(pan=pan - 1.5)) for pan in (-3, 0, 3)]
    assert cuts[-1].refusal == "camera_too_fast"


@pytest.mark.parametrize(("amplitude", "reason"), [(0.002, None), (0.007, "swaying")])
def test_sway_widens_the_covariance_or_withholds(amplitude, reason):
    robot, shoots = Robot(), [SHOOT._replace(start=FORK + side * amplitude * ASIDE) for side in (1, -1, -1, 1)]
    cut = [robot.cut(LIMB, shoot) for shoot in shoots][-1]
    assert (cut.refusal, cut.covariance[0, 0] > amplitude**2) == (reason, True)


def test_frames_that_spoke_against_a_cut_are_not_outvoted_at_once():
    robot = Robot()
    robot.look(*TREE, frames=3)
    robot.pipeline.settings, usual = (
        robot.pipeline.settings.model_copy(update={"max_diameter": 0.005}),
        robot.pipeline.settings,
    )
    robot.look(*TREE, frames=3)
    robot.pipeline.settings = usual
    assert robot.cut(*TREE).refusal == "too_thick"


def test_a_frame_that_calls_it_retained_withholds_it():
    robot = Robot()
    robot.look(*TREE, frames=3)
    assert robot.cut(LIMB, SHOOT._replace(name="retained"), frames=2).refusal == "stale"
    assert robot.cut(*TREE).refusal == "class_unsure"
    assert robot.cut(*TREE, frames=3).refusal is None


def test_fruit_that_was_seen_on_it_is_remembered():
    robot = Robot()
    robot.look(LIMB, SHOOT, Ball("cluster", SHOOT.at(0.1) + np.array([0.027, 0, 0]), 0.025), frames=2)
    assert robot.cut(LIMB, SHOOT, frames=10).refusal == "carries_fruit"


@pytest.mark.parametrize("reason", ["done", "skipped"])
def test_the_planners_word_lasts_until_a_reset(reason):
    robot = Robot()
    cut = robot.cut(*TREE, frames=3)
    report = robot.pipeline.done if reason == "done" else robot.pipeline.skip
    assert (report(cut.id), report("none")) == (True, False)
    robot.seconds += 3600
    assert robot.cut(*TREE, frames=4).refusal == reason
    robot.pipeline.reset()
    again = robot.cut(*TREE, frames=3)
    assert (again.refusal, again.id == cut.id) == (None, False)


@pytest.mark.parametrize("drift", [(0.02, 0), (0, 0.03), (-0.035, 0.02)])
def test_a_skip_outlives_drift(drift):
    robot = Robot()
    for target in robot.look(*TREE, frames=3):
        robot.pipeline.skip(target.id)
    robot.seconds += 60
    assert [target.refusal for target in robot.look(*TREE, frames=4, told=pose_at(*drift))] == ["skipped"] * 2


@pytest.mark.parametrize("stray", [-90, -2, 5, 1e6])
def test_a_skip_outlives_a_stray_stamp(stray):
    robot = Robot()
    robot.pipeline.skip(robot.cut(LIMB, SHOOT, frames=3).id)
    robot.seconds += stray
    for number in range(8):
        with suppress(ZbError):
            last = robot.cut(LIMB, SHOOT)
            assert last.refusal == "skipped"
        robot.seconds -= stray * (number == 0)
    assert last.seen_ns == round(robot.seconds * 1e9)


def test_a_skip_holds_for_a_second_mask_of_the_same_wood():
    robot = Robot()
    robot.pipeline.skip(robot.cut(LIMB, SHOOT, frames=3).id)
    once, depth, rgb, _ = render(LIMB, SHOOT)
    names, crops = (*once.class_names, "upright"), (*once.crops, once.crops[1])
    twice = Instances(once.boxes[[0, 1, 1]], np.ones(3), names, crops, once.size_hw)
    for stamp in (101, 101.1, 101.2, 101.3):
        targets = robot.pipeline.update(twice, depth, CAMERA, stamp=stamp, world_from_camera=None, up=UP, rgb=rgb)
    assert [target.refusal for target in targets] == ["skipped"] * 2


def test_a_planner_that_reports_a_minute_later_is_still_heard():
    robot = Robot()
    pick, _ = robot.look(*TREE, frames=3)
    robot.seconds += 60
    robot.look(LIMB)
    assert robot.pipeline.skip(pick.id)


def test_ids_repeat_only_with_the_same_prefix():
    def ids(**options):
        return {target.id for target in Robot(**options).look(*TREE)}

    assert not ids() & ids()
    assert ids(id_prefix="a") == ids(id_prefix="a")


@pytest.mark.parametrize("leans", [(-18, 18), (-11, 11)])
def test_the_rival_of_a_limb_that_was_cut_is_spared_whatever_it_is_called(leans):
    robot, (thick, thin) = (
        Robot(max_error=0.01, jaw_opening=0.016),
        (limb._replace(axis=way(lean)) for limb, lean in zip(PAIR, leans, strict=True)),
    )
    (cut,) = offered(robot.look(LIMB, thick._replace(name="retained"), thin, frames=3))
    robot.seconds += 3600
    later = robot.look(LIMB, thick._replace(name="upright"), frames=12, told=pose_at(0.02))
    assert (cut.diameter < 0.014, [target.refusal for target in later]) == (True, ["rival_chosen"])


def test_a_repeated_stamp_confirms_nothing():
    robot = Robot()
    robot.cut(*TREE)
    for _ in range(5):
        robot.seconds -= 0.1
        with pytest.raises(ZbError, match="no later"):
            robot.look(*TREE)
    assert robot.cut(*TREE).refusal == "unconfirmed"
    assert robot.cut(*TREE).refusal is None


def test_a_bag_that_starts_again_resets_and_single_old_frames_do_not():
    robot = Robot()
    robot.pipeline.done((first := robot.cut(LIMB, SHOOT, frames=12)).id)
    for _ in range(4):
        robot.seconds, now = 100, robot.seconds
        robot.look(LIMB, SHOOT)
        robot.seconds = now
        assert robot.cut(LIMB, SHOOT).refusal == "done"
    robot.seconds = 100
    again = robot.cut(LIMB, SHOOT, frames=5)
    assert (again.refusal, again.id == first.id) == (None, False)


def test_the_work_order_goes_from_each_target_to_its_nearest():
    shoots = [SHOOT._replace(start=FORK + np.array([x, 0, 0])) for x in (0.1, -0.1, -0.015, 0.045)]
    order = [cut.position[0] for cut in offered(Robot().look(LIMB, *shoots, frames=3))]
    assert order == pytest.approx([-0.015, 0.045, 0.1, -0.1], abs=0.001)


def test_obstacles_hold_everything_in_range_but_what_the_tool_is_to_touch():
    robot, wire = Robot(), through(None, np.array([0, -0.1, 0.45]), way(90), 0.0006)
    robot.look(*TREE, wire, frames=3)
    points = robot.located.obstacles()
    gaps = [1000 * np.linalg.norm(points - place, axis=1).min() for place in (wire.at(0.4), FORK, CUT, CLUSTER.centre)]
    assert gaps[0] < 4
    assert gaps[1] < 14
    assert (gaps[2] > 9, gaps[3] > 40, points[:, 2].max() < 1) == (True, True, True)


def test_pose_error_widens_the_covariance():
    exact, loose = (Robot(pose_error=error).cut(*TREE, frames=3).covariance for error in (0, 0.003))
    assert loose - exact == pytest.approx(9e-6 * np.eye(3))
