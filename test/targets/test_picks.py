import numpy as np
import pytest
from solids import CAMERA, UP, Ball, Cylinder, degrees, millimetres, picture, render, through, way

from zb_perception import Instances, find_targets

CENTRE = np.array([0.05, -0.03, 0.5])
CLUSTER = Ball("cluster", CENTRE, 0.03)


def twig(axis, shift=(0, 0, 0)):
    return Cylinder("retained", CENTRE - 0.12 * axis + shift, axis, 0.095, 0.002)


def the_pick(instances, depth, rgb=None, up=UP, **options):
    (pick,) = find_targets(instances, depth, CAMERA, up=up, rgb=rgb, **options)
    return pick


@pytest.mark.parametrize("background", [0, 2])
def test_the_centre_holds_when_most_of_the_mask_shows_the_background(background):
    instances, depth = picture(CLUSTER)
    depth[instances.mask(0) & (np.random.default_rng(0).random(depth.shape) < 0.65)] = background
    pick = the_pick(instances, depth, up=None)
    assert (pick.refusal, pick.stalk) == (None, None)
    assert millimetres(pick.position, CENTRE) < 2.5
    assert pick.size == pytest.approx([0.06] * 3, abs=0.005)


@pytest.mark.parametrize("axis", [UP, -UP, way(70, 25)])
def test_the_stalk_is_where_the_bearing_twig_enters(axis):
    pick = the_pick(*picture(CLUSTER, twig(axis)))
    assert pick.refusal is None
    assert millimetres(pick.stalk, CENTRE - 0.03 * axis) < 3
    assert degrees(pick.rotation[:, 0], axis) < 6


def test_a_cluster_with_no_stalk_is_approached_from_below_a_bar_that_blocks_every_level_way():
    shot = render(CLUSTER, Cylinder(None, CENTRE + np.array([-0.4, -0.028, -0.12]), way(90), 0.8, 0.006))
    pick = the_pick(shot.instances, shot.depth, tool_radius=0.035)
    assert pick.refusal is None
    assert degrees(pick.rotation[:, 2], UP) < 80
    assert pick.rotation.T @ pick.rotation == pytest.approx(np.eye(3))


@pytest.mark.parametrize("twigs", [[twig(UP, (0, 0, 0.08))], [twig(UP), twig(way(100))]])
def test_a_stalk_that_cannot_be_told_is_left_out(twigs):
    pick = the_pick(*picture(CLUSTER, *twigs))
    assert (pick.refusal, pick.stalk) == (None, None)


def test_refusals():
    leaves = [Ball(None, 0.8 * CENTRE + (side, 0, 0), 0.03) for side in (-0.04, 0.04)]
    assert the_pick(*picture(CLUSTER, *leaves)).refusal == "partly_hidden"
    assert the_pick(*picture(CLUSTER._replace(centre=np.array([0.17, 0, 0.5])))).refusal == "partly_hidden"
    instances, depth = picture(CLUSTER)
    assert the_pick(instances, 0 * depth).refusal == "poor_depth"
    assert the_pick(instances, depth, max_range=0.45).refusal == "out_of_range"


def in_one_mask(*others):
    shot = render(CLUSTER, *others)
    inside = render(CLUSTER).shown == 0
    return Instances.from_label_image(inside.view(np.uint8), ["cluster"]), shot.depth, shot.rgb


def test_a_twig_in_the_mask_does_not_draw_the_pick_towards_it():
    pick = the_pick(*in_one_mask(through(None, 0.55 * CENTRE, way(40), 0.001)), approach_length=0.02)
    assert millimetres(pick.position, CENTRE) < 3


def test_a_mask_with_two_layers_of_berries_is_ambiguous():
    nearer = Ball("cluster", 0.7 * (CENTRE + np.array([0.025, 0, 0])), 0.021)
    assert the_pick(*in_one_mask(nearer)).refusal == "ambiguous"


def test_a_smooth_leaf_in_place_of_the_berries_is_ambiguous():
    assert the_pick(*render(CLUSTER)[:3]).refusal is None
    assert the_pick(*in_one_mask(Ball(None, 0.7 * CENTRE, 0.03))).refusal == "ambiguous"


