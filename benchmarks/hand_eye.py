"""How often the hand-eye check notices a wrong calibration or a late pose, and how often it raises a false alarm.

python benchmarks/hand_eye.py FOLDER --seed 2718 --winter 20 --summer 10 --sliding 6

Each pass of a generated tree is rendered once, with matched stereo and the starter's masks, and is kept in FOLDER.
Errors change only the poses that are reported. Wind leans the measured wood about the tree's foot, as a whole.
"""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from zb_perception import Segmenter
from zb_perception.geometry.vectors import transformed, unit
from zb_perception.loop.hand_eye import AHEAD, HandEyeCheck
from zb_perception.loop.hand_eye_wood import Stretches, measure_wood
from zb_perception.shipped import STARTER_MODEL
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_training.synth.orchard import Choices, Orchard
from zb_training.synth.pruning_rules import UP
from zb_training.synth.sites import Site, looking
from zb_training.synth.stereo import stereo_depth

FRAMES, FRAME_SECONDS, SLIDE_M = 16, 1 / 3, 0.3
PASS_SECONDS = (FRAMES - 1) * FRAME_SECONDS
SETTINGS = TargetSettings()


class Fault(NamedTuple):
    """The sizes of what is wrong. Directions, signs, and the wind's phase and pace are drawn for each trial."""

    mm: float = 0
    degrees: float = 0
    ms: float = 0
    sway_mm: float = 0
    drift_mm_s: float = 0
    sway_hz: tuple[float, float] = (0.3, 2)


FAULTS = {
    "none": Fault(),
    "1 mm, 0.1 degrees and 3 ms": Fault(1, 0.1, 3),
    "sway of 2 mm": Fault(sway_mm=2),
    "sway of 5 mm": Fault(sway_mm=5),
    "sway of 20 mm": Fault(sway_mm=20),
    "slow sway of 5 mm": Fault(sway_mm=5, sway_hz=(0.05, 0.3)),
    "drift of 5 mm/s": Fault(drift_mm_s=5),
    "10 mm": Fault(mm=10),
    "1 degree": Fault(degrees=1),
    "30 ms": Fault(ms=30),
    "30 mm and 2 degrees": Fault(30, 2),
    "10 mm, in sway of 2 mm": Fault(mm=10, sway_mm=2),
    "10 mm, in sway of 5 mm": Fault(mm=10, sway_mm=5),
    "30 mm and 2 degrees, in sway of 5 mm": Fault(30, 2, sway_mm=5),
}


class Turning(Site):
    """A pass that goes 40 degrees round the focus, tilts by 12 and rolls by 20 each way, and pans to and fro."""

    def passing(self, share: float, travel_m: float) -> np.ndarray:
        phase = 2 * np.pi * share
        turn = Rotation.from_rotvec(-20 * np.cos(phase / 2) * UP + 12 * np.sin(phase) * self.sideways, degrees=True)
        aim = self.focus + 0.06 * np.sin(1.5 * phase) * self.sideways
        return looking(self.focus + turn.apply(self.eye - self.focus), aim, np.radians(20) * np.cos(phase))


def rendered(path: Path, seed: int, number: int, season: Any, *, turning: bool) -> dict[str, Any]:
    """Return a pass from its file, which is made if it is missing."""
    if not path.exists():
        orchard = Orchard(seed, number, Choices((480, 848), season, True, (0.47, 0.7), matched_stereo=True))
        site, rng, segmenter = orchard.sites[0], np.random.default_rng([seed, number]), Segmenter(STARTER_MODEL)
        orchard.sites[0] = Turning(*site) if turning else site
        frames = [
            (segmenter(view.rgb), view.camera, (1000 * stereo_depth(view, rng)).round().astype(np.uint16), view.rgb)
            for view in orchard.wrist_pass(0, np.linspace(0, 1, FRAMES), SLIDE_M)
        ]
        path.with_suffix(".part").write_bytes(pickle.dumps({"site": site, "frames": frames}))
        path.with_suffix(".part").rename(path)
    return dict(pickle.loads(path.read_bytes()))


def rigid(shift: np.ndarray, rotation_vector: np.ndarray) -> np.ndarray:
    return np.block([[Rotation.from_rotvec(rotation_vector).as_matrix(), shift[:, None]], [np.eye(4)[3]]])


