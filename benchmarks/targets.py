"""The table of cuts and picks in docs/results.md, on the passes that benchmarks/passes.py made.

python benchmarks/targets.py FOLDER [--model MODEL] [--column true --column tracked --column disturbed]
"""

import json
import pickle
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import typer
from passes import FRAME_SECONDS, RANGE_M
from true_ways import Pass, is_approachable, touches_hardware

from zb_perception import Instances, Segmenter, Target, find_targets
from zb_perception.geometry.vectors import degrees_between, distance_to_line, length, unit
from zb_perception.pipeline import Pipeline
from zb_perception.targets.settings import TargetSettings

SETTINGS = TargetSettings(allow_synthetic_model=True)
HAND_EYE_M, SWAY_M, SWAY_HZ = 0.003, 0.005, 1
CHI_SQUARED_95 = 7.815
OFF_THE_WOOD_M = 0.01


def true_instances(frame: dict[str, Any]) -> Instances:
    crops = tuple(label.crop for label in frame["labels"])
    boxes = np.array([crop.xyxy for crop in crops], np.float32).reshape(-1, 4)
    names = tuple(label.class_name for label in frame["labels"])
    return Instances(boxes, np.ones(len(crops), np.float32), names, crops, frame["rgb"].shape[:2])


def depth_of(frame: dict[str, Any]) -> np.ndarray:
    return frame["depth_mm"] * np.float32(0.001)


def one_frame(data: Pass) -> Iterator[list[Target]]:
    for frame in data["frames"]:
        targets = find_targets(
            true_instances(frame), depth_of(frame), frame["camera"], up=frame["pose"][2, :3], rgb=frame["rgb"]
        )
        yield [target.transformed(frame["pose"]) for target in targets]


def tracked(data: Pass, rng: np.random.Generator | None = None) -> Iterator[list[Target]]:
    """With `rng`, TF is late and off by a hand-eye error, and the tree sways as a whole.

    A tree that sways one way gives the picture of a camera that sways the other, so nothing is rendered again.
    """
    pipeline, error, sway = Pipeline(SETTINGS), np.eye(4), np.eye(4)
    if rng:
        pipeline.settings = SETTINGS.model_copy(update={"pose_error": HAND_EYE_M})
        error[:3, 3], wind, phase = HAND_EYE_M * unit(rng.normal(size=3)), unit(rng.normal(size=3)), rng.uniform(0, 7)
    for number, frame in enumerate(data["frames"]):
        if rng:
            sway[:3, 3] = SWAY_M * wind * np.sin(phase + 2 * np.pi * SWAY_HZ * number * FRAME_SECONDS)
        pose = sway @ frame["late_pose" if rng else "pose"] @ error
        view = {"stamp": number * FRAME_SECONDS, "world_from_camera": pose, "up": pose[2, :3], "rgb": frame["rgb"]}
        targets = pipeline.update(frame["instances"], depth_of(frame), frame["camera"], **view)
        yield [target.transformed(np.linalg.inv(sway) @ pose) for target in targets]


def wood_at(data: Pass, position: np.ndarray) -> int | None:
    """The branch whose bark is nearest."""
    heights = np.full(len(data["branches"]), np.inf)
    for index, branch in enumerate(data["branches"]):
        if length(branch.points[::3] - position).min() < 0.12:
            distance, place = distance_to_line(position[None], branch.points)
            heights[index] = distance[0] - branch.radii[round(place[0])]
    return int(heights.argmin()) if heights.min() < OFF_THE_WOOD_M else None


