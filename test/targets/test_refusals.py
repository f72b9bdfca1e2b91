from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from helpers import ROOT
from solids import CAMERA, CUT, FORK, LIMB, SHOOT, UP, Ball, Cylinder, picture, through, way

from zb_perception import Instances, find_targets
from zb_perception.instances import ModelTrust
from zb_perception.targets.target import Refusal

SLOPING = through("retained", FORK, way(55), 0.012)
BEFORE = np.array([0, 0, -1.0])
HALFWAY = SHOOT.at(0.1)


def cuts(*solids, up=UP, score=1, **options):
    instances, depth = picture(*solids)
    found = find_targets(replace(instances, scores=instances.scores * score), depth, CAMERA, up=up, **options)
    return [target for target in found if target.is_cut]


def reasons(*solids, **options):
    return [target.refusal for target in cuts(*solids, **options)]


CASES = {
    "a leaf before the fork": ("base_hidden", LIMB, SHOOT._replace(length=0.15), Ball(None, 0.8 * CUT, 0.015)),
    "no parent": ("base_hidden", SHOOT._replace(length=0.15)),
    "it passes behind the limb": ("base_hidden", LIMB, SHOOT._replace(start=FORK + np.array([0, 0, 0.05]))),
    "it ends before the limb": ("base_hidden", LIMB, SHOOT._replace(start=FORK + 0.04 * BEFORE)),
    "it only crosses the limb": ("base_hidden", LIMB, SHOOT, Cylinder(None, FORK, -UP, 0.2, 0.005)),
    "a leaf hides whether it crosses": ("base_hidden", LIMB, SHOOT, Ball(None, 0.9 * (FORK - 0.035 * UP), 0.02)),
    "it lies against the limb": ("base_hidden", LIMB, SHOOT._replace(start=FORK + 0.017 * BEFORE)),
    "another limb may be its parent": (
        "base_hidden",
        LIMB,
        SHOOT,
        through("retained", FORK - 0.026 * UP + 0.015 * BEFORE, way(86), 0.009),
    ),
    "it is stouter than what it stands on": ("base_hidden", LIMB._replace(radius=0.004), SHOOT._replace(radius=0.009)),
    "it joins two like limbs": (
        "base_hidden",
        LIMB,
        SHOOT._replace(length=0.14),
        LIMB._replace(start=LIMB.start + 0.14 * UP),
    ),
    "a stub that is already cut": ("base_hidden", LIMB, SHOOT._replace(length=0.027)),
    "the fork is below the picture": ("base_out_of_view", SHOOT._replace(start=FORK - 0.2 * UP, length=0.5)),
    "thick": ("too_thick", LIMB._replace(radius=0.02), SHOOT._replace(radius=0.014)),
    "a flat upright": ("class_contradicted", through("retained", FORK, UP, 0.012), SHOOT._replace(axis=way(85))),
    "an outward centripetal": ("class_contradicted", SLOPING, Cylinder("centripetal", FORK, way(110), 0.25, 0.005)),
    "a competitor with no rival": ("no_rival", LIMB, SHOOT._replace(name="competitive")),
    "it bears a twig": ("carries_retained", LIMB, SHOOT, Cylinder("retained", HALFWAY, way(60), 0.1, 0.003)),
    "it bears fruit": ("carries_fruit", LIMB, SHOOT, Ball("cluster", HALFWAY + np.array([0.027, 0, 0]), 0.025)),
}


@pytest.mark.parametrize("case", CASES)
def test_each_refusal_has_its_name(case):
    reason, *solids = CASES[case]
    assert reasons(*solids) == [reason]


def test_what_only_passes_by_is_no_burden():
    behind = HALFWAY + np.array([0, 0, 0.15])
    assert reasons(LIMB, SHOOT, Cylinder("retained", behind, way(60), 0.1, 0.004), Ball("cluster", behind, 0.03)) == [
        None
    ]


def test_range_gravity_and_depth():
    assert reasons(LIMB, SHOOT, max_range=0.45) == reasons(LIMB, SHOOT, min_range=0.55) == ["out_of_range"]
    assert reasons(LIMB, SHOOT, up=None) == ["no_gravity"]
    assert reasons(LIMB, SHOOT, up=-UP) == ["class_contradicted"]
    instances, depth = picture(LIMB, SHOOT)
    noise = np.random.default_rng(0).normal(0, 0.02, depth.shape)
    for poor in (depth * ~instances.mask(1), depth + noise, np.ones_like(depth), np.roll(depth, 40, 1)):
        assert find_targets(instances, poor, CAMERA, up=UP)[0].refusal == "poor_depth"


@pytest.mark.parametrize(
    ("trust", "options", "reason"),
    [
        (ModelTrust(certainty=0.55), {}, "class_unsure"),
        (ModelTrust(knows_retained=False), {"allow_synthetic_model": True}, "model_lacks_retained"),
        (ModelTrust(lacks_real_instances=True), {}, "synthetic_model"),
        (ModelTrust(lacks_real_instances=True), {"allow_synthetic_model": True}, None),
    ],
)
def test_the_model_must_be_fit_to_cut_by(trust, options, reason):
    instances, depth = picture(LIMB, SHOOT)
    assert find_targets(replace(instances, trusts=(trust,) * 2), depth, CAMERA, up=UP, **options)[0].refusal == reason


