import csv
import json
from types import SimpleNamespace

import drawn_pass
import numpy as np
import pytest
from drawn_pass import FRAME_NS, SETTINGS, START_NS, TRUE_CUT, as_entries, rows
from passes import write_ros2
from scipy.cluster.hierarchy import fclusterdata

from zb_perception import Pipeline
from zb_perception.apps.replay import replay
from zb_perception.apps.replay.trees import Trees, group_by_place
from zb_perception.messages import cdr
from zb_perception.messages.targets import targets_message
from zb_perception.pipeline import stages
from zb_perception.pipeline.settings import Settings
from zb_perception.targets.target import Target

LIVE = Target("upright", 1, 0, position=TRUE_CUT, size=np.full(3, 0.01), covariance=np.eye(3), id="3fa91c07be-12")


class DrawnMasks(SimpleNamespace):
    def __call__(self, rgb):
        return drawn_pass._shot(int(rgb[0, 0, 0])).instances


@pytest.fixture(autouse=True)
def _no_model(monkeypatch):
    models = DrawnMasks(backend="drawn", close=lambda: None)
    monkeypatch.setattr(stages, "load", lambda settings, id_prefix: (models, Pipeline(settings, id_prefix=id_prefix)))


def after(frame, *orders, node="/zb_perception"):
    """The node's offer in a frame, and the planner's answers, all recorded at the very time of that frame."""
    when_ns = START_NS + frame * FRAME_NS
    found = [[f"{node}/prune_targets", when_ns, targets_message(cdr.header(when_ns, "world"), [LIVE])]]
    for order in orders:
        string, empty = cdr.message("std_msgs/msg/String", data=LIVE.id), cdr.message("std_msgs/msg/Empty")
        found.append([f"{node}/{order}", when_ns, empty if order == "was_reset" else string])
    return found


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def replayed(folder, planner, expect=None, namespace=None, clock=int, **settings):
    folder.mkdir(exist_ok=True)
    content = sorted(([topic, clock(when_ns), m] for topic, when_ns, m in rows() + planner), key=lambda row: row[1])
    bag, out = write_ros2(folder / "<b>", as_entries(content)), folder / "out"
    summary = replay(bag, out, Settings(**SETTINGS | settings), expect=expect, namespace=namespace)
    return summary, [json.loads(line) for line in (out / "targets.jsonl").read_text().splitlines()]


def outcomes(folder):
    return [(row["tree"], row["outcome"]) for row in table(folder / "out" / "inventory.csv")]


@pytest.mark.parametrize(
    ("orders", "offers", "outcome"),
    [
        ((), [1, 1, 1], "offered"),
        (("skip",), [1, 0, 0], "skipped"),
        (("done",), [1, 0, 0], "still_there"),
        (("skip", "retry"), [1, 1, 1], "offered"),
        (("retry", "skip"), [1, 0, 0], "skipped"),
    ],
)
def test_a_recorded_planner_is_obeyed_in_order_after_the_frame_that_it_answers(tmp_path, orders, offers, outcome):
    _, frames = replayed(tmp_path, after(2, *orders))
    assert ([len(frame["targets"]) for frame in frames[2:]], outcomes(tmp_path)) == (offers, [("1", outcome)])


def test_answers_stay_with_their_frames_when_the_recorders_clock_runs_at_another_rate(tmp_path):
    _, frames = replayed(tmp_path, after(3, "skip"), clock=lambda when_ns: START_NS + 20 * (when_ns - START_NS))
    assert [len(frame["targets"]) for frame in frames[2:]] == [1, 1, 0]
    _, frames = replayed(tmp_path / "slow", after(3, "skip"), clock=lambda when_ns: when_ns // 20)
    assert [len(frame["targets"]) for frame in frames[2:]] == [1, 1, 0]


def test_a_claim_is_followed_and_is_part_of_a_comparison(tmp_path):
    _, frames = replayed(tmp_path / "claimed", after(2, "claim"))
    assert [frame["claimed"] and frame["claimed"]["state"] for frame in frames] == [None] * 3 + ["tracked"] * 2
    summary, _ = replayed(tmp_path / "early", after(0, "claim"), expect=tmp_path / "claimed" / "out")
    assert sum(summary["claims_refused"].values()) == 1
    assert {difference["kind"] for difference in summary["comparison"]["differences"]} == {"claim"}


def test_a_reset_begins_a_new_tree(tmp_path):
    summary, _ = replayed(tmp_path, after(1, "skip", "was_reset"), confirm_frames=1)
    assert (summary["trees"], outcomes(tmp_path)) == (2, [("1", "skipped"), ("2", "offered")])
    assert float(table(tmp_path / "out" / "trees.csv")[0]["median_branch_diameter_mm"]) == pytest.approx(10, abs=1)
    page = (tmp_path / "out" / "trees.html").read_text()
    assert ("&lt;b&gt;" in page, "<b>" in page, "Tree 2" in page) == (True, False, True)


def test_of_two_nodes_only_the_named_one_is_obeyed(tmp_path):
    both = after(2, "skip", node="/left/zb_perception") + after(2, "done", node="/right/zb_perception")
    assert "several nodes" in replayed(tmp_path / "neither", both)[0]["warnings"][-1]
    replayed(tmp_path / "left", both, namespace="left")
    assert (outcomes(tmp_path / "neither"), outcomes(tmp_path / "left")) == ([("1", "offered")], [("1", "skipped")])


@pytest.mark.parametrize("seed", range(5))
def test_groups_are_those_of_single_linkage(seed):
    places = np.random.default_rng(seed).uniform(0, 8, (40, 2))
    labels = fclusterdata(places, 1.0, "distance")
    assert group_by_place(places, 1.0) == sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))


def test_a_level_gap_divides_trees_and_height_does_not(tmp_path):
    def cluster(x, z, redness, **outcome):
        return Target(
            "cluster", 1, None, position=np.array([x, 0, z]), size=np.full(3, 0.05), redness=redness, **outcome
        )

    trees = Trees(tmp_path, 1.0)
    trees.add([])
    first = cluster(0, 0.5, 0.2, state="removed"), cluster(0.3, 2.5, 0.4, refusal="no_approach")
    trees.add([first[0], cluster(2, 1, np.nan, state="offered"), first[1]])
    columns = "tree", "cluster", "removed", "withheld", "median_redness", "median_branch_diameter_mm"
    totals = [[row[name] for name in columns] for row in table(tmp_path / "trees.csv")]
    assert totals == [["1", "2", "1", "1", "0.3", ""], ["2", "1", "0", "0", "", ""]]
    assert [row["refusal"] for row in table(tmp_path / "inventory.csv")] == ["", "no_approach", ""]
