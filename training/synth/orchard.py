"""One tree in its surroundings, from a seed, and the places from which a camera looks at it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from zb_perception.camera import Camera
from zb_perception.geometry.vectors import length, unit
from zb_training.synth import foliage, fruit, surroundings, wood
from zb_training.synth.light import Light
from zb_training.synth.pruning_rules import UP
from zb_training.synth.render import Rendering, Stage
from zb_training.synth.sensor import Sensor
from zb_training.synth.textures import make_textures
from zb_training.synth.tree import grow_tree, heading

Season = Literal["any", "winter", "summer"]
VIEWS_A_TREE = 6
_CLEAR_OF_THE_LENS = 0.22


@dataclass(frozen=True)
class Choices:
    """The user's options for generated scenes."""

    size_hw: tuple[int, int] = (384, 640)
    season: Season = "any"
    pepper_only: bool = False
    """No tree with another plant's form, fruit or leaves, and no scene without a tree."""
    distance_m: tuple[float, float] = (0.3, 1.2)
    """From the camera to the fork or cluster that it looks at."""
    matched_stereo: bool = False
    """Depth comes from a stereo matcher on two rendered views, in place of a noise model."""


def looking(eye: np.ndarray, focus: np.ndarray, roll: float) -> np.ndarray:
    """Return world_from_camera, 4x4, for an optical frame at `eye` that looks at `focus`."""
    ahead = unit(focus - eye)
    level = unit(np.cross(ahead, UP))
    right = np.cos(roll) * level + np.sin(roll) * np.cross(ahead, level)
    return np.vstack([np.column_stack([right, np.cross(ahead, right), ahead, eye]), [0, 0, 0, 1]])


class Site(NamedTuple):
    """A place from which a camera looks at part of a tree, in the world frame."""

    focus: np.ndarray
    eye: np.ndarray

    @property
    def sideways(self) -> np.ndarray:
        return unit(np.cross(self.focus - self.eye, UP))

    def passing(self, share: float, travel_m: float) -> np.ndarray:
        """Return world_from_camera at `share` of a pass of `travel_m`, which turns a little towards the focus."""
        shift = (share - 0.5) * travel_m * self.sideways
        lift = 0.08 * travel_m * np.sin(2 * np.pi * share) * UP
        return looking(self.eye + shift + lift, self.focus + 0.6 * shift, 0.05 * np.cos(3 * share))


class View(NamedTuple):
    """One rendered picture, with its camera and pose."""

    camera: Camera
    world_from_camera: np.ndarray
    rendering: Rendering
    rgb: np.ndarray
    right: Rendering | None = None
    """The view from the second lens of a stereo camera, if depth is to be matched."""


