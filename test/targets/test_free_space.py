"""The tool's way must have been seen to be free. Depth is spoilt here as a stereo camera spoils it."""

import cv2
import numpy as np
import pytest
from solids import (
    BARK,
    CAMERA,
    CUT,
    FORK,
    GRASS,
    LIMB,
    SHOOT,
    SKIN,
    SKY,
    UP,
    Ball,
    Cylinder,
    degrees,
    render,
    through,
    way,
)

from zb_perception import Pipeline, find_targets

BEFORE = np.array([0, 0, -1.0])
HAND = Ball(None, CUT + np.array([0.04, 0, -0.12]), 0.02)
FINGER = through(None, 0.7 * CUT + 0.022 * UP, way(88), 0.007)


def the_cut(shot, colour=True, up=UP, **options):
    (cut,) = find_targets(shot.instances, shot.depth, CAMERA, up=up, rgb=shot.rgb if colour else None, **options)
    return cut


def missed(solid, reading=None):
    """The fork with a thing whose pixels have this reading, or else the depth of what is behind it."""
    shot, without = render(LIMB, SHOOT, solid), render(LIMB, SHOOT)
    shot.depth[shot.shown == 2] = without.depth[shot.shown == 2] if reading is None else reading
    return shot


OBSTACLES = {
    "a wire before it": through(None, CUT + 0.012 * BEFORE, way(80), 0.0007),
    "a wire behind it": through(None, CUT - 0.008 * BEFORE, way(90), 0.001),
    "a wire across the fork": through(None, CUT + np.array([0.014, 0, -0.004]), way(-35), 0.001, 0.055),
    "a hose beside it": through(None, CUT + np.array([0.016, 0, 0]), UP, 0.008),
    "a finger in the body's way": FINGER,
}


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("name", OBSTACLES)
def test_what_depth_shows_in_the_way_blocks_it(name, colour):
    assert the_cut(render(LIMB, SHOOT, OBSTACLES[name]), colour).refusal == "no_approach"


@pytest.mark.parametrize("reading", [None, 0])
@pytest.mark.parametrize("before", [0.008, -0.008, 0.1])
def test_a_level_wire_that_only_colour_shows_withholds_the_cut(before, reading):
    assert the_cut(missed(through(None, CUT + before * BEFORE, way(89), 0.001), reading)).refusal is not None


def test_a_steep_wire_counts_until_depth_has_placed_it():
    wire = through(None, 1.6 * (CUT + np.array([0.018, 0, 0])), way(5), 0.002, 1.5)
    assert the_cut(render(LIMB, SHOOT, wire)).refusal is None
    near = through(None, CUT + 0.08 * BEFORE + 0.015 * UP, way(50), 0.001)
    assert the_cut(missed(near)).refusal == "approach_unseen"


def test_a_trellis_wire_runs_on_where_it_does_not_show():
    shot, plain = missed(through(None, CUT + 0.1 * BEFORE, way(90), 0.001)), render(LIMB, SHOOT)
    shot.rgb[:, 150:490] = plain.rgb[:, 150:490]
    assert the_cut(shot._replace(instances=plain.instances)).refusal == "approach_unseen"


def test_a_wire_that_runs_along_the_limb_for_most_of_the_picture_is_found():
    limb = through("retained", FORK, way(90), 0.012, 0.24)
    shot = render(limb, SHOOT, through(None, 0.7 * (FORK + 0.008 * UP), way(90), 0.0008))
    assert the_cut(shot._replace(depth=render(limb, SHOOT).depth)).refusal == "approach_unseen"


def test_a_wire_before_the_limb_from_border_to_border_shows_by_the_slit_in_its_mask():
    wire = through(None, 0.7 * (FORK + 0.006 * UP), way(90), 0.0006)
    assert the_cut(missed(wire)).refusal == "approach_unseen"


def test_a_near_hose_that_the_matcher_loses_is_too_wide_for_a_ridge_and_is_found():
    assert the_cut(missed(through(None, 0.7 * (CUT + 0.015 * UP), way(35), 0.0035))).refusal == "approach_unseen"


