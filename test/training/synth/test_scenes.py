from collections import Counter

import numpy as np
import pytest

from zb_perception.geometry.vectors import distance_to_line, length
from zb_training.synth import foliage, other_fruit, parts, trellis
from zb_training.synth.hardware import hardware
from zb_training.synth.labels import label_view
from zb_training.synth.light import Light
from zb_training.synth.orchard import Choices, Orchard
from zb_training.synth.plants import Plant
from zb_training.synth.render import Rendering
from zb_training.synth.sensor import Sensor
from zb_training.synth.sites import Site, SitePicker
from zb_training.synth.tree import grow_tree

SMALL = Choices((96, 160))


def scene_of(*kind):
    seeds = (s for s in range(999) if Plant.draw(np.random.default_rng([s, 0, 0]), "any", False) == kind)
    return next(orchard for seed in seeds if (orchard := Orchard(seed, 0, SMALL)).branches)


def at_trunk(site, branches):
    return distance_to_line(site.focus[None], branches[0].points)[0][0] < 1e-6


def test_about_half_the_plants_are_peppers_unless_all_must_be():
    rng = np.random.default_rng(0)
    assert Counter(Plant.draw(rng, "any", False).pepper for _ in range(400))[True] in range(160, 240)
    assert {Plant.draw(rng, "winter", True) for _ in range(50)} == {("open_centre", "pinnate", "panicle", "winter")}


def test_an_apple_tree_has_one_retained_trunk_and_no_cluster():
    orchard = scene_of("central_leader", "simple", "pome", "summer")
    assert not at_trunk(orchard.sites[0], orchard.branches)
    view = orchard.view(next(i for i, site in enumerate(orchard.sites) if at_trunk(site, orchard.branches)))
    labels = list(label_view(orchard, view))
    assert (labels[0].owner, labels[0].supervision) == (parts.FIRST_OBJECT, "classed")
    assert {label.class_name for label in labels} == {"retained"}
    assert labels[0].crop.pixels.shape[0] > 48


def test_a_vines_bunches_hang_and_are_clusters_and_its_canes_have_no_class():
    orchard = scene_of("cordon", "lobed", "bunch", "summer")
    assert all(cluster.centre[2] < cluster.stalk[2] for cluster in orchard.clusters)
    taught = [label for label in label_view(orchard, orchard.view(0)) if label.supervision == "classed"]
    assert {label.class_name for label in taught if label.owner != parts.FIRST_OBJECT} == {"cluster"}


@pytest.mark.parametrize("seed", range(3))
def test_trellised_plants_hang_together_and_have_nothing_to_cut(seed):
    rng = np.random.default_rng(seed)
    for branches in (trellis.grow_central_leaders(rng, 0.5), trellis.grow_cordons(rng, fruiting=seed > 0)):
        assert {branch.class_name for branch in branches} == {"retained"}
        assert all((b.points[0] == b.parent.points[b.fork]).all() for b in branches if b.role != "trunk")


def test_leaves_other_fruit_and_blossom_belong_to_no_labelled_object():
    rng = np.random.default_rng(0)
    branches = trellis.grow_central_leaders(rng, 0.5)[:20]
    grown = other_fruit.blossom(branches, rng) + other_fruit.hanging_fruit(branches, rng, cherries=True)
    grown += foliage.leaves(branches, rng, np.ones(3), "simple")
    assert set(np.vstack(grown.cones + grown.triangles)[:, parts.OWNER]) == {parts.FOLIAGE}


@pytest.mark.parametrize("trunk", [False, True])
def test_a_site_is_at_the_asked_distance(trunk):
    rng = np.random.default_rng(0)
    branches = grow_tree(rng, 1)
    picker = SitePicker(branches, [], "open_centre", (0.5, 0.6))
    for site in (picker.draw(rng, trunk=trunk) for _ in range(10)):
        assert 0.5 <= length(site.eye - site.focus) <= 0.6
        assert at_trunk(site, branches) == trunk


@pytest.mark.parametrize("trellised", [False, True])
def test_all_hardware_lies_within_capsules_that_a_collision_check_can_read(trellised):
    sites = [Site(np.array([0, 0, 1.0]), np.array([0, -0.5, 1]))] * 200
    made = hardware(sites, np.random.default_rng(0), trellised=trellised)
    cones = np.vstack(made.cones)
    assert not made.triangles
    assert (cones[:, parts.OWNER] == parts.HARDWARE).all()
    assert (cones[:, parts.C][:, 0] >= cones[:, parts.C][:, 1]).all()
    assert length(cones[:, parts.B] - cones[:, parts.A]).min() > 0.005


def test_the_sensor_draws_no_halo_round_wood_and_no_band_across_the_ground():
    depth = np.repeat(np.linspace(3.5, 1, 384, dtype=np.float32)[:, None], 640, 1)
    depth[:, 300:320] = 0.4
    rng = np.random.default_rng(0)
    sensor = Sensor.draw(rng)._replace(noise=0, vignette=0, crevices=1.8)
    picture = sensor.expose(Rendering(np.full((384, 640, 3), 0.2, np.float32), depth, np.zeros((384, 640))), rng)
    assert np.ptp(picture[24:-24, :, 1]) <= 2


def test_at_night_the_lamp_shows_near_wood_and_the_background_is_dark():
    orchard, rng = Orchard(0, 0, Choices((96, 160), "winter", True)), np.random.default_rng(0)
    view = orchard.view(0)
    night = Light.draw_night(rng, view.world_from_camera[:3, 2])
    radiance, depth, _ = orchard._open_stage.render(view.camera, view.world_from_camera, night)
    assert np.median(radiance[depth < 1]) > 3 * np.median(radiance[np.isfinite(depth) & (depth > 4)])


def test_disparity_noise_differs_between_scenes_and_not_within_one():
    first, second = (Orchard(0, number, Choices((64, 64), "winter", True)) for number in range(2))
    noise = [view.disparity_noise_px for view in (first.view(0), first.view(1), second.view(0))]
    assert noise[0] == noise[1] != noise[2]
    assert all(0.08 <= value <= 0.3 for value in noise)
