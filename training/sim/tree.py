"""A generated tree that can be cut and picked, in the frame of the robot's work area."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from zb_perception.geometry.vectors import length, transformed, unit
from zb_training.sim.solids import SPACING_M, Kind, Solids
from zb_training.sim.tool import BLADE_GAP_M
from zb_training.synth import parts as columns
from zb_training.synth.orchard import Orchard
from zb_training.synth.parts import FIRST_OBJECT, FOLIAGE, HARDWARE, Parts
from zb_training.synth.pruning_rules import UP
from zb_training.synth.tree import Branch
from zb_training.synth.truth import true_cut

ARM_REACH_M = 1.3
"""From the middle of the work area."""
_SOLID_WITHIN_M = ARM_REACH_M + 0.3


def _world_from_orchard(orchard: Orchard) -> np.ndarray:
    """Return the transform into a frame at the first site's focus, with X away from the robot and Z up."""
    site, pose = orchard.sites[0], np.eye(4)
    pose[:3] = np.column_stack([np.cross(UP, site.sideways), -site.sideways, UP, site.focus])
    return np.linalg.inv(pose)


class Tree:
    """An orchard's tree and all around it. Objects are numbered as its branches, then its clusters."""

    def __init__(self, orchard: Orchard) -> None:
        pose = _world_from_orchard(orchard)
        self.ground_z = float(pose[2, 3])
        moved: dict[Branch | None, Branch] = {}
        for branch in orchard.branches:
            moved[branch] = replace(branch, points=transformed(pose, branch.points), parent=moved.get(branch.parent))
        self.branches = list(moved.values())
        self.clusters = [
            one._replace(
                berries=transformed(pose, one.berries), stalk=transformed(pose, one.stalk), bearer=moved[one.bearer]
            )
            for one in orchard.clusters
        ]
        self.numbers = {branch: number for number, branch in enumerate(self.branches)}
        self.cuts = {
            number: cut
            for number, branch in enumerate(self.branches)
            if branch.class_name != "retained" and (cut := true_cut(branch, blade_gap=BLADE_GAP_M))
        }
        """The true cuts of the interfering branches."""
        self.left_m = np.full(len(self.branches) + len(self.clusters), np.inf)
        """How much of each object's length is left. Negative if it is gone."""
        parts = orchard.parts.placed(pose[:3, :3].T, pose[:3, 3], np.ones(3))
        (self._cones,), (self._triangles,) = parts.cones, parts.triangles
        wood = Solids.joined(*map(self._wood, self.branches))
        self._cone_places = self._places_of_cones(wood)
        self._triangle_places = self._places_of_triangles()
        self._solids = Solids.joined(wood, *self._other_solids()).near(np.zeros(3), _SOLID_WITHIN_M)

    def _wood(self, branch: Branch) -> Solids:
        arcs = np.arange(0, branch.arc[-1], SPACING_M)
        return Solids.of(branch.at(arcs), branch.radius_at(arcs), Kind.WOOD, self.numbers[branch], arcs)

    def _places_of_cones(self, wood: Solids) -> tuple[np.ndarray, np.ndarray]:
        """Return the object that bears each cone, or -1, and how far along it the cone starts."""
        owners, starts = self._cones[:, columns.OWNER].astype(int), self._cones[:, columns.A]
        bearers, arcs = np.maximum(owners - FIRST_OBJECT, -1), np.zeros(len(owners))
        for number in range(len(self.branches)):
            own = wood.where(wood.owners == number)
            arcs[bearers == number] = own.arcs[cKDTree(own.centres).query(starts[bearers == number])[1]]
        nearest = cKDTree(wood.centres).query(starts[owners == FOLIAGE])[1]
        bearers[owners == FOLIAGE], arcs[owners == FOLIAGE] = wood.owners[nearest], wood.arcs[nearest]
        return bearers, arcs

    def _places_of_triangles(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the same for triangles. Those of a leaflet start on the stalk of its leaf."""
        bearers, arcs = np.full(len(self._triangles), -1), np.zeros(len(self._triangles))
        leaves, stalks = (np.flatnonzero(rows[:, columns.OWNER] == FOLIAGE) for rows in (self._triangles, self._cones))
        if len(leaves):
            along = np.linspace(self._cones[stalks, columns.A], self._cones[stalks, columns.B], 30).reshape(-1, 3)
            nearest = stalks[cKDTree(along).query(self._triangles[leaves, columns.A])[1] % len(stalks)]
            bearers[leaves], arcs[leaves] = (values[nearest] for values in self._cone_places)
        return bearers, arcs

    def _other_solids(self) -> list[Solids]:
        bearers, arcs = self._triangle_places
        corners = self._triangles[bearers >= 0, :9].reshape(-1, 3, 3)
        return [
            Solids.of_cones(self._cones[self._cones[:, columns.OWNER] == HARDWARE], Kind.HARDWARE),
            Solids.of(corners.mean(1), 0.004, Kind.LEAF, bearers[bearers >= 0], arcs[bearers >= 0]),
            *(
                Solids.of(cluster.berries, cluster.berry_radius, Kind.BERRY, number)
                for number, cluster in enumerate(self.clusters, len(self.branches))
            ),
        ]

    def _remains(self, bearers: np.ndarray, arcs: np.ndarray) -> np.ndarray:
        return (bearers < 0) | (arcs < self.left_m[bearers])

    def remove(self, number: int, beyond_m: float = -1) -> None:
        """Take away an object beyond `beyond_m` of its length, with all that grows there."""
        self.left_m[number] = min(self.left_m[number], beyond_m)
        for branch in self.branches:
            if branch.parent and branch.parent.arc[branch.fork] > self.left_m[self.numbers[branch.parent]]:
                self.left_m[self.numbers[branch]] = -1
        for own, cluster in enumerate(self.clusters, len(self.branches)):
            if self.left_m[self.numbers[cluster.bearer]] < np.inf:
                self.left_m[own] = -1

    def solids(self, sway: np.ndarray) -> Solids:
        """Return what is left to touch, with the tree moved by `sway`."""
        left = self._solids.where(self._remains(self._solids.owners, self._solids.arcs))
        return left._replace(centres=left.centres + (left.owners >= 0)[:, None] * sway)

    def parts(self, sway: np.ndarray) -> Parts:
        """Return what is left to see, with the tree moved by `sway`."""
        cones, triangles, (bearers, arcs) = self._cones.copy(), self._triangles.copy(), self._cone_places
        spans = cones[:, columns.B] - cones[:, columns.A]
        # The stub's last cone is round, so it ends one radius before the cut.
        room = np.where(bearers < 0, np.inf, self.left_m[bearers] - arcs - cones[:, columns.C][:, 1])
        short = room < length(spans)
        cones[short, columns.B] = cones[short, columns.A] + unit(spans[short]) * np.maximum(room[short, None], 1e-4)
        cones[bearers >= 0, :6] += np.tile(sway, 2)
        triangles[self._triangle_places[0] >= 0, :9] += np.tile(sway, 3)
        parts = Parts()
        parts.cones = [cones[room > 0]]
        parts.triangles = [triangles[self._remains(*self._triangle_places)]]
        return parts