class Score:
    def __init__(self, tracked: bool) -> None:
        self.tracked, self.seconds = tracked, []
        self.errors: dict[str, list[float]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self.missed: Counter[str] = Counter()

    def _located(self, kind: str, target: Target, true: np.ndarray) -> None:
        error = target.position - true
        self.errors[f"{kind}_mm"].append(1000 * length(error))
        self.errors[f"{kind}_inside"].append(error @ np.linalg.solve(target.covariance, error) < CHI_SQUARED_95)

    def _cut(self, data: Pass, target: Target, in_range: bool) -> int | None:
        index = wood_at(data, target.position)
        self.counts["offered_cuts"] += 1
        if index is None:
            self.counts["cuts_off_the_wood"] += 1
        elif data["branches"][index].class_name == "retained":
            self.counts["cuts_on_retained"] += 1
        elif touches_hardware(data, target):
            self.counts["cuts_touching_hardware"] += 1
        elif (true := data["cuts"].get(index)) and length(true.position - target.position) > 0.01:
            self.counts["cuts_over_10_mm_off_on_the_right_branch"] += 1
        if in_range and (true := data["cuts"].get(index)):
            self._located("cut", target, true.position)
            self.errors["axis_degrees"].append(degrees_between(target.axis, true.axis))
            self.errors["diameter_mm"].append(1000 * abs(target.diameter - true.diameter))
        return index

    def _pick(self, data: Pass, target: Target, in_range: bool) -> int | None:
        gaps = [length(cluster.centre - target.position) for cluster in data["clusters"]]
        self.counts["offered_picks"] += 1
        if not gaps:
            self.counts["picks_with_no_cluster_in_the_scene"] += 1
            return None
        self.counts["picks_over_30_mm_off"] += bool(min(gaps) > 0.03)
        if in_range:
            cluster = data["clusters"][np.argmin(gaps)]
            self._located("cluster", target, cluster.centre)
            if target.stalk is not None:
                self.errors["stalk_mm"].append(1000 * length(target.stalk - cluster.stalk))
        return len(data["branches"]) + int(np.argmin(gaps)) if min(gaps) < 0.03 else None

    def add(self, data: Pass, results: Iterator[list[Target]]) -> None:
        ids, reasons, cuttable = defaultdict(set), defaultdict(list), Counter()
        for frame in data["frames"]:
            start = time.perf_counter()
            targets, offered = next(results), set()
            self.seconds.append(time.perf_counter() - start)
            for target in targets:
                if not target.refusal:
                    in_range = RANGE_M[0] <= length(target.position - frame["pose"][:3, 3]) <= RANGE_M[1]
                    offered.add(index := (self._cut if target.is_cut else self._pick)(data, target, in_range))
                    ids[index].add(target.id)
                elif not self.tracked:
                    reasons[frame["labels"][target.instance].owner].append(target.refusal)
                elif target.is_cut and target.located and target.refusal != "stale":
                    reasons[wood_at(data, target.position)].append(target.refusal)
            cuttable.update(frame["cuttable"])
            if not self.tracked:
                self._recall(data, frame["cuttable"], offered, reasons)
        ids.pop(None, None)
        self.counts["branches_offered"] += sum(index < len(data["branches"]) for index in ids)
        if self.tracked:
            self._recall(data, {i for i, n in cuttable.items() if n >= SETTINGS.confirm_frames}, set(ids), reasons)
            self.errors["changed_id"] += [len(names) > 1 for names in ids.values()]

    def _recall(self, data: Pass, cuttable: set[int], offered: set, reasons: dict) -> None:
        for index in cuttable:
            self.errors[f"offered_in_{data['season']}"].append(index in offered)
            self.errors["offered"].append(index in offered)
            if index in data["approachable"]:
                self.errors[f"offered_of_approachable_in_{data['season']}"].append(index in offered)
            if index not in offered:
                self.missed[reasons[index][-1] if reasons[index] else "not measured"] += 1

    def summary(self) -> dict[str, Any]:
        result: dict[str, Any] = dict(sorted(self.counts.items()))
        for name, values in sorted(self.errors.items()):
            if name.endswith(("_mm", "_degrees")):
                result[name] = (
                    "median {:.2f}, 95th {:.2f}".format(*np.percentile(values, [50, 95])) + f", of {len(values)}"
                )
            elif values:
                result[name] = f"{np.mean(values):.1%} of {len(values)}"
        return result | {"not_offered": dict(self.missed.most_common()), "ms": round(1000 * np.median(self.seconds), 1)}


def main(folder: Path, model: Path | None = None, column: list[str] | None = None) -> None:
    columns = column or ["true", "tracked", "disturbed"]
    scores, rng = {name: Score(name != "true") for name in columns}, np.random.default_rng(0)
    segmenter = Segmenter(model) if columns != ["true"] else None
    for path in sorted(folder.glob("*.pickle")):
        data = pickle.loads(path.read_bytes())
        cuttable = {index for frame in data["frames"] for index in frame["cuttable"]}
        data["approachable"] = {index for index in cuttable if is_approachable(data, index)}
        for frame in data["frames"] if segmenter else ():
            frame["instances"] = segmenter(frame["rgb"])
        for name, score in scores.items():
            score.add(data, one_frame(data) if name == "true" else tracked(data, rng if name == "disturbed" else None))
    print(json.dumps({name: score.summary() for name, score in scores.items()}, indent=1))


if __name__ == "__main__":
    typer.run(main)
