"""What `zb train` takes from the user's data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from exports import as_rle, coco, save_json, save_photo, texture
from helpers import QUICK, zb_json

from zb_perception.io.coco import DataSet, Label, Photo, box_mask, read_data_set
from zb_training.data.input_size import with_input_size
from zb_training.data.on_disk import PhotosOnDisk
from zb_training.fitting.fit import train
from zb_training.recipe import load_recipe, with_overrides
from zb_training.run import Run, read_checkpoint

LANDSCAPE, PORTRAIT = (2304, 4096), (4096, 2304)


def data_set(sizes, side):
    labels = [(Label("cluster", box_mask([0, 0, side, side], size), False),) for size in sizes]
    return DataSet(Path(), ("cluster",), [Photo("", Path(), *pair) for pair in zip(sizes, labels, strict=True)], {})


@pytest.mark.parametrize(
    ("sizes", "side", "expected"),
    [
        ([LANDSCAPE], 400, (352, 640)),
        ([LANDSCAPE], 170, (448, 768)),
        ([LANDSCAPE], 20, (480, 864)),
        ([LANDSCAPE, PORTRAIT], 400, (640, 640)),
        ([LANDSCAPE] * 19 + [PORTRAIT], 400, (352, 640)),
        ([(240, 320)], 5, (256, 320)),
    ],
)
def test_the_input_suits_the_photos_and_their_objects(sizes, side, expected):
    assert with_input_size(load_recipe("lite"), data_set(sizes, side)).input_size == expected


def test_what_the_user_sets_stands():
    assert load_recipe("lite").fit_to_data
    assert not any(
        load_recipe("lite", {key: v}).fit_to_data for key, v in (("input_size", [64, 64]), ("rpn.anchor_ratios", [2]))
    )
    validated = {"a": 0.3, "b": 0.7}
    assert load_recipe("lite", {"class_thresholds.b": 0.9}).thresholds(("a", "b", "c"), validated) == (0.3, 0.9, 0.5)
    assert load_recipe("lite", {"score_threshold": 0.6}).thresholds(("a", "b"), validated) == (0.6, 0.6)


def test_the_model_file_holds_the_thresholds_that_validation_chose(run, model, tmp_path):
    saved = read_checkpoint(run / "best.ckpt")
    chosen = saved["clock"]["thresholds"]
    # The validation set has eight clusters, which are too few, and more than ten lines.
    assert (list(chosen), zb_json("info", model)["score_thresholds"]) == (["upright"], [0.5, chosen["upright"]])
    # Validation may choose the default by chance, so another value is tried too.
    chosen["upright"] = 0.37
    torch.save(saved, tmp_path / "best.ckpt")
    shutil.copy(run / "run.json", tmp_path)
    assert Run.open(tmp_path).load()[1].score_thresholds == (0.5, 0.37)
    assert Run.open(run).load(
        recipe=with_overrides(Run.open(run).record.recipe.model_dump(), {"score_threshold": 0.2}, source="")
    )[1].score_thresholds == (0.2, 0.2)


def test_phone_photos_in_both_orientations_train_and_a_run_from_before_the_fitting_goes_on(tmp_path):
    content = coco(name="枝") | {"images": [], "annotations": []}
    for number, size in enumerate((LANDSCAPE, PORTRAIT)):
        mask = np.zeros(size, bool)
        mask[900:1500, 700:1300] = True
        save_photo(tmp_path / f"{number}.JPG", texture(number, size), 1 + 5 * number)
        content["images"].append(coco(f"{number}.JPG", size)["images"][0] | {"id": number})
        content["annotations"] += coco(image_id=number, segmentation=as_rle(mask))["annotations"]
    data, quick = save_json(tmp_path / "set.json", content), {"schedule.steps": 2, "schedule.batch_size": 1}
    train(load_recipe("lite", quick), data, tmp_path / "run")
    recipe = Run.open(tmp_path / "run").record.recipe
    assert (recipe.input_size, recipe.rpn.anchor_sizes) == ((640, 640), {3: (102,)})

    train(load_recipe("lite", quick | {"input_size": QUICK["input_size"]}), data, tmp_path / "old")
    record = json.loads((tmp_path / "old" / "run.json").read_text())
    del record["recipe"]["fit_to_data"], record["recipe"]["choose_thresholds"]
    save_json(tmp_path / "old" / "run.json", record)
    assert train(load_recipe("lite", quick), data, tmp_path / "old")["steps"] == 2


def test_labels_on_disk_are_those_that_were_read(val_set, tmp_path):
    photos = read_data_set(val_set).photos
    assert list(PhotosOnDisk(photos, tmp_path / "labels")) == list(photos)
