import json
import os

import cv2
import numpy as np
import pytest
from drawings import disc, iou
from exports import imported, masks, save_photo, texture
from helpers import QUICK, zb_error, zb_json

from zb_perception import ZbError
from zb_perception.instances import MaskCrop
from zb_perception.io.coco import read_data_set
from zb_perception.shipped import DEMO_BAG, STARTER_MODEL
from zb_training.fitting.fit import train
from zb_training.labelling.box_masks import label_boxes
from zb_training.labelling.splitting import split
from zb_training.recipe import load_recipe
from zb_training.run import Run

SIZE = (300, 400)
CLUSTER = disc((200, 120), 60, SIZE)


@pytest.fixture
def boxes(tmp_path):
    """Laid out as SP-OVHG is: YOLO boxes of clusters (0) and berries (1), and no class list."""
    folder = tmp_path / "Hanyuan Sichuan Pepper Dataset"
    (folder / "labels").mkdir(parents=True)
    for seed, name in enumerate(("IMG_20230630_101500", "IMG_20230630_101503", "pepper (1)", "pepper (2)")):
        photo = np.where(CLUSTER[..., None], np.uint8([255, 0, 0]), cv2.GaussianBlur(texture(seed), (0, 0), 1) // 2)
        save_photo(folder / "images" / f"{name}.jpg", photo)
        (folder / "labels" / f"{name}.txt").write_text("0 0.5 0.4 0.3 0.4\n1 0.5 0.4 0.02 0.02\n")
    summary, _ = imported(folder, tmp_path / "boxes", mappings=["0=cluster"], drops=["1"])
    assert (summary["instances"], summary["boxes_without_mask"]) == ({"cluster": 4}, 4)
    return tmp_path / "boxes"


def by_colour(rgb, boxes_xyxy):
    """Stands in for SAM, whose weights the tests do not download."""
    np.testing.assert_allclose(boxes_xyxy, [[140, 60, 260, 180]])
    return [MaskCrop.tight(rgb[..., 0] > 190)]


def test_from_boxes_to_a_fine_tuned_model(boxes, tmp_path):
    with pytest.raises(ZbError, match="zb data label"):
        read_data_set(boxes / "annotations.json")
    label_boxes(boxes, tmp_path / "masks", lambda: by_colour, "a model")
    data = read_data_set(tmp_path / "masks" / "annotations.json")
    assert all(photo.labels[0].model_labelled for photo in data.photos)
    assert iou(masks(data)[0], CLUSTER) > 0.97
    assert split(tmp_path / "masks", tmp_path, "4:1")["groups"] == 3
    recipe = load_recipe("lite", {key: QUICK[key] for key in ("schedule.steps", "schedule.batch_size")})
    train(recipe, tmp_path / "train.json", tmp_path / "run", tmp_path / "val.json")
    record = Run.open(tmp_path / "run").record
    assert (record.classes, record.recipe.input_size) == (("cluster",), (320, 416))
    assert record.provenance.initial_weights.startswith("starter")


def test_a_stopped_labelling_goes_on_and_can_write_labelme_files(boxes, tmp_path):
    calls = []

    def stopping(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return [None] if len(calls) == 5 else by_colour(*arguments)

    with pytest.raises(KeyboardInterrupt):
        label_boxes(boxes, tmp_path / "masks", lambda: stopping, "a model")
    summary = label_boxes(boxes, tmp_path / "masks", lambda: stopping, "a model", as_labelme=True)
    assert (len(calls), len(summary["skipped"]), [path.name for path in (tmp_path / "masks").iterdir()]) == (
        5,
        1,
        ["images"],
    )
    summary, data = imported(tmp_path / "masks", tmp_path / "corrected")
    assert (summary["instances"], data.photos[3].labels[0].crowd) == ({"cluster": 3}, True)
    assert (data.photos[0].labels[0].model_labelled, iou(masks(data)[0], CLUSTER) > 0.95) == (True, True)


@pytest.mark.skipif("ZB_SAM" not in os.environ, reason="ZB_SAM does not name SAM's weights")
def test_sam_itself(boxes, tmp_path):
    zb_json("data", "label", boxes, "--out", tmp_path / "masks", "--sam", os.environ["ZB_SAM"])
    assert iou(masks(read_data_set(tmp_path / "masks" / "annotations.json"))[0], CLUSTER) > 0.9


def test_a_model_prelabels_a_bag_and_photos_with_the_least_certain_first(tmp_path):
    assert zb_json("data", "label", DEMO_BAG, "--out", tmp_path / "frames", "--every", 0.25)["photos"] == 3
    summary, _ = imported(tmp_path / "frames", tmp_path / "set")
    assert summary["model_labelled"] == sum(summary["instances"].values()) > 20
    first = json.loads(min((tmp_path / "frames").glob("*.json")).read_text())
    assert first["shapes"][0]["description"].startswith("model-labelled")
    save_photo(tmp_path / "frames" / "0 blank.png", np.full((*SIZE, 3), 128, np.uint8))
    arguments = "data", "label", tmp_path / "frames", "--out", tmp_path / "photos", "--most", 3
    assert "has labels" in zb_error(*arguments)
    zb_json(*arguments, "--model", STARTER_MODEL)
    kept = sorted(path.name[:8] for path in (tmp_path / "photos").glob("*.jpg"))
    assert ([name[:4] for name in kept], any("bla" in name for name in kept)) == (["001_", "002_", "003_"], False)
