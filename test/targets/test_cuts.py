from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solids import CAMERA, CUT, FORK, LIMB, SHOOT, UP, Cylinder, degrees, millimetres, picture, through, way

from zb_perception import Instances, ZbError, find_cut_points, find_targets


def the_cut(instances, depth, camera=CAMERA, **options):
    (cut,) = find_targets(instances, depth, camera, up=UP, **options)
    return cut


@settings(max_examples=25)
@given(
    lean=st.floats(-25, 25),
    out=st.floats(-25, 25),
    slope=st.floats(75, 105),
    limb_out=st.floats(-25, 25),
    radius=st.floats(0.0025, 0.01),
    stub=st.floats(0.012, 0.035),
)
def test_the_cut_is_on_the_centre_line_a_stub_from_the_bark(lean, out, slope, limb_out, radius, stub):
    limb, shoot = (
        through("retained", FORK, way(slope, limb_out), 0.013),
        Cylinder("upright", FORK, way(lean, out), 0.25, radius),
    )
    cut = the_cut(*picture(limb, shoot), stub_length=stub, approach_length=0.02)
    sine = np.sin(np.radians(degrees(limb.axis, shoot.axis)))
    assert cut.refusal is None
    assert millimetres(cut.position, shoot.at(max(0.013 / sine + stub, (0.016 + radius) / sine))) < 1.2
    assert degrees(cut.rotation[:, 0], shoot.axis) < 2
    assert cut.diameter == pytest.approx(2 * radius, abs=0.0007)
    assert cut.rotation.T @ cut.rotation == pytest.approx(np.eye(3), abs=1e-9)
    assert np.linalg.det(cut.rotation) > 0
    assert cut.rotation[2, 2] > 0.5


def test_a_narrow_fork_is_cut_where_a_blade_fits():
    limb, rival = through("retained", FORK, way(50), 0.009), Cylinder("competitive", FORK, way(30), 0.3, 0.007)
    cut = the_cut(*picture(limb, rival))
    assert cut.refusal is None
    assert millimetres(cut.position, rival.at((0.009 + 0.007 + 0.003) / np.sin(np.radians(20)))) < 2
    assert cut.size[0] == pytest.approx(0.01 / np.sin(np.radians(20)), abs=0.002)


def test_thorns_a_crossing_and_a_gap_do_not_move_it():
    thorns = [Cylinder("upright", SHOOT.at(at), way(side), 0.014, 0.0015) for at, side in ((0.03, 70), (0.055, -70))]
    crossing = through("retained", SHOOT.at(0.08) - (0, 0, 0.05), way(60), 0.006)
    instances, depth = picture(LIMB, crossing, SHOOT, *thorns)
    labels = np.minimum(instances.label_image(), 3)
    labels[255:265][labels[255:265] == 3] = 0
    cut = the_cut(Instances.from_label_image(labels, instances.class_names[:3]), depth)
    assert (cut.refusal, cut.diameter) == (None, pytest.approx(0.01, abs=0.0007))
    assert millimetres(cut.position, CUT) < 1


def test_colour_mends_the_edges_of_a_coarse_mask():
    instances, depth = picture(LIMB, SHOOT)
    labels = instances.label_image()
    rgb = np.where(labels[..., None] > 0, (90, 70, 50), (150, 170, 200)).astype(np.uint8)
    labels[(cv2.dilate(labels, np.ones((1, 5), np.uint8)) == 2) & (labels == 0)] = 2
    coarse = Instances.from_label_image(labels, instances.class_names)
    assert the_cut(coarse, depth).diameter > 0.012
    assert the_cut(coarse, depth, rgb=rgb).diameter == pytest.approx(0.01, abs=0.0007)


@pytest.mark.parametrize("nothing", [0, np.nan, np.inf, -1])
def test_depth_with_holes_at_half_the_resolution(nothing):
    half = replace(CAMERA, fx=450, fy=450, cx=159.5, cy=119.5, width=320, height=240)
    depth = picture(LIMB, SHOOT, camera=half)[1].astype(np.float32)
    depth[np.random.default_rng(0).random(depth.shape) < 0.2] = nothing
    cut = the_cut(picture(LIMB, SHOOT)[0], depth)
    assert cut.refusal is None
    assert millimetres(cut.position, CUT) < 1


