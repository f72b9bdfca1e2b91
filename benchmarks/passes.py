"""Wrist-camera passes of generated trees at 720p, with their truth, kept on disk for benchmarks/targets.py.

python benchmarks/passes.py FOLDER --seed 909 --winter 48 --summer 16
"""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import typer
from tqdm import tqdm

from zb_perception.geometry.vectors import length, transformed
from zb_training.synth import parts, truth
from zb_training.synth.labels import Sighting, label_view
from zb_training.synth.orchard import Choices, Orchard, View
from zb_training.synth.stereo import stereo_depth

FRAMES, FRAME_SECONDS, TRAVEL_M, RANGE_M = 8, 1 / 10, 0.07, (0.4, 0.7)
SKEW_SECONDS = 0.02


def cuttable(orchard: Orchard, view: View, cuts: dict[int, truth.Cut]) -> set[int]:
    """Interfering branches in range, 4 to 25 mm thick, whose first 30 mm beyond the parent's bark are in view."""
    found, camera_from_world = set(), np.linalg.inv(view.world_from_camera)
    for index, cut in cuts.items():
        if (
            0.004 <= cut.diameter <= 0.025
            and RANGE_M[0] <= length(transformed(camera_from_world, cut.position)) <= RANGE_M[1]
        ):
            arcs = cut.bark_arc + np.linspace(0.002, 0.03, 15)
            if Sighting(orchard.branches[index], parts.FIRST_OBJECT + index, view, arcs).seen.all():
                found.add(index)
    return found


def record(orchard: Orchard, site: int, rng: np.random.Generator) -> dict[str, Any]:
    """Objects are numbered as the orchard's branches, then its clusters."""
    interfering = {index: branch for index, branch in enumerate(orchard.branches) if branch.class_name != "retained"}
    cuts = {index: cut for index, branch in interfering.items() if (cut := truth.true_cut(branch))}
    shares, frames = np.linspace(0, 1, FRAMES), []
    for share, view in zip(shares, orchard.wrist_pass(site, shares, TRAVEL_M), strict=True):
        labels = [label for label in label_view(orchard, view) if label.crop.pixels.sum() >= 30]
        frames.append(
            {
                "rgb": view.rgb,
                "depth_mm": (1000 * stereo_depth(view, rng)).round().clip(0, 65535).astype(np.uint16),
                "camera": view.camera,
                "pose": view.world_from_camera,
                "late_pose": orchard.sites[site].passing(share - shares[1] * SKEW_SECONDS / FRAME_SECONDS, TRAVEL_M),
                "labels": [label._replace(owner=label.owner - parts.FIRST_OBJECT) for label in labels],
                "cuttable": cuttable(orchard, view, cuts),
            }
        )
    cones = np.vstack(orchard.parts.cones)
    hardware = cones[cones[:, parts.OWNER] == parts.HARDWARE]
    objects = {"branches": orchard.branches, "clusters": orchard.clusters, "cuts": cuts, "hardware": hardware}
    return {"season": orchard.season, "frames": frames} | objects


def main(folder: Path, seed: int = 909, winter: int = 48, summer: int = 16) -> None:
    """One pass a tree. Passes that are already in FOLDER are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    jobs = [("winter", number) for number in range(winter)] + [("summer", 10**4 + number) for number in range(summer)]
    for season, number in tqdm(jobs, unit="pass", disable=None):
        if not (path := folder / f"{season}_{seed}_{number:05d}.pickle").exists():
            orchard = Orchard(seed, number, Choices((720, 1280), season, True, (0.47, 0.7), matched_stereo=True))
            path.with_suffix(".part").write_bytes(
                pickle.dumps(record(orchard, 0, np.random.default_rng([seed, number])))
            )
            path.with_suffix(".part").rename(path)


if __name__ == "__main__":
    typer.run(main)
