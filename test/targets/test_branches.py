import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solids import CAMERA, FORK, LIMB, SHOOT, UP, Ball, Cylinder, millimetres, picture, render, through, way

from zb_perception import Instances, ZbError, find_branches

TWIG = Cylinder("retained", SHOOT.at(0.1), way(60), 0.1, 0.003)


def parents(instances, depth):
    return {branch.instance: branch.parent for branch in find_branches(instances, depth, CAMERA)}


def off_axis_mm(points, solid):
    return 1000 * np.linalg.norm(np.cross(points - solid.start, solid.axis), axis=1).max()


def test_all_wood_is_listed_from_its_base_with_its_parent():
    instances, depth, rgb, _ = render(LIMB, SHOOT, Ball("cluster", np.array([-0.1, -0.05, 0.5]), 0.02), TWIG)
    found = find_branches(instances, depth, CAMERA, rgb=rgb)
    assert [(branch.instance, branch.parent) for branch in found] == [(0, None), (1, 0), (3, 1)]
    for branch, solid in zip(found, (LIMB, SHOOT, TWIG), strict=True):
        assert off_axis_mm(branch.points, solid) < 1.5
        assert branch.diameters == pytest.approx(np.full(len(branch.points), 2 * solid.radius), abs=0.001)
    assert millimetres(found[1].points[0], FORK + 0.012 * UP) < 6


@settings(max_examples=8)
@given(st.floats(0.02, 0.06), st.floats(-20, 20), st.booleans())
def test_a_trunk_is_measured_in_dense_depth_and_in_a_lattice(radius, lean, lattice):
    instances, depth = picture(through("retained", np.array([0, 0, 0.5]), way(lean), radius))
    if lattice:
        depth[1::2], depth[:, 1::2] = 0, 0
    (trunk,) = find_branches(instances, depth, CAMERA)
    assert np.median(trunk.diameters) == pytest.approx(2 * radius, abs=0.0015)


def test_holes_and_a_little_misregistration_change_no_parent():
    instances, depth = picture(LIMB, SHOOT, TWIG)
    depth[np.random.default_rng(0).random(depth.shape) < 0.4] = 0
    assert parents(instances, np.roll(depth, 2, 1)) == {0: None, 1: 0, 2: 1}


def test_a_crooked_cane_has_a_parent_by_contact():
    first = Cylinder("upright", FORK, way(20, 55), 0.04, 0.005)
    instances, depth = picture(LIMB, first, Cylinder("upright", first.at(0.037), way(-15, -10), 0.15, 0.005))
    one_mask = Instances.from_label_image(np.minimum(instances.label_image(), 2), instances.class_names[:2])
    assert parents(one_mask, depth) == {0: None, 1: 0}


@pytest.mark.parametrize("gap", [-0.05, 0.05])
def test_wood_that_ends_before_or_behind_a_limb_has_no_parent(gap):
    assert parents(*picture(LIMB, SHOOT._replace(start=FORK * (1 + gap / 0.5)))) == {0: None, 1: None}


def test_what_has_no_depth_is_left_out_and_no_depth_at_all_is_an_error():
    instances, depth = picture(LIMB, SHOOT)
    assert parents(instances, depth * ~instances.mask(1)) == {0: None}
    with pytest.raises(ZbError, match="needs depth"):
        find_branches(instances, None, CAMERA)