def test_a_wire_of_the_backgrounds_brightness_shows_by_its_hue():
    shot = missed(through(None, CUT + 0.1 * BEFORE, way(89), 0.0007))
    shade = cv2.GaussianBlur(np.random.default_rng(0).normal(1, 0.9, shot.depth.shape), (0, 0), 1.5).clip(0.3, 1.8)
    shot.rgb[shot.shown < 0] = shot.rgb[shot.shown < 0] * shade[shot.shown < 0, None]
    shot.rgb[shot.shown == 2] = 105, 85, 60
    assert the_cut(shot).refusal == "approach_unseen"


def test_a_twig_that_the_matcher_loses_is_not_taken_for_the_background():
    twig = Cylinder("retained", 0.8 * (CUT + np.array([0.012, 0, 0])), way(50), 0.1, 0.0012)
    assert the_cut(missed(twig)).refusal == "approach_unseen"


def test_a_twig_that_ends_before_the_limb_is_not_taken_for_its_bark():
    twig = Cylinder("retained", 0.8 * (FORK + np.array([0.005, -0.009, 0])), -UP, 0.1, 0.0012)
    cut = the_cut(missed(twig))
    assert np.abs((twig.start - cut.position) @ cut.rotation[:, 1]) > 0.025


def test_a_far_reading_at_a_twigs_tip_does_not_outweigh_the_near_ones_on_it():
    shot = render(LIMB, SHOOT, Cylinder("retained", 0.8 * (CUT + np.array([0.03, 0, 0])), way(75), 0.1, 0.0012))
    straight = the_cut(shot).rotation
    tip = (shot.shown == 2) & (np.arange(CAMERA.width) < 405)
    shot.depth[tip] = 1.4
    assert straight[0, 2] > 0.2
    assert the_cut(shot).rotation[0, 2] > 0.2


def test_a_faint_wire_runs_on_too():
    shot = render(LIMB, SHOOT)
    shot.rgb[297:300, :150] += 12
    shot.rgb[297:300, 490:] += 12
    assert the_cut(shot).refusal == "approach_unseen"


def test_a_curved_wire_is_found():
    shot = render(LIMB, SHOOT)
    cv2.ellipse(shot.rgb, (320, -50), (350, 350), 0, 60, 120, (200, 200, 205), 2)
    assert the_cut(shot).refusal == "approach_unseen"


def test_a_tie_that_winds_along_the_branch_is_no_thorn():
    shot, rows = render(LIMB, SHOOT), np.arange(170, 300)
    tie = np.c_[345 + 7 * np.sin(rows / 28), rows].round().astype(np.int32)
    cv2.polylines(shot.rgb, [tie], False, (200, 200, 205), 2)
    assert the_cut(shot, jaw_opening=0.2).refusal == "approach_unseen"


def test_what_stands_before_the_bark_within_the_branchs_mask_is_not_the_branch():
    shot = render(LIMB, SHOOT, Ball(None, 0.92 * CUT, 0.003))
    assert the_cut(shot._replace(instances=render(LIMB, SHOOT).instances), jaw_opening=0.2).refusal == "no_approach"


def test_a_fingertip_with_no_depth_beside_the_bark_is_no_thorn():
    shot = missed(Ball(None, 0.85 * (CUT + np.array([0.011, -0.003, 0])), 0.0062), 0)
    assert the_cut(shot, jaw_opening=0.2).refusal == "approach_unseen"


def test_a_wire_well_clear_of_the_way_is_no_obstacle():
    assert the_cut(missed(through(None, CUT + 0.09 * UP, way(90), 0.001))).refusal is None


@pytest.mark.parametrize(("reading", "options", "reason"), [
    (0, {}, "approach_unseen"),
    (np.nan, {}, "approach_unseen"),
    (-np.inf, {}, "no_approach"),
    (0.1, {"nearest_depth": 0.2}, "no_approach"),
])  # fmt: skip
def test_something_that_gives_no_range_is_never_free(reading, options, reason):
    assert the_cut(missed(FINGER, reading), **options).refusal == reason


