import cv2
import numpy as np
import pytest
from solids import CAMERA, CUT, FORK, LIMB, SHOOT, UP, Ball, Cylinder, millimetres, picture, through, way

from zb_perception import ZbError
from zb_perception.pipeline import Pipeline
from zb_perception.pipeline.frames import DepthView, cut_points

CLUSTER = Ball("cluster", np.array([-0.08, -0.04, 0.5]), 0.025)
TREE = LIMB, SHOOT, CLUSTER
LEAF = Ball(None, 0.5 * CUT, 0.01)


class Robot:
    """Ten frames a second."""

    def __init__(self, **settings):
        self.pipeline, self.seconds, self.rng = Pipeline(**settings), 100, np.random.default_rng(0)

    def look(self, *solids, frames=1, x=0.0, noise=0):
        """The targets of the last frame, in the solids' frame."""
        pose = np.eye(4)
        pose[:3] = np.c_[cv2.Rodrigues(np.array([0, -x, x]))[0], (x, 0, 0)]
        instances, depth = picture(*solids, pose=pose)
        rgb = np.repeat(np.where(depth < 2, 60, 200).astype(np.uint8)[..., None], 3, 2)
        for _ in range(frames):
            self.seconds += 0.1
            self.frame = self.pipeline.identify(round(self.seconds * 1e9), rgb, instances)
            geometry = DepthView(depth + self.rng.normal(0, noise, depth.shape), CAMERA, pose, UP @ pose[:3, :3])
            self.located = self.pipeline.locate(self.frame, geometry)
        return [target.moved(pose) for target in self.located.targets]

    def cut(self, *solids, **options):
        return next(target for target in self.look(*solids, **options) if target.is_cut and target.located)


def offered(targets):
    return [target for target in targets if not target.refusal]


def test_a_target_is_confirmed_then_keeps_its_id_and_place_while_the_camera_moves():
    robot = Robot()
    views = [robot.look(*TREE, x=x, noise=0.001) for x in (-0.06, -0.04, -0.02, 0.06, 0.06)]
    assert [[target.refusal for target in view] for view in views] == [["unconfirmed"] * 2] * 2 + [[None] * 2] * 3
    assert len({target.id for view in views for target in view}) == 2
    pick, cut = views[-1]
    assert millimetres(cut.position, CUT) < 1
    assert millimetres(pick.position, CLUSTER.centre) < 3
    assert robot.frame.ids[1:] == (cut.id, pick.id)
    (point,) = cut_points(robot.frame, robot.located)
    assert point.pixel == pytest.approx(CAMERA.project(robot.located.targets[1].position))


def test_what_is_hidden_turns_stale_and_comes_back_with_its_id():
    robot = Robot(max_age=0.35)
    first = robot.cut(*TREE, frames=3)
    unseen = [robot.cut(LIMB, SHOOT._replace(name=None)) for _ in range(4)]
    assert [(cut.refusal, cut.seen_ns) for cut in unseen] == [(None, first.seen_ns)] * 3 + [("stale", first.seen_ns)]
    robot.look(LIMB, frames=20)
    again = robot.cut(*TREE)
    assert (again.id, again.refusal) == (first.id, None)


def test_a_hand_that_hides_the_fork_withdraws_the_cut_at_once():
    robot = Robot(max_age=60)
    assert robot.cut(*TREE, frames=3).refusal is None
    assert robot.cut(*TREE, Ball(None, CUT - (0, 0, 0.05), 0.04)).refusal == "no_approach"


def test_a_frame_that_calls_it_retained_withholds_it():
    robot = Robot()
    robot.look(*TREE, frames=3)
    assert robot.cut(LIMB, SHOOT._replace(name="retained"), frames=2).refusal == "class_unsure"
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


def test_the_rival_of_a_limb_that_was_cut_is_spared_whatever_it_is_called():
    robot = Robot()
    thick, thin = (Cylinder("competitive", FORK, way(lean), 0.25, r) for lean, r in ((-18, 0.008), (18, 0.0065)))
    (cut,) = offered(robot.look(LIMB, thick, thin, frames=3))
    assert cut.diameter < 0.014
    robot.seconds += 3600
    assert [target.refusal for target in robot.look(LIMB, thick._replace(name="upright"), frames=12)] == [
        "rival_chosen"
    ]


def test_a_repeated_stamp_confirms_nothing_and_a_jump_back_resets():
    robot = Robot()
    first = robot.cut(*TREE)
    for _ in range(5):
        robot.seconds -= 0.1
        with pytest.raises(ZbError, match="no later"):
            robot.look(*TREE)
    assert robot.cut(*TREE).refusal == "unconfirmed"
    assert robot.cut(*TREE).refusal is None
    robot.seconds -= 30
    again = robot.cut(*TREE)
    assert (again.refusal, again.id == first.id) == ("unconfirmed", False)


def test_the_work_order_goes_from_each_target_to_its_nearest():
    shoots = [SHOOT._replace(start=FORK + np.array([x, 0, 0])) for x in (0.15, -0.13, -0.02, 0.06)]
    order = [round(cut.position[0], 2) for cut in offered(Robot().look(LIMB, *shoots, frames=3))]
    assert order == [-0.02, 0.06, 0.15, -0.13]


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


def test_a_way_that_was_seen_free_long_ago_is_not_trusted():
    robot = Robot()
    assert robot.cut(LIMB, SHOOT, frames=3).refusal is None
    robot.seconds += 10
    assert robot.cut(LIMB, SHOOT, Ball(None, 0.4 * (CUT + np.array([0.028, 0, 0])), 0.007)).refusal == "no_approach"
