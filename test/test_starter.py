import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import zb_json

from zb_perception import Camera, Segmenter
from zb_perception.classes import CLASSES, INTERFERING
from zb_perception.inference.model_file import read_model
from zb_perception.shipped import DEMO_BAG, STARTER_MODEL, STARTER_WEIGHTS, STRONG_STARTER_HEADS
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.recipe import load_recipe
from zb_training.weights import Weights, read_weights


def test_the_shipped_files_are_small_and_say_what_they_are():
    assert STARTER_MODEL.stat().st_size + STARTER_WEIGHTS.stat().st_size <= 12e6
    assert DEMO_BAG.stat().st_size <= 4e6
    info = zb_json("info")
    assert (tuple(info["classes"]), info["provenance"]["synthetic_only"]) == (CLASSES, True)
    of_weights = json.loads(read_weights(STARTER_WEIGHTS).info.model_dump_json())
    assert all(of_weights[key] == info[key] for key in ("classes", "parameters", "score_thresholds", "provenance"))
    assert read_model(STARTER_MODEL).int8_ranges


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    out = tmp_path_factory.mktemp("trees")
    return Path(
        zb_json("synth", "--out", out, "--frames", 24, "--seed", 909, "--pepper-only", "--no-depth")["annotations"]
    )


def test_it_is_the_default_and_knows_trees_that_it_never_saw(trees):
    metrics = zb_json("eval", "--data", trees)
    assert metrics["mask_ap50"] > 0.5
    assert metrics["branch_recall"]["width"][-1]["recall"] > 0.5


def test_it_finds_nothing_in_a_blank_frame():
    segmenter = Segmenter()
    assert [len(segmenter(np.full((720, 1280, 3), grey, np.uint8))) for grey in (0, 128, 255)] == [0, 0, 0]


def test_predict_counts_branches_and_marks_cuts_near_the_true_ones(trees, tmp_path):
    summary = zb_json("predict", trees.parent / "images", "--out", tmp_path / "out")
    found, true = (json.loads(path.read_text()) for path in (tmp_path / "out/predictions.json", trees))
    gaps = []
    for image, true_image, sentence in zip(found["images"], true["images"], summary["photos"].values(), strict=True):
        assert image["prune"] == sentence.endswith("; prune") == any(image["counts"][name] for name in INTERFERING)
        records, true_records = (
            [r for r in data["annotations"] if r["image_id"] == image["id"]] for data in (found, true)
        )
        assert sum(image["counts"].values()) == len(records)
        cuts = np.array([record["cut"]["position"] for record in true_records if "cut" in record]).reshape(-1, 3)
        pixels = Camera(**true_image["camera"]).project(cuts)
        gaps += [np.linalg.norm(pixels - r["cut"]["pixel"], axis=1).min(initial=99) for r in records if "cut" in r]
    assert len(gaps) > 10
    # A photo cannot tell a crossing from a fork, so many marks are at no true cut.
    assert np.mean(np.array(gaps) < 8) > 1 / 3


def test_the_strong_starters_heads_fill_all_of_strong_but_its_frozen_backbone():
    heads, recipe = read_weights(STRONG_STARTER_HEADS), load_recipe("strong")
    with torch.device("meta"):
        own = Weights.of(MaskRcnn(recipe, len(CLASSES)), heads.info)
    assert (heads.backbone, heads.info.classes) == (own.backbone, CLASSES)
    assert {name: t.shape for name, t in heads.tensors.items()} == {name: t.shape for name, t in own.tensors.items()}
    assert not any(heads.info.provenance.real_instances.values())
