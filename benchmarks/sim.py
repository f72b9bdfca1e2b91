"""The example planner in `zb sim`, over DDS, on many generated trees. All figures are simulated.

python benchmarks/sim.py FOLDER --seed 9000 --winter 20 --summer 10

Each tree's score and log are kept in FOLDER, and a tree that has them is not run again.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue
from typing import Any

import numpy as np
import typer

from zb_perception.io.atomic import write_bytes
from zb_training.sim.world import START_SECONDS

PLANNER = Path(__file__).parents[1] / "examples/planner.py"
FAULTS = "--missed-cut 0.3 --glove 0.3"
FIRST_SUMMER_TREE, HELD_WITHIN_M = 10**4, 0.005
type Record = dict[str, Any]


def run_tree(path: Path, options: list[str], cores: Queue[int]) -> None:
    """Each tree has one core, since the threads of the ray tracer and of the model would only wait for each other."""
    core, log = cores.get(), path.with_suffix(".log")
    command = ["taskset", "-c", str(core), sys.executable, "-m", "zb_perception", "sim", "--json", *options]
    try:
        with log.open("w") as errors:
            score = subprocess.check_output([*command, "--", sys.executable, PLANNER], stderr=errors)
    finally:
        cores.put(core)
    (scanned,) = re.findall(r"([\d.]+) s  scanned", log.read_text())
    write_bytes(path, json.dumps(json.loads(score) | {"scanned_at": float(scanned) - START_SECONDS}).encode())


def share(results: list[bool]) -> str:
    return f"{sum(results)} of {len(results)}" + (f" ({np.mean(results):.0%})" if results else "")


def taken(trees: list[Record], *, scan_only: bool = False, possible_only: bool = True) -> str:
    """Next views come after the scan's work is done, so a run without them is the first part of this one."""
    return share(
        [
            work["taken_at"] is not None and (not scan_only or work["taken_at"] <= tree["scanned_at"])
            for tree in trees
            for work in tree["work"]
            if work["can_take"] or not possible_only
        ]
    )


def millimetres(values: list[float]) -> str:
    return "{:.1f} / {:.1f} mm".format(*1000 * np.percentile(values, (50, 100))) if values else ""


def column(trees: list[Record]) -> dict[str, Any]:
    attempts = [attempt for tree in trees for attempt in tree["attempts"]]
    closed = [attempt for attempt in attempts if attempt["outcome"]]
    undisturbed = [attempt for attempt in attempts if not (attempt["glove"] or attempt["arm_refused"])]
    gloves = [attempt["glove"] for attempt in attempts if attempt["glove"] in ("aborted", "not_aborted")]
    missed, good = ([one["verdict"] for one in closed if one["outcome"] == name] for name in ("nothing", "right"))
    aborts = Counter(attempt["abort"] for attempt in undisturbed if attempt["abort"])
    held = [attempt for attempt in undisturbed if attempt["outcome"] and not attempt["abort"]]

    def total(key: str) -> Any:
        return sum(tree[key] for tree in trees)

    return {
        "Trees": len(trees),
        "Closings of the tool": len(closed),
        "Cuts of retained wood": total("cuts_of_retained_wood"),
        "Contacts with a wire, hose, pole or glove": total("contacts_with_hardware_or_glove"),
        "A glove in the way aborts in the first frame that shows it": share([one == "aborted" for one in gloves]),
        "Cuttable branches removed, or reachable clusters picked": taken(trees),
        "The same, without next views": taken(trees, scan_only=True),
        "The same, of all in the work area": taken(trees, possible_only=False),
        "Claims held until the tool closes": share([attempt in held for attempt in undisturbed]),
        "Those of cuts, and within 5 mm": share(
            [one in held and (one["error_m"] or np.inf) <= HELD_WITHIN_M for one in undisturbed]
            if any("right_cuts" in tree for tree in trees)
            else []
        ),
        "Misses reported `still_there`": share([verdict == "still_there" for verdict in missed]),
        "Good work reported `removed`": share([verdict == "removed" for verdict in good]),
        "Verdicts that are the opposite of the truth": missed.count("removed") + good.count("still_there"),
        "Aborts with no glove": ", ".join(f"{count} {reason}" for reason, count in aborts.most_common()),
        "Claims that the arm could not get to": sum(attempt["arm_refused"] for attempt in attempts),
        "Range at the claim, median": f"{np.median([one['range_m'] for one in attempts]):.2f} m" if attempts else "",
        "Jaws to the true cut, median / worst": millimetres([one["error_m"] for one in closed if one["error_m"]]),
        "Jaws to the centre line, median / worst": millimetres([m for one in closed if (m := one["off_wood_m"])]),
        "Cuts of a stub, or too far out": total("cuts_of_a_stub_or_too_far_out"),
        "Contacts with other wood or fruit": total("contacts_with_other_wood_or_fruit"),
        "Simulated seconds a tree": round(total("simulated_seconds") / max(len(trees), 1)),
    }


def main(
    folder: Path,
    seed: int = 9000,
    winter: int = 20,
    summer: int = 10,
    options: str = FAULTS,
    jobs: int = 1,
    record: bool = False,
) -> None:
    """OPTIONS are those of `zb sim`. With RECORD, each tree also leaves a bag."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers = {"winter": range(winter), "summer": range(FIRST_SUMMER_TREE, FIRST_SUMMER_TREE + summer)}
    paths = {season: [folder / f"{season}_{seed}_{n:05d}.json" for n in numbers[season]] for season in numbers}
    cores = Queue[int]()
    for core in sorted(os.sched_getaffinity(0))[-jobs:]:
        cores.put(core)
    with ThreadPoolExecutor(cores.qsize()) as pool:
        runs = []
        trees = [(season, *tree) for season in numbers for tree in zip(numbers[season], paths[season], strict=True)]
        # The seasons take turns, so that a run that is stopped has its share of each.
        for season, number, path in sorted(trees, key=lambda tree: tree[1] % FIRST_SUMMER_TREE / len(paths[tree[0]])):
            words = f"--seed {seed} --tree {number} --season {season} {options}".split()
            words += ["--record", str(path.with_suffix(""))] * record
            runs += [] if path.exists() else [pool.submit(run_tree, path, words, cores)]
    for run in runs:
        run.result()
    columns = [column([json.loads(path.read_text()) for path in paths[season]]) for season in paths]
    print("| Simulated | Winter | Summer |\n|---|---|---|")
    for row in columns[0]:
        print(f"| {row} | {columns[0][row]} | {columns[1][row]} |")
    print("\nFor hand-eye errors, delay and false alarms: python benchmarks/hand_eye.py")


if __name__ == "__main__":
    typer.run(main)
