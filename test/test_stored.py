"""What users stored with a released version still opens. test/stored/README.md says how each sample was made."""

import json
import shutil

import drawings
import numpy as np
import pytest
from helpers import ROOT, zb, zb_json

from zb_perception import Segmenter
from zb_perception.apps.replay.records import read_frames
from zb_perception.bags.reader import Bag
from zb_perception.inference.backends import cpu
from zb_perception.io.coco import decode_mask, read_data_set
from zb_perception.io.images import read_photo
from zb_training.weights import read_weights


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the samples, as the working directory."""
    monkeypatch.chdir(shutil.copytree(ROOT / "test" / "stored", tmp_path / "stored"))
    return tmp_path / "stored"


@pytest.fixture(params=["fp32", "bf16"])
def cpu_precision(request, monkeypatch):
    """Both of the graphs that the default precision gives, whatever this CPU has."""
    monkeypatch.setattr(cpu, "has_bf16", lambda: request.param == "bf16")
    monkeypatch.setattr(cpu, "int8_is_fast", lambda: False)
    return request.param


def test_a_model_file_of_format_1_runs(stored, cpu_precision):
    frame = np.zeros((128, 192, 3), np.uint8)
    frame[32:80, 48:96, 0] = 255
    segmenter = Segmenter("model_format_1.onnx", "cpu")
    instances = segmenter(frame)
    assert cpu_precision in segmenter.backend
    assert (instances.class_names, instances.boxes.tolist()) == (("cluster",), [[48, 32, 96, 80]])
    assert drawings.iou(instances.mask(0), frame[..., 0] > 0) > 0.98


def assert_it_finds_what_was_predicted(segmenter, min_iou):
    """Scores near the threshold may fall on either side of it, so it is lowered."""
    predictions, ious = read_data_set(ROOT / "test" / "stored" / "predictions" / "predictions.json"), []
    segmenter.score_threshold = 0.8 * min(segmenter.info.score_thresholds)
    for photo in predictions.photos:
        found = segmenter(read_photo(photo.path))
        for label in photo.labels:
            crop, expected = decode_mask(label.mask), np.zeros(found.size_hw, bool)
            expected[crop.window] = crop.pixels
            ious.append(max(drawings.iou(expected, found.mask(index)) for index in range(len(found))))
    assert len(ious) >= 12
    assert np.median(ious) > min_iou


def test_a_model_file_of_format_2_gives_the_stored_predictions(stored, cpu_precision):
    segmenter = Segmenter("model_format_2.onnx", "cpu")
    assert cpu_precision in segmenter.backend
    assert_it_finds_what_was_predicted(segmenter, 0.99 if cpu_precision == "fp32" else 0.9)


def test_real_instances_are_recorded_from_model_format_3_and_run_and_weights_format_2(stored):
    for name in ("model_format_2.onnx", "run"):
        assert Segmenter(name).info.provenance.real_instances == {}
    weights = read_weights(stored / "weights_format_2.safetensors")
    for info in (Segmenter("model_format_3.onnx").info, Segmenter("run_format_2").info, weights.info):
        assert sum(info.provenance.real_instances.values()) == 16


def test_a_run_opens_and_resumes(stored):
    assert_it_finds_what_was_predicted(Segmenter("run", precision="fp32"), 0.97)
    result = zb("train", "tiny.yaml", "--data=data/train.json", "--val=data/val.json", "--out=run", "--json")
    assert "resuming from step 380" in result.stderr
    summary = json.loads(result.stdout)
    assert summary["steps"] == 400
    assert summary["best"]["mask_ap"] >= 0.52


def test_weights_start_a_new_run(stored):
    options = "--set=start_from=weights.safetensors", "--set=schedule.steps=1", "--set=schedule.learning_rate=1e-9"
    result = zb("train", "tiny.yaml", "--data=data/train.json", "--out=new", *options)
    assert "start at random" not in result.stderr
    assert_it_finds_what_was_predicted(Segmenter("new", precision="fp32"), 0.8)


def test_a_data_set_and_its_split_open_whole(stored):
    summary = zb_json("data", "check", "data")
    assert (summary["photos"], summary["problems"]) == (12, [])
    parts = [read_data_set(stored / "data" / f"{name}.json") for name in ("train", "val", "test")]
    assert sum(len(photo.labels) for part in parts for photo in part.photos) == 24


def test_predictions_score_as_they_did(stored):
    scored = zb_json("eval", "--results=predictions/predictions.json", "--data=data/annotations.json")
    assert scored["mask_ap50"] == pytest.approx(0.955, abs=0.001)


def test_a_generated_set_opens_whole(stored):
    generated, raw = read_data_set(path := stored / "generated" / "annotations.json"), json.loads(path.read_text())
    assert generated.generated
    assert sum(len(photo.labels) for photo in generated.photos) == len(raw["annotations"]) > 0
    assert [read_photo(photo.path).shape for photo in generated.photos] == [(192, 256, 3)]


def test_a_generated_bag_replays_and_the_stored_replay_can_be_held_against_it(stored):
    """Its camera moves at 1.5 m/s, so the picks that were offered then are withheld now."""
    options = "-p", "world_frame=world", "-p", "precision=fp32", "-p", "allow_synthetic_model=true"
    summary = zb_json("replay", "generated_bag", "--out=again", "--expect=replay", *options, code=1)
    then, now = (list(read_frames(stored / name)) for name in ("replay", "again"))
    assert (summary["comparison"]["passed"], summary["frames_located"], len(then)) == (False, 4, 4)
    assert [len(frame.detections) for frame in then] == [9, 9, 8, 8]
    assert all(frame.detections for frame in now)
    assert any(frame.targets for frame in then)
    assert "camera_too_fast" in summary["refusals"]
    results = Bag(stored / "replay" / "results.mcap")
    assert (results.topics["/zb_perception/pick_targets"].messages, results.damage) == (5, {})


def test_a_replay_of_format_2_opens():
    frames = list(read_frames(ROOT / "test" / "stored" / "replay_format_2"))
    assert [(len(frame.detections), frame.claimed) for frame in frames] == [
        (12, None),
        (10, None),
        (8, None),
        (8, None),
    ]


def test_an_ablation_is_taken_up_without_training_again(stored):
    before = json.loads((stored / "ablation" / "results.json").read_text())
    result = zb("ablate", "grid.yaml", "--data=data/train.json", "--test=data/test.json", "--out=ablation", "--json")
    assert "is already finished" in result.stderr
    assert [row["runs"] for row in json.loads(result.stdout)["rows"]] == [row["runs"] for row in before["rows"]]
