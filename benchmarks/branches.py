"""`find_branches` on real wood: trunks' diameters, a vine's parents, and the parents of a scanned tree.

python benchmarks/branches.py [--tuning]    # needs ZB_REFERENCE_DATA
"""

import csv
import json
import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer

from zb_perception import Camera, Instances, find_branches
from zb_perception.geometry.vectors import distance_to_line, length, transformed
from zb_perception.io.images import read_photo
from zb_training.synth import parts, surroundings
from zb_training.synth.light import Light
from zb_training.synth.orchard import View, looking
from zb_training.synth.render import Stage
from zb_training.synth.sensor import Sensor
from zb_training.synth.stereo import stereo_depth
from zb_training.synth.textures import BARK, make_textures
from zb_training.synth.tree import heading

SCAN_VIEWS, SCAN_CAMERA = 40, Camera(930, 930, 639.5, 359.5, 1280, 720)


def read(path: Path) -> np.ndarray:
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def wood(labels: np.ndarray) -> Instances:
    return Instances.from_label_image(labels, ["retained"] * int(labels.max()))


def trunks(folder: Path, use: str) -> dict[str, Any]:
    """The median diameter of each trunk against the one measured in the field."""
    errors = defaultdict(list)
    for row in csv.DictReader((folder / "frames.csv").read_text().splitlines()):
        if row["use"] == use:
            name, rgb = row["frame"], read_photo(folder / f"{row['frame']}.jpg")
            camera = Camera(*(float(row[key]) for key in ("fx", "fy", "cx", "cy")), *rgb.shape[1::-1])
            labels = (read(folder / f"{name}.mask.png") == 1).astype(np.uint8)
            found = find_branches(wood(labels), read(folder / f"{name}.depth.png") / 1000, camera, rgb=rgb)
            error = 1000 * np.median(found[0].diameters) - float(row["diameter_mm"]) if found else np.nan
            errors["dense" if name.startswith("row96") else "lattice"].append(error)
    return {
        kind: f"{np.isfinite(values).sum()} of {len(values)} measured, "
        f"median error {np.nanmedian(np.abs(values)):.2f} mm, median bias {np.nanmedian(values):+.2f} mm"
        for kind, values in errors.items()
    }


def vine(folder: Path) -> dict[str, int]:
    """Of the canes whose masks touch the cordon's, the parents that they get."""
    values, counts = json.loads((folder / "camera.json").read_text()), Counter[str]()
    camera = Camera(*(values[key] for key in ("fx", "fy", "cx", "cy", "width", "height")))
    for path in sorted(folder.glob("*.mask.png")):
        labels, name = read(path), path.name.partition(".")[0]
        depth_m, rgb = read(folder / f"{name}.depth.png") * values["depth_unit_m"], read_photo(folder / f"{name}.png")
        parents = {branch.instance: branch.parent for branch in find_branches(wood(labels), depth_m, camera, rgb=rgb)}
        for label in set(labels[cv2.dilate((labels == 1).view(np.uint8), np.ones((3, 3))) > 0].tolist()) - {0, 1}:
            counts[{0: "the cordon", None: "none"}.get(parents.get(label - 1), "another")] += 1
    return dict(counts)


def scanned_tree(path: Path, seed: int) -> dict[str, int]:
    """The scan's cylinders, rendered with matched stereo and true masks. A fork counts if its first 30 mm show."""
    table, rng, counts = np.loadtxt(path, delimiter=",", skiprows=1), np.random.default_rng(seed), Counter[str]()
    starts, ends, radii, branches = (
        table[:, 2:5] - table[0, 2:5],
        table[:, 5:8] - table[0, 2:5],
        table[:, 8],
        table[:, 16],
    )
    owners, scene = np.unique(branches, return_inverse=True)[1], surroundings.ground(rng)
    forks = {}
    for owner in range(owners.max() + 1):
        own = np.flatnonzero(owners == owner)
        tint, number = np.array([0.2, 0.14, 0.1]), parts.FIRST_OBJECT + owner
        scene.add_cones(starts[own], ends[own], radii[own, None], tint, parts.Surface(BARK, 800), number)
        if (parent := int(table[own[0], 1])) >= 0 and radii[own[0]] >= 0.002:
            line = np.concatenate([np.linspace(starts[i], ends[i], 40) for i in own[:4]])
            axis = np.array([starts[parent], ends[parent]])
            axis += np.array([[-1], [1]]) * np.diff(axis, axis=0)
            heights = distance_to_line(line, axis)[0] - radii[parent]
            if heights.max() > 0.03:
                forks[owner] = int(owners[parent]), line[(heights > 0.002) & (heights < 0.03)]
    stage, camera = Stage(scene, make_textures(rng)), SCAN_CAMERA
    for focus in rng.choice(list(forks), SCAN_VIEWS):
        point = forks[focus][1][0]
        pose = looking(point + heading(rng.uniform(0, 7), 90) * rng.uniform(0.4, 0.7), point, 0)
        light, right = Light.draw(rng), pose.copy()
        right[:3, 3] += camera.stereo_baseline * pose[:3, 0]
        left = stage.render(camera, pose, light)
        view = View(camera, pose, left, Sensor.draw(rng).expose(left, rng), stage.render(camera, right, light))
        shown = np.maximum(left.owners.astype(int) - parts.FIRST_OBJECT + 1, 0)
        numbers, labels = np.unique(np.pad(shown, 1), return_inverse=True)
        found = find_branches(wood(labels[1:-1, 1:-1]), stereo_depth(view, rng), camera, rgb=view.rgb)
        parents = {numbers[branch.instance + 1] - 1: branch.parent for branch in found}
        for owner, (parent, base) in forks.items():
            points = transformed(np.linalg.inv(pose), base)
            pixels = camera.project(points)
            if len(points) and camera.sees(pixels).all() and points[:, 2].min() > 0.3 and length(points).max() < 0.8:
                x, y = pixels.round().astype(int).T
                if (shown[y, x] == owner + 1).all() and parent + 1 in numbers:
                    given = parents.get(owner)
                    counts["none" if given is None else "right" if numbers[given + 1] == parent + 1 else "wrong"] += 1
    return dict(counts)


def main(tuning: bool = False) -> None:
    """With --tuning, the trunks and the views on which settings may be chosen."""
    data = Path(os.environ["ZB_REFERENCE_DATA"])
    print("trunks:", trunks(data / "trunks", "tune" if tuning else "report"))
    print("scanned tree:", scanned_tree(data / "tree_scan" / "cylinders.csv", 1 if tuning else 2))
    if not tuning:
        print("vine:", vine(data / "vine_rgbd"))


if __name__ == "__main__":
    typer.run(main)
