"""What three next views settle on generated trees, against two naive moves.

python benchmarks/next_views.py --seed 7301 --winter 16 --summer 12
"""

import contextlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import typer
from tqdm import tqdm

from zb_perception import Pipeline, Segmenter, Target
from zb_perception.geometry.vectors import length, transformed, unit
from zb_training.sim.world import RefusedMoveError, World
from zb_training.synth.sites import looking

VIEWS, HELD_FRAMES, RISE_M, STEP_M, RIGHT_M = 3, 6, 0.025, 0.12, 0.03
START = np.array([-0.6, 0, 0])
type Shot = dict[str, Any]


def shoot(world: World, segmenter: Segmenter, pose: np.ndarray) -> list[Shot]:
    """Rise to a pose and stay. To save rendering, the frame taken there is repeated."""
    shots = []
    for rise_m in (-RISE_M, 0):
        world.move_camera(pose + np.outer((0, 0, rise_m, 0), (0, 0, 0, 1)))
        frame = world.frame()
        seen = {"instances": segmenter(frame.rgb), "depth_m": frame.depth_m, "camera": frame.camera, "rgb": frame.rgb}
        shots.append(seen | {"world_from_camera": frame.true_pose, "up": frame.true_pose[2, :3]})
    return shots[:1] + shots[1:] * HELD_FRAMES


class Run:
    """One pipeline on one tree, and the true cuts and clusters that it has offered."""

    def __init__(self, world: World) -> None:
        self.world, self.pipeline = world, Pipeline(self_mask=world.self_mask, allow_synthetic_model=True)
        self.offered: set[int] = set()
        self.misplaced: set[str] = set()
        self.targets: list[Target] = []
        self.shot: Shot = {}
        self.gaps_m: list[float] = []
        self.seconds = 0.0

    def see(self, shots: list[Shot]) -> None:
        tree = self.world.tree
        true = {n: cut.position for n, cut in tree.cuts.items()} | {~n: c.centre for n, c in enumerate(tree.clusters)}
        self.seconds += 2  # Earlier views have expired by the time the arm arrives.
        for self.shot in shots:
            self.seconds += 0.25
            self.targets = self.pipeline.update(**self.shot, stamp=self.seconds)
            for target in (target for target in self.targets if not target.refusal):
                position = transformed(self.shot["world_from_camera"], target.position)
                gaps = {n: length(place - position) for n, place in true.items() if (n >= 0) == target.is_cut}
                if min(gaps.values(), default=1) < RIGHT_M:
                    self.offered.add(min(gaps, key=gaps.__getitem__))
                else:
                    self.misplaced.add(target.id)


def next_views(run: Run, number: int) -> Iterator[np.ndarray]:
    poses = [run.shot["world_from_camera"] @ view.pose for view in run.pipeline.next_views()]
    solids = run.world.solids()
    run.gaps_m += [float((length(solids.centres - pose[:3, 3]) - solids.radii).min()) for pose in poses]
    yield from poses


def nearer(run: Run, number: int) -> Iterator[np.ndarray]:
    """Turn to a withheld target, the best scored first, and step towards it, but no nearer than 0.35 m."""
    pose, withheld = run.shot["world_from_camera"], [t for t in run.targets if t.refusal and t.instance is not None]
    withheld.sort(key=lambda target: (not target.located, -target.score))
    for target in withheld[number:] + withheld[:number]:
        middle = run.shot["instances"].boxes[target.instance].reshape(2, 2).mean(0)
        point = target.position if target.located else 0.6 * run.shot["camera"].rays(middle)
        eye = unit(point) * min(STEP_M, length(point) - 0.35)
        yield looking(transformed(pose, eye), transformed(pose, point), 0)


def aside(run: Run, number: int) -> Iterator[np.ndarray]:
    """Look at the same place from the left, from the right and from above."""
    yield looking(START + STEP_M * np.array([(0, 1, 0), (0, -1, 0), (0, 0, 1)][number]), np.zeros(3), 0)


def follow(run: Run, policy: Callable[[Run, int], Iterator[np.ndarray]], segmenter: Segmenter) -> Counter[str]:
    counts, before, misplaced = Counter[str](), len(run.offered), len(run.misplaced)
    for number in range(VIEWS):
        for pose in policy(run, number):
            with contextlib.suppress(RefusedMoveError):
                run.see(shoot(run.world, segmenter, pose))
                counts["views"] += 1
                break
            counts["moves_refused"] += 1
    counts.update(settled=len(run.offered) - before, misplaced=len(run.misplaced) - misplaced, offered_at_start=before)
    return counts


def main(seed: int = 7301, winter: int = 16, summer: int = 12) -> None:
    segmenter, gaps_m, totals = Segmenter(), [], defaultdict(Counter)
    for number, season in enumerate(tqdm(["winter"] * winter + ["summer"] * summer, unit="tree", disable=None)):
        world = World(seed, number, season)
        with contextlib.suppress(RefusedMoveError):
            start = shoot(world, segmenter, looking(START, np.zeros(3), 0))
            for policy in (next_views, nearer, aside):
                (run := Run(world)).see(start)
                totals[f"{season}, {policy.__name__}"].update(follow(run, policy, segmenter), trees=1)
                gaps_m += run.gaps_m
    room = {
        "proposed": len(gaps_m),
        "least_mm": round(1000 * min(gaps_m)),
        "under_50_mm": sum(g < 0.05 for g in gaps_m),
    }
    print(json.dumps(totals | {"lens_to_anything": room}, indent=1))


if __name__ == "__main__":
    typer.run(main)
