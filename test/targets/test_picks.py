import numpy as np
import pytest
from solids import CAMERA, UP, Ball, Cylinder, degrees, millimetres, picture, way

from zb_perception import find_targets

CENTRE = np.array([0.05, -0.03, 0.5])
CLUSTER = Ball("cluster", CENTRE, 0.03)


def twig(axis, shift=(0, 0, 0)):
    return Cylinder("retained", CENTRE - 0.12 * axis + shift, axis, 0.095, 0.002)


def the_pick(instances, depth, up=UP):
    (pick,) = find_targets(instances, depth, CAMERA, up=up)
    return pick


@pytest.mark.parametrize("background", [0, 0.6, 2])
def test_the_centre_holds_when_most_of_the_mask_shows_the_background(background):
    instances, depth = picture(CLUSTER)
    depth[np.random.default_rng(0).random(depth.shape) < 0.65] = background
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
