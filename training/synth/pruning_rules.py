"""The pruning paper's branch classes, as geometry.

competitive  forks narrowly from a limb, and is nearly as thick as it
upright      grows straight up
centripetal  grows towards the tree's centre
retained     all other wood

Between two classes lies a margin, where people would disagree. There the rules give None.
"""

import numpy as np

from zb_perception.geometry.vectors import degrees_between, unit

UP = np.array([0.0, 0.0, 1.0])
CHORD = 0.18
"""A shoot's direction is that of its first 18 cm."""


def _by_direction(fork_degrees: float, tilt_degrees: float, outward: float) -> str | None:
    """`outward` is the shoot's level heading away from the centre, from -1 to 1."""
    if fork_degrees < 38:
        return "competitive" if 7 < fork_degrees < 32 and tilt_degrees > 20 else None
    if tilt_degrees < 28:
        return "upright" if tilt_degrees < 17 else None
    return None if abs(outward) < 0.3 else "retained" if outward > 0 else "centripetal"


def classify(chord: np.ndarray, parent_tangent: np.ndarray, base: np.ndarray, girth_ratio: float) -> str | None:
    """Return the class of a shoot that starts at `base`, in a tree whose trunk stands at the origin."""
    outward = float(unit(chord)[:2] @ unit(base[:2]))
    name = _by_direction(float(degrees_between(chord, parent_tangent)), float(degrees_between(chord, UP)), outward)
    return None if name == "competitive" and girth_ratio < 0.65 else name


def classify_in_picture(chord: np.ndarray, parent_tangent: np.ndarray, up: np.ndarray) -> str | None:
    """Return the class that a picture shows, from directions [2] in it.

    Limbs rise outwards, so their lean shows where the tree's centre is.
    """
    chord, parent_tangent, up = unit(chord), unit(parent_tangent), unit(up)
    level = np.array([-up[1], up[0]])
    lean, rise = parent_tangent @ level, parent_tangent @ up
    outward = np.sign(lean) * (chord @ level) * (abs(lean) > 0.3 and rise > 0.1)
    return _by_direction(float(degrees_between(chord, parent_tangent)), float(degrees_between(chord, up)), outward)
