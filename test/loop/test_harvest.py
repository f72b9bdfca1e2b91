import numpy as np
import pytest
from solids import CAMERA, GRASS, LIMB, SHOOT, UP, Ball, Cylinder, render

from zb_perception import Pipeline, find_targets

CENTRE = np.array([0.02, 0, 0.5])
CLUSTER = Ball("cluster", CENTRE, 0.03)
RED, GREEN, PURPLE = (170, 40, 40), (110, 150, 60), (70, 35, 75)


def redness(colour, exposure=1.0, leaf_share=0.0):
    instances, depth, rgb, _ = render(CLUSTER)
    mask = instances.mask(0)
    rgb[mask] = rgb[mask][:, :1] / 170 * colour
    rgb[mask & (np.random.default_rng(0).random(mask.shape) < leaf_share)] = GRASS
    (pick,) = find_targets(instances, depth, CAMERA, up=UP, rgb=(rgb * exposure).clip(0, 255).astype(np.uint8))
    return pick.redness


@pytest.mark.parametrize(("colour", "expected"), [(RED, 130 / 210), (GREEN, -40 / 260), (PURPLE, 35 / 105)])
@pytest.mark.parametrize("spoilt", [{}, {"exposure": 0.4}, {"exposure": 2.2}, {"leaf_share": 0.3}])
def test_redness_is_that_of_the_berries(colour, expected, spoilt):
    assert redness(colour, **spoilt) == pytest.approx(expected, abs=0.04)


def test_what_is_not_seen_is_not_measured():
    instances, depth, rgb, _ = render(CLUSTER, LIMB._replace(start=np.add(LIMB.start, (0, 0, 0.1))))
    (pick,) = find_targets(instances, depth, CAMERA, up=UP)
    assert np.isnan([pick.redness, pick.stalk_diameter, redness(RED, exposure=0.05)]).all()
    instances, depth, rgb, _ = render(LIMB, SHOOT)
    assert np.isnan(find_targets(instances, depth, CAMERA, up=UP, rgb=rgb)[0].redness)


@pytest.mark.parametrize("diameter", [0.003, 0.006])
def test_the_stalks_diameter(diameter):
    instances, depth, rgb, _ = render(CLUSTER, Cylinder("retained", CENTRE - 0.12 * UP, UP, 0.095, diameter / 2))
    (pick,) = find_targets(instances, depth, CAMERA, up=UP, rgb=rgb)
    assert pick.stalk_diameter == pytest.approx(diameter, abs=0.0006)


def offered_x(*centres, **settings):
    instances, depth, _, _ = render(*(Ball("cluster", np.array(centre), 0.03) for centre in centres))
    pipeline = Pipeline(confirm_frames=1, tool_radius=0.01, **settings)
    targets = pipeline.update(instances, depth, CAMERA, stamp=0, world_from_camera=None, up=UP)
    return [round(float(target.position[0]), 2) for target in targets if not target.refusal]


def test_a_cluster_is_picked_before_the_one_that_it_occludes():
    # From the first, the occluded one is nearer than its occluder.
    assert offered_x((-0.12, 0, 0.5), (0.05, 0, 0.56), (0.1, 0, 0.53)) == [0.1, -0.12, 0.05]


def test_a_cluster_that_hides_a_withheld_one_comes_first():
    assert offered_x((-0.05, 0, 0.45), (0.1, 0, 0.55)) == [-0.05, 0.1]
    assert offered_x((-0.05, 0, 0.45), (0.1, 0, 0.55), (0.08, 0, 0.7), max_range=0.6) == [0.1, -0.05]