def test_a_wide_patch_with_no_depth_is_unknown_whatever_its_colour():
    shot = render(LIMB, SHOOT)
    shot.depth[150:330, 200:440][shot.shown[150:330, 200:440] < 0] = 0
    assert the_cut(shot).refusal == "approach_unseen"


def test_colour_clears_the_stereo_shadow_of_the_branch():
    shot = render(LIMB, SHOOT)
    shadow = cv2.dilate((shot.shown == 1).view(np.uint8), np.ones((1, 60), np.uint8), anchor=(0, 0)) > 0
    shot.depth[shadow & (shot.shown < 0)] = 0
    assert (the_cut(shot).refusal, the_cut(shot, colour=False).refusal) == (None, "approach_unseen")


def test_clear_sky_is_free_but_only_where_there_can_be_sky():
    high = [solid._replace(start=solid.start + 0.06 * UP) for solid in (LIMB, SHOOT)]
    shot = render(*high, wall=np.inf)
    assert (the_cut(shot).refusal, the_cut(shot, colour=False).refusal) == (None, "approach_unseen")
    assert the_cut(shot, up=way(0, 35)).refusal == "approach_unseen"
    for colour in ((215, 160, 155), (60, 70, 90)):
        shot.rgb[shot.shown < 0] = colour
        assert the_cut(shot).refusal == "approach_unseen"


def test_the_way_must_be_in_the_picture():
    low = FORK + np.array([0, 0.04, 0])
    limb = through("retained", low, way(90), 0.012)
    found = [the_cut(render(limb, Cylinder("upright", low, way(0, out), 0.25, 0.005))).refusal for out in (15, -25)]
    assert found == ["approach_unseen", None]


def test_what_is_behind_a_near_leaf_is_unknown():
    leaves = [Ball(None, 0.3 * (CUT + np.array([side, 0, 0])), 0.003) for side in (-0.022, 0.022)]
    assert the_cut(render(LIMB, SHOOT, *leaves), colour=False).refusal == "approach_unseen"


@pytest.mark.parametrize(("lean", "out"), [(60, 45), (30, 35), (25, 25)])
def test_the_tool_does_not_come_in_through_the_parent(lean, out):
    limb = through("retained", FORK, way(lean, out), 0.012)
    cut = the_cut(render(limb, SHOOT))
    line = cut.position - np.arange(0, 0.18, 0.01)[:, None] * cut.rotation[:, 2]
    heights = np.linalg.norm(np.cross(line - FORK, limb.axis), axis=1) - limb.radius
    assert cut.refusal is None
    assert (heights[:6].min() > 0.0045, heights[7:].min() > 0.025) == (True, True)


def test_the_approach_turns_away_from_a_hand_unless_that_is_the_robots_own():
    free, shot = the_cut(render(LIMB, SHOOT)), render(LIMB, SHOOT, HAND)
    turned = the_cut(shot)
    assert turned.refusal is None
    assert turned.rotation[0, 2] > 0.2
    assert degrees(turned.rotation[:, 2], UP) == pytest.approx(90, abs=1)
    assert the_cut(shot, self_mask=shot.shown == 2).rotation == pytest.approx(free.rotation, abs=0.01)


@pytest.mark.parametrize(("columns", "baseline", "reason"), [
    (np.s_[290:311], 0.05, None),
    (np.s_[290:311], 0, "approach_unseen"),
    (np.s_[260:311], 0.05, "approach_unseen"),
    (np.s_[329:350], 0.05, "approach_unseen"),
])  # fmt: skip
def test_a_hole_of_any_colour_is_a_stereo_shadow_only_where_the_second_lens_is_blind(columns, baseline, reason):
    shot = render(LIMB, SHOOT, wall=0.65)
    shot.depth[:325, columns] = 0
    assert the_cut(shot, stereo_baseline=baseline, jaw_opening=0.03).refusal == reason