class Orchard:
    """One tree and its surroundings: tree `number` of `seed`. No two such pairs share a random stream."""

    def __init__(self, seed: int, number: int, choices: Choices) -> None:
        self._key, self.choices = [seed, number], choices
        rng = np.random.default_rng([*self._key, 0])
        self.season = ("summer" if rng.random() < 0.42 else "winter") if choices.season == "any" else choices.season
        summer = self.season == "summer"
        self.pepper = choices.pepper_only or rng.random() < (0.45 if summer else 0.78)
        self.open_centred = self.pepper or (summer and rng.random() < 0.4)
        twig_spacing = (
            rng.uniform(0.09 if self.pepper else 0.06, 0.18)
            if summer
            else np.exp(rng.uniform(-1.3, 1) - (not self.pepper))
        )
        self.branches = grow_tree(rng, twig_spacing, open_centred=self.open_centred)
        self.clusters: list[fruit.Cluster] = []
        tree, leaf_tint = wood.add_bark(self.branches, rng, pepper=self.pepper), foliage.leaf_colour(rng)
        if summer:
            self.clusters, berries = fruit.bear_fruit(self.branches, rng, pepper=self.pepper)
            tree += berries + foliage.leaves(self.branches, rng, leaf_tint, pepper=self.pepper)
        self.sites = [self._site(rng) for _ in range(VIEWS_A_TREE)]
        green = summer or rng.random() < 0.15
        self.parts = surroundings.ground(rng) + surroundings.neighbours(
            self.branches, rng, leaf_tint if green else None
        )
        self.parts += surroundings.hardware([(site.focus, site.sideways) for site in self.sites], rng)
        if choices.pepper_only or rng.random() > 0.04:
            self.parts += tree
        else:
            self.branches, self.clusters = [], []
        self._textures = make_textures(rng)

    def _site(self, rng: np.random.Generator) -> Site:
        """Mostly side-on to a limb, as a robot stands to prune it, and with nothing against the lens."""
        shoots = [branch for branch in self.branches if branch.role == "shoot"]
        wood_points = np.concatenate([branch.points[::2] for branch in self.branches])
        heights = np.array([branch.points[0, 2] for branch in shoots])
        # Few limbs are thin enough to have a competitor, so the camera seeks those out.
        odds = np.exp(-heights) * [2.5 if shoot.class_name == "competitive" else 1 for shoot in shoots]
        for _ in range(50):
            shoot = shoots[rng.choice(len(shoots), p=odds / odds.sum())]
            assert shoot.parent is not None
            focus, tangent = shoot.points[0] + 0.06 * UP, shoot.parent.tangents[shoot.fork]
            if self.clusters:
                gaps = length(np.array([cluster.stalk for cluster in self.clusters]) - focus)
                focus = self.clusters[rng.choice(np.argsort(gaps)[:4])].centre
            azimuth = np.arctan2(tangent[1], tangent[0]) + rng.choice([-1, 1]) * np.pi / 2
            azimuth += rng.normal(0, 0.3 if rng.random() < 0.85 else 1.2)
            distance = rng.triangular(
                *np.interp([0, 0.1 if self.clusters else 0.25, 1], [0, 1], self.choices.distance_m)
            )
            eye = focus + heading(azimuth, 86 + np.clip(rng.normal(0, 12), -28, 28)) * distance
            if eye[2] > 0.2 and length(wood_points - eye).min() > _CLEAR_OF_THE_LENS:
                break
        return Site(focus, eye)

    @cached_property
    def _open_stage(self) -> Stage:
        return Stage(self.parts, self._textures)

    def _stage(self, site: Site, rng: np.random.Generator) -> Stage:
        if self.season == "summer" or rng.random() > 0.25:
            return self._open_stage
        away = np.cross(UP, site.sideways)
        return Stage(
            self.parts + surroundings.cloth(site.focus + away * rng.uniform(0.6, 1.1), away, rng), self._textures
        )

    def _camera(self, degrees_wide: float) -> Camera:
        height, width = self.choices.size_hw
        focal = max(width, height) / 2 / np.tan(np.radians(degrees_wide) / 2)
        return Camera(float(focal), float(focal), (width - 1) / 2, (height - 1) / 2, width, height)

    def view(self, index: int) -> View:
        """Render view `index` of this tree."""
        site, rng = self.sites[index], np.random.default_rng([*self._key, 1 + index])
        camera = self._camera(rng.uniform(55, 82))
        aim = site.focus + rng.normal(0, 0.11, 3) * length(site.focus - site.eye)
        pose = looking(site.eye, aim, np.clip(rng.normal(0, 0.05), -0.12, 0.12))
        return self._shoot(self._stage(site, rng), camera, pose, Light.draw(rng), Sensor.draw(rng), rng)

    def wrist_pass(self, index: int, shares: np.ndarray, travel_m: float) -> Iterator[View]:
        """Render a view at each of `shares` of a pass of `travel_m` through site `index`."""
        site, rng = self.sites[index], np.random.default_rng([*self._key, 1 + index])
        camera, stage, light, sensor = self._camera(69), self._stage(site, rng), Light.draw(rng), Sensor.draw(rng)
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
        return View(camera, pose, rendering, sensor.expose(rendering, rng), right)
