"""The table in docs/harvest.md: redness, stalks and the count on generated trees, from four views of each.

python benchmarks/harvest.py --seed 7401 --trees 10
"""

import contextlib
import json
from collections import Counter, defaultdict

import numpy as np
import typer
from next_views import RIGHT_M, START, STEP_M, Run, shoot
from tqdm import tqdm

from zb_perception import Segmenter, Target
from zb_perception.geometry.vectors import length
from zb_training.sim.world import RefusedMoveError, World
from zb_training.synth.parts import FIRST_OBJECT
from zb_training.synth.sites import looking


def matched(world: World, targets: list[Target]) -> list[tuple[Target, int | None]]:
    """Pair each measured cluster, in the world frame, with the true one at its place."""
    centres, pairs = np.array([cluster.centre for cluster in world.tree.clusters]), []
    for target in (target for target in targets if target.located and not target.is_cut):
        gaps = length(centres - target.position)
        pairs.append((target, int(gaps.argmin()) if gaps.min() < RIGHT_M else None))
    return pairs


def main(seed: int = 7401, trees: int = 10) -> None:
    segmenter, errors, counts = Segmenter(), defaultdict(list), Counter[str]()
    for number in tqdm(range(trees), unit="tree", disable=None):
        run, in_view = Run(world := World(seed, number, "summer")), set()
        first = FIRST_OBJECT + len(world.tree.branches)
        for shift in ((0, 1, 0), (0, 0, 0), (0, 0, 1), (0, -1, 0)):
            with contextlib.suppress(RefusedMoveError):
                run.see(shoot(world, segmenter, looking(START + STEP_M * np.array(shift), np.zeros(3), 0)))
                frame = world.frame()
                owners, areas = np.unique(frame.exact.owners[frame.exact.depth_m < 1.1], return_counts=True)
                in_view |= set((owners[(owners >= first) & (areas >= 100)] - first).tolist())
                shown = [target.transformed(frame.true_pose) for target in run.targets if target.instance is not None]
                for target, true in matched(world, shown):
                    if true is None:
                        counts["offers over 30 mm off"] += not target.refusal
                        continue
                    counts["offers"] += not target.refusal
                    red, green, _ = run.shot["rgb"][frame.exact.owners == first + true].astype(float).T
                    errors["redness"].append(target.redness - np.median((red - green) / np.maximum(red + green, 1)))
                    errors["stalk_mm"].append(
                        1000 * (target.stalk_diameter - 2 * world.tree.clusters[true].bearer.radii[-1])
                    )
        listed = [true for _, true in matched(world, run.pipeline.inventory())]
        counts.update({"in view": len(in_view), "listed": len(listed), "of no cluster": listed.count(None)})
        counts["distinct"] += len(set(listed) - {None})
    figures = {
        name: "median {:.3f}, 95th {:.3f}".format(*np.nanpercentile(np.abs(values), [50, 95]))
        + f", given for {np.isfinite(values).sum()} of {len(values)}"
        for name, values in errors.items()
    }
    print(json.dumps(figures | counts, indent=1))


if __name__ == "__main__":
    typer.run(main)