def test_the_shadow_of_a_near_cane_hides_the_way():
    shot = render(LIMB, SHOOT, through(None, np.array([0.03, 0, 0.25]), UP, 0.012), wall=0.65)
    shot.depth[:, 275:384][shot.shown[:, 275:384] < 0] = 0
    shot.rgb[shot.shown == 2] = BARK
    assert the_cut(shot, approach_length=0.02).refusal is not None


@pytest.mark.parametrize(
    ("height", "colour", "reason"), [(30, None, None), (30, SKIN, "no_approach"), (70, None, "no_approach")]
)
def test_a_near_speck_is_a_slip_only_if_it_is_short_and_has_the_backgrounds_colour(height, colour, reason):
    shot = render(LIMB, SHOOT)
    for columns in (np.s_[277:301], np.s_[339:363]):
        shot.depth[312 - height : 312, columns] = 0.42
        shot.rgb[312 - height : 312, columns] = colour or GRASS
    assert the_cut(shot).refusal == reason


@pytest.mark.parametrize(("share", "reason"), [(0.44, None), (0.7, "approach_unseen")])
def test_a_broad_stripe_that_depth_puts_far_away_is_a_hose_only_if_it_is_long(share, reason):
    shot = render(LIMB, SHOOT)
    for columns in (np.s_[: int(320 * share)], np.s_[-int(320 * share) :]):
        shot.rgb[288:306, columns] = 120, 130, 60
    assert the_cut(shot).refusal == reason
    shot.depth[shot.rgb[..., 1] == 130] = 0
    assert the_cut(shot).refusal == "approach_unseen"


def test_a_step_to_the_side_places_a_steep_wire_that_is_far_and_not_one_that_is_near():
    for range_m, reason in ((1.9, None), (0.44, "approach_unseen")):
        pipeline, pose = Pipeline(confirm_frames=1, max_speed=1), np.eye(4)
        wire = through(None, range_m / 0.5 * (CUT + np.array([0.012, 0, 0])), way(3), range_m / 500, 2)
        for stamp, pose[0, 3] in enumerate((-0.03, 0)):
            shot, depth = render(LIMB, SHOOT, wire, pose=pose), render(LIMB, SHOOT, pose=pose).depth
            view = {"stamp": stamp / 10, "world_from_camera": pose.copy(), "up": UP, "rgb": shot.rgb}
            (cut,) = pipeline.update(shot.instances, depth, CAMERA, **view)
        assert cut.refusal == reason


SLIM = {"tool_radius": 0.003, "jaw_opening": 0.016}


def test_a_pale_strip_with_no_depth_across_a_wall_is_no_sky():
    shot = render(LIMB, SHOOT)
    strip = (shot.shown < 0) & (np.abs(np.arange(CAMERA.height) - 254) < 40)[:, None]
    shot.depth[strip], shot.rgb[strip] = 0, SKY
    assert the_cut(shot, stub_length=0.04, **SLIM).refusal == "approach_unseen"


@pytest.mark.parametrize(("first", "reason"), [(290, None), (250, "approach_unseen")])
def test_a_hole_that_runs_on_beyond_a_shadow_is_no_shadow_anywhere(first, reason):
    shot = render(LIMB, SHOOT, wall=0.65)
    shot.depth[:325, first:311] = 0
    assert the_cut(shot, **SLIM).refusal == reason


def test_a_step_along_a_level_wire_does_not_clear_it_when_it_fades():
    pipeline, pose, aside = Pipeline(confirm_frames=1, max_speed=1), np.eye(4), np.eye(4)
    aside[0, 3] = 0.03
    shots = missed(through(None, CUT + 0.1 * BEFORE, way(90), 0.001)), render(LIMB, SHOOT, pose=aside)
    for stamp, (shot, place) in enumerate(zip(shots, (pose, aside), strict=True)):
        view = {"stamp": stamp / 10, "world_from_camera": place, "up": UP, "rgb": shot.rgb}
        (cut,) = pipeline.update(shot.instances, shot.depth, CAMERA, **view)
    assert cut.refusal == "approach_unseen"