def test_a_models_word_does_not_outweigh_doubtful_geometry():
    spur, inward = SHOOT._replace(length=0.1, radius=0.0022), Cylinder("centripetal", FORK, way(-50), 0.25, 0.005)
    assert reasons(LIMB, SHOOT, score=0.9) == reasons(SLOPING, inward, score=0.9) == reasons(LIMB, spur) == [None]
    assert reasons(LIMB, spur, score=0.9) == reasons(LIMB, inward, score=0.9) == ["class_unsure"]


def test_no_second_cut_on_wood_that_the_first_removes():
    assert reasons(LIMB, SHOOT, Cylinder("upright", HALFWAY, way(35), 0.12, 0.003)) == [None, "second_cut"]


def test_a_branch_with_two_masks_is_cut_once():
    instances, depth = picture(LIMB, SHOOT)
    twice = Instances(
        instances.boxes[[0, 1, 1]],
        np.ones(3),
        ("retained", "upright", "upright"),
        (*instances.crops, instances.crops[1]),
        instances.size_hw,
    )
    assert [cut.refusal for cut in find_targets(twice, depth, CAMERA, up=UP)] == [None, "second_cut"]


@pytest.mark.parametrize("stem", [LIMB, Cylinder("retained", FORK, -UP, 0.2, 0.011)])
def test_the_thinner_of_a_competing_pair_is_offered_alone(stem):
    pair = [Cylinder("competitive", FORK, way(lean), 0.25, radius) for lean, radius in ((-18, 0.008), (18, 0.0065))]
    assert reasons(stem, *pair, max_error=0.006) == ["rival_chosen", None]
    assert reasons(stem, pair[0]) == ["no_rival"]


def test_the_manual_explains_every_reason():
    page = (ROOT / "docs" / "targets.md").read_text()
    assert [reason for reason in get_args(Refusal) if f"| `{reason}` |" not in page] == []


def test_depth_that_lies_beside_the_colour_image_is_noticed():
    instances, depth = picture(LIMB, SHOOT)
    found = [find_targets(instances, np.roll(depth, shift, 1), CAMERA, up=UP)[0].refusal for shift in (1, 5, -5)]
    assert found == [None, "misregistered", "misregistered"]


def test_a_fork_that_the_sensor_cannot_tell_from_touching_wood_is_not_cut():
    assert reasons(LIMB, SHOOT, stereo_baseline=0.02, max_error=0.1) == [None]
    assert reasons(LIMB, SHOOT, stereo_baseline=0.004, max_error=0.1) == ["poor_depth"]


def test_a_cut_that_is_known_too_roughly_is_withheld():
    assert reasons(LIMB, SHOOT, max_error=0.0002) == ["poor_depth"]


def test_a_twig_that_points_at_the_camera_is_a_burden_too():
    twig = Cylinder("retained", HALFWAY, way(80, 62), 0.14, 0.004)
    assert reasons(LIMB, SHOOT, twig) == ["carries_retained"]


@pytest.mark.parametrize(
    ("limb", "branch", "doubted"),
    [
        (LIMB, SHOOT._replace(axis=way(22)), False),
        (LIMB, SHOOT._replace(axis=way(38)), True),
        (through("retained", FORK, way(55), 0.009), Cylinder("competitive", FORK, way(30), 0.3, 0.006), False),
        (through("retained", FORK, way(55), 0.009), Cylinder("competitive", FORK, way(8), 0.3, 0.006), True),
        (through("retained", FORK, way(25), 0.009), Cylinder("competitive", FORK, way(50), 0.3, 0.006), True),
        (through("retained", FORK, way(55), 0.007), Cylinder("competitive", FORK, way(25), 0.3, 0.009), True),
        (SLOPING, Cylinder("centripetal", FORK, way(0, 45), 0.25, 0.005), True),
        (through("retained", FORK, way(25), 0.012), Cylinder("centripetal", FORK, way(-110), 0.25, 0.005), True),
    ],
)
def test_angles_beyond_a_class_raise_a_doubt(limb, branch, doubted):
    assert reasons(limb, branch, score=0.9) == ["class_unsure" if doubted else None]


def test_a_gap_between_the_branch_and_the_limb_is_no_fork():
    assert reasons(LIMB, SHOOT._replace(start=SHOOT.at(0.023), length=0.12, radius=0.008)) == ["base_hidden"]


def test_a_cut_at_the_edge_of_the_picture_is_out_of_view():
    assert reasons(LIMB, SHOOT, stub_length=0.1, approach_length=0.02) == [None]
    high = [solid._replace(start=solid.start + 0.078 * UP) for solid in (LIMB, SHOOT)]
    assert reasons(*high, stub_length=0.1) == ["base_out_of_view"]


def test_a_fork_with_no_room_for_a_blade_is_not_cut():
    limb, rival = through("retained", FORK, way(45), 0.009), Cylinder("competitive", FORK, way(25), 0.4, 0.006)
    assert [reasons(limb, rival, blade_gap=gap) for gap in (0.003, 0.03)] == [[None], ["no_approach"]]


def test_a_very_narrow_fork_is_too_uncertain_along_the_branch_unless_the_blade_has_room_for_that():
    limb, rival = through("retained", FORK, way(42), 0.011), Cylinder("competitive", FORK, way(25), 0.3, 0.008)
    assert [reasons(limb, rival, blade_gap=gap) for gap in (0.003, 0.012)] == [["poor_depth"], [None]]


def test_axes_that_miss_each_other_leave_the_bark_in_doubt():
    limb = LIMB._replace(radius=0.022)
    assert [reasons(limb, SHOOT._replace(start=FORK + off * BEFORE)) for off in (0.002, 0.009)] == [
        [None],
        ["poor_depth"],
    ]
