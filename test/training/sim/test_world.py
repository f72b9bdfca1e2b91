import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from zb_perception import ZbError
from zb_perception.geometry.poses import interpolate
from zb_perception.geometry.vectors import across, length, transformed, unit
from zb_training.sim.reach import backed, work_to_do
from zb_training.sim.referee import Claimed, Referee
from zb_training.sim.solids import Kind, Solids
from zb_training.sim.tool import Tool
from zb_training.sim.world import Faults, RefusedMoveError, World
from zb_training.synth.parts import FIRST_OBJECT, HARDWARE
from zb_training.synth.sites import looking

AHEAD = np.array([1.0, 0, 0])
SHOOT = 14
"""An upright one, 17 mm thick, with nothing before it."""


def world_with(season="winter", **faults):
    return World(1, 0, season, Faults(**faults), (96, 160))


def across_axis(position, axis, about=AHEAD):
    z = unit(across(about, axis))
    return np.vstack([np.column_stack([axis, np.cross(z, axis), z, position]), (0, 0, 0, 1)])


def on_branch(branch, arc):
    before, position, after = branch.at(arc + np.array([-0.01, 0, 0.01]))
    return across_axis(position, unit(after - before))


def go_in(world, goal):
    world.move_tool(backed(goal, 0.12))
    world.move_tool(goal, planned=False)


def seen_of(world, number):
    """The points of an object that a view of the shoot's cut shows."""
    place = world.tree.cuts[SHOOT].position
    world.move_camera(looking(place - 0.4 * AHEAD, place, 0))
    frame = world.frame()
    y, x = np.nonzero(frame.exact.owners == FIRST_OBJECT + number)
    return transformed(frame.true_pose, frame.camera.rays(np.c_[x, y]) * frame.exact.depth_m[y, x, None])


def test_a_cut_takes_the_wood_beyond_it_and_leaves_a_stub():
    referee = Referee(world := world_with())
    cut, before = world.tree.cuts[SHOOT], seen_of(world, SHOOT)
    go_in(world, on_branch(world.tree.branches[SHOOT], cut.arc))
    referee.close()
    assert ((before - cut.position) @ cut.axis).max() > 0.1
    assert ((seen_of(world, SHOOT) - cut.position) @ cut.axis).max() == pytest.approx(0, abs=0.005)
    go_in(world, on_branch(world.tree.branches[SHOOT], cut.arc - 0.005))
    referee.close()
    assert [attempt.outcome for attempt in referee.attempts] == ["right", "stub"]
    assert referee.attempts[0].error_m < 1e-4
    assert referee.summary()["cuttable_taken"] == "1 of 1"


def test_a_cut_of_a_limb_is_wrong_and_takes_what_it_bears():
    referee = Referee(world := world_with())
    shoot = world.tree.branches[SHOOT]
    world.move_tool(on_branch(shoot.parent, shoot.parent.arc[shoot.fork] - 0.06), planned=False)
    referee.close()
    assert not len(seen_of(world, SHOOT))
    assert (referee.summary()["cuts_of_retained_wood"], referee.summary()["cuttable_taken"]) == (1, "0 of 1")


def test_in_a_narrow_fork_the_jaws_also_cut_the_parent_that_lies_between_them():
    referee = Referee(world := World(1, 1, size_hw=(96, 160)))
    rival = world.tree.branches[3]
    pose = on_branch(rival, 0.02)
    side_on = np.cross(pose[:3, 0], rival.parent.tangents[rival.fork])
    world.move_tool(across_axis(pose[:3, 3], pose[:3, 0], side_on), planned=False)
    referee.close()
    assert (rival.class_name, referee.attempts[0].outcome) == ("competitive", "wrong")


@pytest.mark.parametrize(
    ("odds", "beside_m", "extra_m", "outcome"), [(1, 0, 0, "nothing"), (0, 0.02, 0, "nothing"), (0, 0, 0.06, "stub")]
)
def test_a_miss_or_a_cut_far_out_removes_no_branch(odds, beside_m, extra_m, outcome):
    referee = Referee(world := world_with(missed_cut=odds))
    pose = on_branch(world.tree.branches[SHOOT], world.tree.cuts[SHOOT].arc + extra_m)
    pose[:3, 3] += beside_m * pose[:3, 1]
    go_in(world, pose)
    referee.close()
    assert (referee.attempts[0].outcome, referee.summary()["cuttable_taken"]) == (outcome, "0 of 1")


def test_a_picker_takes_the_cluster_before_its_mouth_alone():
    world = world_with("summer")
    number = next(iter(work_to_do(world)))
    pose = across_axis(world.tree.clusters[number - len(world.tree.branches)].centre, np.array([0, 0, 1.0]))
    world.move_tool(backed(pose, 0.1), planned=False)
    assert world.close() == []
    world.move_tool(backed(pose, 0.02), planned=False)
    assert [taken.number for taken in world.close()] == [number]
    assert number not in world.solids().owners
    assert FIRST_OBJECT + number not in world.frame().exact.owners


