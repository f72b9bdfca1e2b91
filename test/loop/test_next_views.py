import numpy as np
import pytest
from solids import CUT, FORK, LIMB, SHOOT, UP, Ball, Cylinder, degrees, render, through, way

from zb_perception import Camera, Pipeline

CAMERA = Camera(fx=330, fy=330, cx=199.5, cy=139.5, width=400, height=280)
CLUSTER = Ball("cluster", np.array([0, 0, 0.6]), 0.03)


class Robot:
    """A camera that goes where it is told. It starts at the solids' origin."""

    def __init__(self, *solids, wall=2.0, up=UP, pose=None, **settings):
        self.solids, self.wall, self.up, self.seconds = solids, wall, up, 0.0
        self.pipeline = Pipeline(confirm_frames=1, **settings)
        self.go(np.eye(4) if pose is None else pose)

    def go(self, pose):
        instances, depth, rgb, _ = render(*self.solids, camera=CAMERA, wall=self.wall or 2.0, pose=pose)
        depth[depth == 2.0] = self.wall
        self.pose, up = pose, None if self.up is None else self.up @ pose[:3, :3]
        self.seconds += 5
        self.targets = self.pipeline.update(
            instances, depth, CAMERA, stamp=self.seconds, world_from_camera=pose, up=up, rgb=rgb
        )

    def views(self):
        return [view.transformed(self.pose) for view in self.pipeline.next_views()]

    @property
    def refusals(self):
        return [target.refusal for target in self.targets]


def at(x=0, y=0, z=0):
    pose = np.eye(4)
    pose[:3, 3] = x, y, z
    return pose


def gap(point, solid):
    if isinstance(solid, Ball):
        return np.linalg.norm(point - solid.centre) - solid.radius
    return np.linalg.norm(point - solid.at(np.clip((point - solid.start) @ solid.axis, 0, solid.length))) - solid.radius


@pytest.mark.parametrize(
    ("solids", "start", "refusal"),
    [
        ([CLUSTER], at(z=-0.6), "out_of_range"),
        ([CLUSTER], at(x=0.35), "partly_hidden"),
        ([CLUSTER, Ball(None, np.array([0, 0, 0.5]), 0.017)], at(), "partly_hidden"),
        ([LIMB, SHOOT], at(y=-0.19), "base_out_of_view"),
        ([LIMB, SHOOT], at(z=-0.55), "poor_depth"),
        ([LIMB, SHOOT, through(None, 0.5 * CUT, way(90), 0.0008, 2)], at(z=-0.1), "approach_unseen"),
    ],
)
def test_the_first_view_settles_the_doubt(solids, start, refusal):
    robot = Robot(*solids, pose=start, approach_length=0.08)
    assert robot.refusals == [refusal]
    (view,) = robot.views()
    assert (view.id, view.refusal) == (robot.targets[0].id, refusal)
    robot.go(view.pose)
    assert None in robot.refusals


@pytest.mark.parametrize("options", [{}, {"max_diameter": 0.005}, {"up": None}])
def test_there_is_no_view_for_an_offer_or_for_what_no_view_can_change(options):
    robot = Robot(LIMB, SHOOT, **options)
    assert robot.refusals[0] in (None, "too_thick", "no_gravity")
    assert robot.views() == []


def test_there_is_no_view_for_a_skipped_target_or_with_no_frame():
    robot = Robot(CLUSTER, max_range=0.55)
    (view,) = robot.views()
    robot.pipeline.skip(view.id)
    robot.go(at())
    assert robot.views() == []
    robot = Robot(CLUSTER, max_range=0.55)
    robot.pipeline.reset()
    assert robot.views() == Pipeline().next_views() == []


@pytest.mark.parametrize("seed", range(4))
def test_views_keep_clear_of_clutter_and_look_at_their_targets(seed):
    rng = np.random.default_rng(seed)
    places = rng.uniform((-0.15, -0.1, 0.2), (0.15, 0.1, 0.5), (6, 3))
    clutter = [Ball(None, place, 0.015) for place in places[:3]]
    clutter += [through(None, place, way(rng.uniform(0, 180)), 0.001, 2) for place in places[3:]]
    clusters = [Ball("cluster", np.array([x, 0, 0.8]), 0.03) for x in (-0.3, -0.1, 0.1, 0.3)]
    views = Robot(*clusters, *clutter, max_range=0.7).views()
    assert any(view.pose[2, 3] > 0.1 for view in views)
    for view in views:
        eye, turn = view.pose[:3, 3], view.pose[:3, :3]
        assert min(gap(eye, solid) for solid in clutter) > 0.04
        assert turn.T @ turn == pytest.approx(np.eye(3), abs=1e-6)
        assert abs(turn[:, 0] @ UP) < np.sin(np.radians(26))
        assert min(degrees(turn[:, 2], cluster.centre - eye) for cluster in clusters) < 3


def test_the_camera_is_not_sent_where_depth_has_no_reading():
    robot = Robot(CLUSTER._replace(radius=0.02), wall=0)
    assert robot.refusals == ["approach_unseen"]
    (view,) = robot.views()
    assert view.pose[:3, 3] == pytest.approx(0)


def test_the_camera_is_not_sent_behind_its_own_tool():
    tool = np.ones((CAMERA.height, CAMERA.width), bool)
    tool[110:170, 170:230] = False
    (view,) = Robot(CLUSTER._replace(centre=np.array([0, 0, 0.9])), self_mask=tool, max_range=0.8).views()
    assert 0 < degrees(view.pose[:3, 3], np.array([0, 0, 1])) < 5


def test_a_camera_that_is_too_near_goes_back_to_where_it_has_been():
    robot = Robot(CLUSTER, pose=at(z=0.2), min_range=0.25, max_age=10, max_speed=1)
    assert robot.refusals == [None]
    robot.go(at(z=0.4))
    assert robot.refusals == ["out_of_range"]
    assert robot.views()[0].pose == pytest.approx(at(z=0.2), abs=0.01)


def test_a_view_that_unlocks_more_comes_first():
    clusters = [Ball("cluster", np.array([x, 0, 0.8]), 0.03) for x in (-0.3, 0.2, 0.29)]
    robot = Robot(*clusters, max_range=0.7)
    lone, *pair = (target.id for target in robot.targets)
    first, _, last = robot.views()
    assert (set(first.unlocks), last.unlocks) == (set(pair), (lone,))
    assert first.gain > 1.3 * last.gain


def test_no_view_is_tried_twice_and_the_list_runs_dry():
    floating = Cylinder("upright", FORK, UP, 0.25, 0.005)
    robot, tried = Robot(floating), [np.eye(4)]
    while views := robot.views():
        assert min(np.abs(views[0].pose - pose).max() for pose in tried) > 0.02
        tried.append(views[0].pose)
        assert len(tried) < 12
        robot.go(views[0].pose)
    assert len(tried) > 2
