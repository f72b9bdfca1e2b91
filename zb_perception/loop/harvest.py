"""The order in which clusters are picked."""

from collections.abc import Sequence

import numpy as np

from zb_perception.geometry.vectors import length, unit
from zb_perception.targets.target import Target


def _layers_behind(clusters: Sequence[Target]) -> np.ndarray:
    """Return, for each cluster in the optical frame, the longest chain of clusters that it occludes."""
    positions = np.array([cluster.position for cluster in clusters])
    ranges_m, sights = length(positions), unit(positions)
    radians = np.array([cluster.size.max() / 2 for cluster in clusters]) / ranges_m
    overlap = np.arccos((sights @ sights.T).clip(-1, 1)) < radians[:, None] + radians
    layers = np.zeros(len(clusters), int)
    for index in np.argsort(-ranges_m):
        layers[index] = layers[overlap[index] & (ranges_m > ranges_m[index])].max(initial=-1) + 1
    return layers


def front_first(targets: Sequence[Target]) -> list[Target]:
    """Return a frame's targets, in its optical frame, with each offered pick before those that it occludes.

    A pick that occludes a withheld cluster comes early too, since taking it may settle that one. Picks that occlude
    nothing keep their order, and all other targets keep their places.
    """
    ordered = list(targets)
    shown = [n for n, t in enumerate(targets) if not t.is_cut and t.located and t.instance is not None]
    if len(shown) > 1:
        layers = dict(zip(shown, _layers_behind([targets[number] for number in shown]), strict=True))
        offered = [number for number in shown if not targets[number].refusal]
        for place, number in zip(offered, sorted(offered, key=lambda number: -layers[number]), strict=True):
            ordered[place] = targets[number]
    return ordered