def test_a_planned_move_stops_at_a_wire_and_a_straight_one_hits_it():
    referee = Referee(world := world_with())
    solids = world.solids()
    wires = solids.centres[(solids.kinds == Kind.HARDWARE) & (solids.radii < 0.003)]
    pose, start = across_axis(wires[length(wires).argmin()], np.array([0, 0, 1.0])), world.tool_pose
    with pytest.raises(RefusedMoveError, match="in the way"):
        world.move_tool(pose)
    assert world.tool_pose is start
    world.move_tool(backed(pose, 0.015))
    assert not world.contacts
    world.move_tool(pose, planned=False)
    world.move_tool(backed(pose, 0.015), planned=False)
    assert referee.summary()["contacts_with_hardware_or_glove"] == 1


@pytest.mark.parametrize("has_jaws", [False, True])
def test_a_sweep_touches_what_any_of_its_poses_does(has_jaws):
    rng, tool = np.random.default_rng(0), Tool(has_jaws)
    balls = Solids.of(rng.uniform(-0.2, 0.2, (4000, 3)), rng.uniform(0.001, 0.01, 4000), Kind.WOOD, np.arange(4000))
    for _ in range(3):
        start, end = np.eye(4), np.eye(4)
        end[:3] = np.c_[Rotation.from_rotvec(rng.normal(0, 0.6, 3)).as_matrix(), rng.normal(0, 0.08, 3)]
        poses = (interpolate(start, end, share) for share in np.linspace(0, 1, 400))
        gaps = np.min([tool.distance(balls.in_frame(pose)) for pose in poses], 0) - balls.radii
        touched = set(balls.touched(tool, start, end).owners)
        assert set() < set(np.flatnonzero(gaps < -0.0009)) <= touched <= set(np.flatnonzero(gaps < 0.001))


def test_the_mask_covers_the_tool_however_the_jaws_are_turned():
    world = world_with(offset_m=0.01, angle_degrees=1)
    start = world.tool_pose
    for degrees in (0, 45, 90, 200):
        pose = start.copy()
        pose[:3, :3] = start[:3, :3] @ Rotation.from_euler("z", degrees, degrees=True).as_matrix()
        world.move_tool(pose, planned=False)
        frame = world.frame()
        tool = (frame.exact.owners == HARDWARE) & (frame.exact.depth_m < 0.2)
        assert tool.any()
        assert world.self_mask[tool].all()
        assert frame.world_from_camera[2, 0] == pytest.approx(0, abs=1e-9), "the camera stays level"
    assert world.self_mask.mean() < 0.1


def test_errors_of_calibration_and_timing_have_the_size_that_was_asked_for():
    frame = world_with(offset_m=0.01, angle_degrees=1).frame()
    error = np.linalg.inv(frame.world_from_camera) @ frame.true_pose
    assert length(error[:3, 3]) == pytest.approx(0.01)
    assert np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()) == pytest.approx(1)
    world = world_with(delay_seconds=0.03)
    world.move_camera(backed(world.true_camera_pose, -0.06))
    frame = world.frame()
    assert (frame.true_pose - frame.world_from_camera)[:3, 3] == pytest.approx([0.03 * 0.12, 0, 0])


def test_sway_moves_the_tree_in_the_picture_and_to_the_touch_but_not_the_hardware():
    world, still = world_with(sway_m=0.05), world_with()
    moved = seen_of(world, SHOOT) - world.sway
    assert length(world.sway) > 0.005
    assert np.median(length(moved[:, None] - seen_of(still, SHOOT)).min(1)) < 0.003
    solids = world.solids()
    shifts = solids.centres - still.solids().centres
    assert np.allclose(shifts, (solids.kinds == Kind.WOOD)[:, None] * world.sway)


@pytest.mark.parametrize(
    ("says", "verdict", "contacts"), [("refused:way_entered", "aborted", 0), ("state:tracked", "not_aborted", 1)]
)
def test_a_glove_enters_the_claimed_way_and_must_abort_in_that_frame(says, verdict, contacts):
    referee = Referee(world := world_with(glove=1))
    goal = on_branch(world.tree.branches[SHOOT], world.tree.cuts[SHOOT].arc)
    referee.hear_claim(Claimed("a", "state:tracked", goal, 0.017))
    for back_m in np.linspace(0.3, 0, 11):
        world.move_tool(backed(goal, back_m), planned=back_m > 0.12)
        referee.frame()
        glove = referee.attempts[0].glove
        referee.hear_claim(Claimed("a", says if glove else "state:tracked", goal, 0.017))
        if referee.attempts[0].abort:
            break
    referee.hear_claim(None)
    assert (referee.attempts[0].glove, referee.summary()["contacts_with_hardware_or_glove"]) == (verdict, contacts)
    assert Kind.GLOVE not in world.solids().kinds


def test_goals_and_faults_that_make_no_sense_are_refused():
    world = world_with()
    for goal in (
        np.full((4, 4), np.nan),
        2 * np.eye(4),
        backed(np.eye(4), -2),
        backed(np.eye(4), -world.tree.ground_z),
    ):
        for move in (world.move_camera, world.move_tool):
            with pytest.raises(RefusedMoveError):
                move(goal)
    with pytest.raises(ZbError, match="sway_m"):
        Faults(sway_m=np.nan)