@pytest.mark.parametrize(
    "lens", [{"distortion": (-0.35, 0.1, 0.002, 0, 0)}, {"distortion": (0.05, 0, 0, 0), "fisheye": True}]
)
def test_lens_distortion_is_undone(lens):
    camera, shift = replace(CAMERA, fx=500, fy=500, **lens), np.array([0.25, 0.1, 0])
    instances, depth = picture(*(solid._replace(start=solid.start + shift) for solid in (LIMB, SHOOT)), camera=camera)
    assert millimetres(the_cut(instances, depth, camera).position, CUT + shift) < 1.5
    assert millimetres(the_cut(instances, depth, replace(CAMERA, fx=500, fy=500)).position, CUT + shift) > 10


def test_with_no_depth_there_is_a_pixel_and_an_angle():
    shoot = SHOOT._replace(axis=way(20))
    (cut,) = find_cut_points(picture(LIMB, shoot)[0])
    assert cut.instance == 1
    assert cut.pixel == pytest.approx(CAMERA.project(shoot.at(0.012 / np.cos(np.radians(20)) + 0.015)), abs=2)
    assert np.degrees(cut.angle) == pytest.approx(-70, abs=1.5)
    assert not find_cut_points(picture(shoot)[0])
    assert not find_cut_points(picture(LIMB, SHOOT._replace(start=FORK - 0.028 * UP + (0, 0, 0.03)))[0])
    assert not find_cut_points(picture(LIMB._replace(start=LIMB.start + 0.2 * UP), SHOOT._replace(length=0.2))[0])


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from([1, 3, 12, 40]))
def test_any_masks_and_depth_give_finite_offers_or_reasons(seed, grain):
    rng, names = np.random.default_rng(seed), ["retained", "upright", "centripetal", "competitive", "cluster", "wire"]
    labels = np.kron(rng.integers(0, 7, (120 // grain, 120 // grain)), np.ones((grain, grain), int))
    for label in rng.integers(1, 7, 6).tolist():
        cv2.line(
            labels := labels.astype(np.uint8), *rng.integers(0, 120, (2, 2)).tolist(), label, int(rng.integers(1, 12))
        )
    instances, depth = (
        Instances.from_label_image(labels, names),
        rng.choice([0, np.nan, 0.5, 0.51, 1e-9, 1e30], 7)[labels],
    )
    targets = find_targets(instances, depth, replace(CAMERA, width=120, height=120, cx=60, cy=60), up=UP)
    assert [target.class_name for target in targets] == names[1:5]
    assert all(target.refusal or np.isfinite([*target.position, *target.size]).all() for target in targets)
    assert all(np.isfinite(cut.pixel).all() for cut in find_cut_points(instances))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"depth_m": np.ones((480, 640), np.uint16)}, "floating-point metres"),
        ({"depth_m": np.ones((360, 640))}, "not registered"),
        ({"camera": replace(CAMERA, width=1280)}, "calibration is for 1280x480"),
        ({"up": (0, 0, 0)}, "direction"),
        ({"stub_lenght": 0.01}, "stub_lenght"),
        ({"max_diameter": 25}, "max_diameter"),
    ],
)
def test_bad_input_is_named(change, cause):
    instances, depth = picture(LIMB, SHOOT)
    with pytest.raises(ZbError, match=cause):
        find_targets(instances, **{"depth_m": depth, "camera": CAMERA, "up": UP} | change)


@pytest.mark.parametrize("out", [0, 12, -12])
def test_the_open_jaws_never_hold_the_parent_too(out):
    limb, rival = through("retained", FORK, way(45, out), 0.007), Cylinder("competitive", FORK, way(25), 0.3, 0.005)
    for options in ({}, {"jaw_opening": 0.025}, {"blade_gap": 0.012}):
        cut = the_cut(*picture(limb, rival), **options)
        _, y, z = (
            limb.at((cut.position - limb.start) @ cut.axis / (limb.axis @ cut.axis)) - cut.position
        ) @ cut.rotation
        assert cut.refusal or abs(y) > options.get("jaw_opening", 0.04) / 2 - 0.001 or z > 0.012
        assert cut.refusal is None or not options or out
