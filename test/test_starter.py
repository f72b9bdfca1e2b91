import json

import numpy as np
from helpers import zb_json

from zb_perception import Segmenter
from zb_perception.classes import CLASSES
from zb_perception.shipped import DEMO_BAG, STARTER_MODEL, STARTER_WEIGHTS
from zb_training.weights import read_weights


def test_the_shipped_files_are_small_and_say_what_they_are():
    assert STARTER_MODEL.stat().st_size + STARTER_WEIGHTS.stat().st_size <= 12e6
    assert DEMO_BAG.stat().st_size <= 4e6
    info = zb_json("info")
    assert (tuple(info["classes"]), info["provenance"]["synthetic_only"]) == (CLASSES, True)
    assert json.loads(read_weights(STARTER_WEIGHTS).info.model_dump_json()) == info


def test_it_is_the_default_and_knows_trees_that_it_never_saw(tmp_path):
    zb_json("synth", "--out", tmp_path / "trees", "--frames", 24, "--seed", 909, "--pepper-only", "--no-depth")
    metrics = zb_json("eval", "--data", tmp_path / "trees/annotations.json")
    assert metrics["mask_ap50"] > 0.5
    assert metrics["branch_recall"]["width"][-1]["recall"] > 0.5


def test_it_finds_nothing_in_a_blank_frame():
    segmenter = Segmenter()
    assert [len(segmenter(np.full((720, 1280, 3), grey, np.uint8))) for grey in (0, 128, 255)] == [0, 0, 0]