def faulty(site: Site, wood: list[Stretches], fault: Fault, rng: np.random.Generator) -> tuple[np.ndarray, list[Any]]:
    """Return a drawn error [7], and each frame's reported pose and wood. The way back shows the same frames again.

    Every pose also has noise of 0.2 mm and 0.02 degrees on each axis.
    """
    sizes = [[fault.mm / 1000], [np.radians(fault.degrees)], [fault.drift_mm_s / 1000]]
    (shift, turn, drift), delay = unit(rng.normal(size=(3, 3))) * sizes, rng.choice([-1, 1]) * fault.ms / 1000
    # The tree leans to and fro about its foot, at two paces.
    foot, lean = site.focus * [1, 1, 0], unit(rng.normal(size=3) * [1, 1, 0]) * fault.sway_mm / 1000 / site.focus[2]
    hertz, phases, frames = np.exp(rng.uniform(*np.log(fault.sway_hz), 2)), rng.uniform(0, 2 * np.pi, 2), []
    for number, seen in enumerate([*wood, *wood[-2::-1], wood[1]]):
        seconds = number * FRAME_SECONDS
        leaning = lean * (np.sin(2 * np.pi * hertz * seconds + phases) @ [0.75, 0.25])
        wind = rigid(foot + drift * seconds, leaning) @ rigid(-foot, np.zeros(3))
        noise = rigid(rng.normal(0, 0.0002, 3), rng.normal(0, np.radians(0.02), 3))
        true, late = (site.passing(1 - abs(1 - time / PASS_SECONDS), SLIDE_M) for time in (seconds, seconds - delay))
        blown = np.linalg.inv(true) @ wind @ true
        moved = seen._replace(points=transformed(blown, seen.points), axes=seen.axes @ blown[:3, :3].T)
        frames.append((late @ np.linalg.inv(rigid(shift, turn)) @ noise, moved))
    return np.array([*shift, *turn, delay]), frames


def trial(site: Site, wood: list[Stretches], fault: Fault, rng: np.random.Generator) -> dict[str, Any]:
    """Run the check on one pass."""
    (error, frames), check, noticed = faulty(site, wood, fault, rng), HandEyeCheck(), []
    for number, (pose, seen) in enumerate(frames):
        stamp_ns = round(1e9 * number * FRAME_SECONDS)
        # The last pose only closes the frame before it.
        check.add(stamp_ns, pose, seen if number < len(frames) - 1 and check.wants(stamp_ns, pose) else None)
        noticed.append(check.noticed is not None)
    values, covariance = check.estimate()
    withheld = check.noticed is not None and check.noticed.size_m(AHEAD, np.zeros(6)) > SETTINGS.max_error
    shares = any(noticed[: FRAMES + 1]), any(noticed), noticed[-1], withheld
    return {"shares": shares, "misses": np.abs(values - error), "sigmas": np.sqrt(covariance.diagonal())}


def trials(recording: dict[str, Any], count: int, rng: np.random.Generator, *, turning: bool) -> dict[str, list[Any]]:
    site = Turning(*recording["site"]) if turning else recording["site"]
    wood = [
        measure_wood(Scene(instances, camera, SETTINGS, depth_mm / np.float32(1000), rgb), SETTINGS.max_range)
        for instances, camera, depth_mm, rgb in recording["frames"]
    ]
    return {name: [trial(site, wood, fault, rng) for _ in range(count)] for name, fault in FAULTS.items()}


def print_table(results: dict[str, list[Any]]) -> None:
    noticed = "Noticed on the way out | By the way back | Still at the end | Withheld at rest"
    print(f"| Fault | Trials | {noticed} | Within two deviations | Median miss on an axis |\n{'|---' * 8}|")
    for name, rows in results.items():
        shares, misses, sigmas = (np.array([row[key] for row in rows]) for key in ("shares", "misses", "sigmas"))
        counts = " | ".join(map(str, [len(rows), *shares.sum(0)]))
        usual = f"{1000 * np.median(misses[:, :3]):.1f} mm, {np.degrees(np.median(misses[:, 3:6])):.2f} degrees"
        usual += f", {1000 * np.median(misses[:, 6]):.1f} ms"
        print(f"| {name} | {counts} | {np.mean(misses < 2 * sigmas):.0%} | {usual} |")


def main(folder: Path, seed: int = 2718, winter: int = 20, summer: int = 10, sliding: int = 6, count: int = 2) -> None:
    """One pass a tree, and COUNT trials of each fault on it. Sliding passes, as of `zb synth`, hardly turn."""
    folder.mkdir(parents=True, exist_ok=True)
    groups = (("winter", True, winter), ("summer", True, summer), ("any", False, sliding))
    for group, (season, turning, passes) in enumerate(groups):
        results = defaultdict(list)
        for number in tqdm(range(10**4 * group, 10**4 * group + passes), unit="pass", disable=None):
            recording = rendered(folder / f"{seed}_{number:05d}.pickle", seed, number, season, turning=turning)
            for name, rows in trials(recording, count, np.random.default_rng([seed, number]), turning=turning).items():
                results[name] += rows
        print(f"\n{passes} {'turning' if turning else 'sliding'} passes, season {season}\n")
        print_table(results)


if __name__ == "__main__":
    typer.run(main)
