"""One tree in its surroundings, from a seed, and the views that a camera takes of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zb_perception.camera import Camera
from zb_perception.geometry.vectors import length
from zb_training.synth import foliage, fruit, other_fruit, surroundings, trellis, wood
from zb_training.synth.hardware import hardware
from zb_training.synth.light import Light
from zb_training.synth.parts import Parts, log_uniform
from zb_training.synth.plants import Plant, Season
from zb_training.synth.pruning_rules import UP
from zb_training.synth.render import Rendering, Stage
from zb_training.synth.sensor import Sensor
from zb_training.synth.sites import Site, SitePicker, looking
from zb_training.synth.textures import make_textures
from zb_training.synth.tree import Branch, grow_tree

VIEWS_A_TREE = 6
DISPARITY_NOISE_RANGE_PX = (0.08, 0.3)
"""The sub-pixel noise of stereo cameras, from a well-tuned one to a poor one."""
_TRUNK_ODDS = {"open_centre": 0.1, "central_leader": 0.6, "cordon": 0.06}
_NIGHT_ODDS = 0.05


@dataclass(frozen=True)
class Choices:
    """The user's options for generated scenes."""

    size_hw: tuple[int, int] = (384, 640)
    season: Season = "any"
    pepper_only: bool = False
    """No tree with another plant's form, fruit or leaves, no scene without a tree, and no view of a trunk alone."""
    distance_m: tuple[float, float] = (0.3, 1.2)
    """From the camera to the fork, cluster or trunk that it looks at."""
    matched_stereo: bool = False
    """Depth comes from a stereo matcher on two rendered views, in place of a noise model."""


class View(NamedTuple):
    """One rendered picture, with its camera and pose."""

    camera: Camera
    world_from_camera: np.ndarray
    rendering: Rendering
    rgb: np.ndarray
    right: Rendering | None = None
    """The view from the second lens of a stereo camera, if depth is to be matched."""
    disparity_noise_px: float = 0
    """The deviation of the stereo camera's disparity, if depth is to be modelled."""


def _skeleton(plant: Plant, rng: np.random.Generator) -> list[Branch]:
    summer = plant.season == "summer"
    if plant.form == "cordon":
        return trellis.grow_cordons(rng, fruiting=summer)
    if plant.form == "central_leader":
        return trellis.grow_central_leaders(rng, log_uniform(rng, 0.15, 0.8))
    return grow_tree(rng, rng.uniform(0.09, 0.18) if summer else log_uniform(rng, 0.27, 2.7))


class Orchard:
    """One tree and its surroundings: tree `number` of `seed`. No two such pairs share a random stream."""

    def __init__(self, seed: int, number: int, choices: Choices) -> None:
        self._key, self.choices = [seed, number], choices
        rng = np.random.default_rng([*self._key, 0])
        self.plant = plant = Plant.draw(rng, choices.season, choices.pepper_only)
        self.season, vine, trellised = plant.season, plant.form == "cordon", plant.form != "open_centre"
        self.branches, leaf_tint = _skeleton(plant, rng), foliage.leaf_colour(rng)
        self.clusters: list[fruit.Cluster] = []
        tree = wood.add_bark(self.branches, rng, pepper=plant.pepper, vine=vine)
        if self.season == "summer":
            tree += self._fruit(rng) + foliage.leaves(self.branches, rng, leaf_tint, plant.leaf)
        picker = SitePicker(self.branches, self.clusters, plant.form, choices.distance_m)
        trunk_odds = 0 if choices.pepper_only else _TRUNK_ODDS[plant.form]
        # The first site, through which a bag passes, is always at the crown.
        self.sites = [picker.draw(rng, trunk=i > 0 and rng.random() < trunk_odds) for i in range(VIEWS_A_TREE)]
        far_tint = leaf_tint if self.season == "summer" or rng.random() < 0.15 else None
        row_spacing = rng.uniform(2.2 if vine else 2.8, 4)
        self.parts = surroundings.ground(rng, row_spacing) + hardware(self.sites, rng, trellised=trellised)
        if trellised:
            self.parts += surroundings.rows_of_trees(self.branches, rng, far_tint, row_spacing)
        else:
            self.parts += surroundings.ring_of_trees(self.branches, rng, far_tint)
        if choices.pepper_only or rng.random() > 0.03:
            self.parts += tree
        else:
            self.branches, self.clusters = [], []
        self.textures = make_textures(rng, far_tint, vine=vine)
        self._disparity_noise_px = rng.uniform(*DISPARITY_NOISE_RANGE_PX)

    def _fruit(self, rng: np.random.Generator) -> Parts:
        if self.plant.fruit == "blossom":
            return other_fruit.blossom(self.branches, rng)
        if self.plant.fruit in ("pome", "cherry"):
            return other_fruit.hanging_fruit(self.branches, rng, cherries=self.plant.fruit == "cherry")
        self.clusters, berries = fruit.bear_fruit(self.branches, rng, pepper=self.plant.pepper)
        return berries

    @cached_property
    def _open_stage(self) -> Stage:
        return Stage(self.parts, self.textures)

    def _stage(self, site: Site, rng: np.random.Generator) -> Stage:
        if self.season == "summer" or self.plant.form != "open_centre" or rng.random() > 0.18:
            return self._open_stage
        away = np.cross(UP, site.sideways)
        return Stage(
            self.parts + surroundings.cloth(site.focus + away * rng.uniform(0.6, 1.1), away, rng), self.textures
        )

    def camera(self, degrees_wide: float) -> Camera:
        """Return a camera of the chosen size with this field of view."""
        height, width = self.choices.size_hw
        focal = max(width, height) / 2 / np.tan(np.radians(degrees_wide) / 2)
        return Camera(float(focal), float(focal), (width - 1) / 2, (height - 1) / 2, width, height)

    def view(self, index: int) -> View:
        """Render view `index` of this tree."""
        site, rng = self.sites[index], np.random.default_rng([*self._key, 1 + index])
        camera = self.camera(rng.uniform(55, 82))
        aim = site.focus + rng.normal(0, 0.11, 3) * length(site.focus - site.eye)
        pose = looking(site.eye, aim, np.clip(rng.normal(0, 0.05), -0.12, 0.12))
        light = Light.draw_night(rng, pose[:3, 2]) if rng.random() < _NIGHT_ODDS else Light.draw(rng)
        return self._shoot(self._stage(site, rng), camera, pose, light, Sensor.draw(rng), rng)

    def wrist_pass(self, index: int, shares: np.ndarray, travel_m: float) -> Iterator[View]:
        """Render a view at each of `shares` of a pass of `travel_m` through site `index`, by day."""
        site, rng = self.sites[index], np.random.default_rng([*self._key, 1 + index])
        camera, stage, light, sensor = self.camera(69), self._stage(site, rng), Light.draw(rng), Sensor.draw(rng)
        for share in shares:
            yield self._shoot(stage, camera, site.passing(share, travel_m), light, sensor, rng)

    def _shoot(
        self, stage: Stage, camera: Camera, pose: np.ndarray, light: Light, sensor: Sensor, rng: np.random.Generator
    ) -> View:
        rendering, right = stage.render(camera, pose, light), None
        if self.choices.matched_stereo:
            beside = pose.copy()
            beside[:3, 3] += camera.stereo_baseline * pose[:3, 0]
            right = stage.render(camera, beside, light)
        return View(camera, pose, rendering, sensor.expose(rendering, rng), right, self._disparity_noise_px)