def test_a_twig_before_a_cluster_with_no_depth_is_not_taken_for_it():
    instances, depth, _ = in_one_mask(through(None, 0.7 * CENTRE, way(40), 0.006))
    depth[instances.mask(0) & (depth > 0.45)] = 0
    assert the_pick(instances, depth).refusal == "ambiguous"


def test_the_way_to_a_cluster_must_be_free_too():
    assert the_pick(*picture(CLUSTER, through(None, 0.85 * CENTRE, way(90), 0.001))).refusal == "no_approach"


def test_a_ring_of_berries_about_a_leaf_does_not_take_the_leafs_depth():
    instances, depth = picture(CLUSTER, Ball(None, 0.8 * CENTRE, 0.017))
    depth[depth < 1] *= np.where(instances.mask(0), 0.8, 1)[depth < 1]
    assert the_pick(instances, depth).refusal == "partly_hidden"


def test_two_clusters_in_one_mask_are_ambiguous_though_each_fills_it():
    instances, depth = picture(CLUSTER)
    depth[instances.mask(0) & (np.random.default_rng(0).random(depth.shape) < 0.45)] += 0.15
    assert the_pick(instances, depth).refusal == "ambiguous"


@pytest.mark.parametrize(("radius", "range_m"), [(0.006, 0.3), (0.22, 1.0)])
def test_what_is_not_the_size_of_a_cluster_is_not_picked(radius, range_m):
    assert the_pick(*picture(Ball("cluster", np.array([0, 0, range_m]), radius))).refusal == "poor_depth"


def test_a_cluster_whose_depth_is_read_on_one_side_only_is_picked():
    instances, depth, rgb, _ = render(CLUSTER)
    depth[instances.mask(0) & (np.arange(CAMERA.width) < 405)] = 0
    pick = the_pick(instances, depth, rgb)
    assert pick.refusal is None
    assert millimetres(pick.position, CENTRE) < 3


def test_a_few_readings_that_are_spread_over_a_mask_do_not_place_it():
    instances, depth = picture(CLUSTER)
    depth[instances.mask(0) & (np.random.default_rng(0).random(depth.shape) < 0.76)] = 2
    assert the_pick(instances, depth).refusal == "ambiguous"


def test_a_small_mask_beside_another_may_be_a_lobe_of_it():
    lobe = Ball("cluster", CENTRE + np.array([-0.055, 0, 0]), 0.014)
    assert the_pick(*picture(lobe)).refusal is None
    assert find_targets(*picture(lobe, CLUSTER), CAMERA, up=UP)[0].refusal == "partly_hidden"


@pytest.mark.parametrize("scale", [1, 4])
def test_the_tool_may_hide_part_of_a_cluster(scale):
    instances, depth = picture(CLUSTER)
    tool = np.zeros(depth.shape, bool)
    tool[220:] = True
    shown = Instances.from_label_image((instances.mask(0) & ~tool).view(np.uint8), ["cluster"])
    assert the_pick(shown, depth, self_mask=tool[::scale, ::scale]).refusal == "partly_hidden"


def test_a_mask_in_a_wall_at_its_own_depth_may_have_spilt():
    assert the_pick(*picture(CLUSTER, wall=0.51)).refusal == "ambiguous"


def test_the_way_ends_at_a_lobe_that_points_at_the_camera():
    pick = the_pick(*in_one_mask(Ball("cluster", 0.915 * CENTRE, 0.008)))
    assert pick.refusal is None
    assert pick.size[2] / 2 == pytest.approx(0.05, abs=0.004)


def test_clusters_side_by_side_in_one_mask_give_no_pick_between_them():
    berries = [Ball("cluster", CENTRE + np.array([x, y, 0]), 0.02) for x, y in ((-0.045, 0), (0, 0), (0.02, 0.05))]
    shot = render(*berries)
    merged = Instances.from_label_image((shot.shown >= 0).view(np.uint8), ["cluster"])
    assert the_pick(merged, shot.depth).refusal == "ambiguous"
    assert the_pick(*picture(CLUSTER._replace(radius=0.06))).refusal is None
