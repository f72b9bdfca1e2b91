import json

import numpy as np
import pytest

from zb_perception import ZbError
from zb_perception.evaluation import evaluate_results
from zb_perception.evaluation.text import table
from zb_perception.io.coco import read_data_set
from zb_perception.io.images import write_photo

RETAINED, UPRIGHT = 7, 3


def square(place, category, **fields):
    x = 10 * place
    shape = {"segmentation": [[x, 0, x + 8, 0, x + 8, 8, x, 8]], "bbox": [x, 0, 8, 8]}
    return {"image_id": 42, "category_id": category} | shape | fields


@pytest.fixture
def data(tmp_path):
    write_photo(tmp_path / "tree.png", np.zeros((10, 80, 3), np.uint8))
    truth = [square(0, RETAINED), square(1, RETAINED), square(2, UPRIGHT), square(3, UPRIGHT)]
    content = {
        "images": [{"id": 42, "file_name": "tree.png", "width": 80, "height": 10}],
        "categories": [{"id": RETAINED, "name": "retained"}, {"id": UPRIGHT, "name": "upright"}],
        "annotations": [*truth, square(6, UPRIGHT, iscrowd=1)],
    }
    (tmp_path / "set.json").write_text(json.dumps(content))
    return read_data_set(tmp_path / "set.json")


def score(data, results):
    path = data.path.with_name("results.json")
    path.write_text(json.dumps(results), "utf-8-sig")
    return evaluate_results(path, data).metrics


RESULTS = [
    square(0, RETAINED, score=0.9),
    square(2, UPRIGHT, score=0.9),
    square(1, UPRIGHT, score=0.8),  # retained wood called upright
    square(2, UPRIGHT, score=0.7),  # a duplicate
    square(6, UPRIGHT, score=0.7),  # on the crowd region
    square(3, UPRIGHT, score=0.2),  # right, but below the threshold
]


def test_counts_worked_out_by_hand(data):
    metrics = score(data, RESULTS)
    assert metrics["confusion"] == [[1, 1, 0], [0, 1, 1], [0, 1, 0]]
    upright = {"tp": 1, "fp": 2, "fn": 1, "tn": 1, "accuracy": 0.4, "precision": 0.3333, "recall": 0.5, "f1": 0.4}
    assert metrics["classes"]["upright"].items() >= upright.items()
    assert metrics["classes"]["upright"]["mask_ap50"] == pytest.approx((51 + 50 * 0.5) / 101, abs=1e-4)
    counts = {"actual": {"upright": 2}, "detected": {"upright": 3}, "faults": 2}
    assert metrics["per_image"] == [{"image": "tree.png", **counts, "detection_rate": 0.5, "error_rate": 0.6667}]


def test_boxes_alone_get_box_figures_only(data):
    with_masks = score(data, RESULTS)
    metrics = score(data, [{key: value for key, value in r.items() if key != "segmentation"} for r in RESULTS])
    assert (metrics["mask_ap50"], metrics["counted_by"]) == (None, "box IoU >= 0.5")
    assert (metrics["box_ap"], metrics["confusion"]) == (with_masks["box_ap"], with_masks["confusion"])


def test_no_detections_score_zero(data):
    metrics = score(data, [])
    assert (metrics["mask_ap50"], metrics["box_ap"], metrics["classes"]["upright"]["precision"]) == (0, 0, None)


@pytest.mark.parametrize(
    "image", [{"image_id": 42.0}, {"image_id": "tree"}, {"image_id": 1, "file_name": "C:\\photos\\TREE.PNG"}]
)
def test_images_may_be_named_as_other_programs_name_them(data, image):
    assert score(data, [result | image for result in RESULTS]) == score(data, RESULTS)


@pytest.mark.parametrize(("change", "cause"), [({"image_id": 1}, "image 1"), ({"category_id": 0}, "category 0")])
def test_results_for_another_set_are_refused(data, change, cause):
    with pytest.raises(ZbError, match=cause):
        score(data, [RESULTS[0] | change])


def two_photos(folder, names):
    """The first photo has id 1 and its object in place 1, and the second id 2 and place 2."""
    content = {"categories": [{"id": UPRIGHT, "name": "upright"}], "images": [], "annotations": []}
    for number, name in enumerate(names, 1):
        write_photo(folder / name, np.full((10, 80, 3), number, np.uint8))
        content["images"].append({"id": number, "file_name": name, "width": 80, "height": 10})
        content["annotations"].append(square(number, UPRIGHT, image_id=number))
    (folder / "set.json").write_text(json.dumps(content))
    return read_data_set(folder / "set.json")


@pytest.mark.parametrize("ids", [(1, 2), (2, 1), ("0002", "0001")])
def test_ids_that_could_be_file_names_are_read_as_the_detections_show_or_refused(tmp_path, ids):
    data = two_photos(tmp_path, ["0002.png", "0001.png"])
    results = [square(place, UPRIGHT, image_id=own, score=0.9) for place, own in enumerate(ids, 1)]
    assert score(data, results)["mask_ap50"] == 1
    with pytest.raises(ZbError, match="add `file_name`"):
        score(data, [square(5, UPRIGHT, image_id=1, score=0.9)])


def test_photos_of_one_name_are_told_apart_by_their_folders(tmp_path):
    data = two_photos(tmp_path, ["row1/a.png", "row2/a.png"])
    results = [square(n, UPRIGHT, file_name=f"D:\\row{n}\\a.png", score=0.9) for n in (1, 2)]
    assert score(data, results)["mask_ap50"] == 1
    with pytest.raises(ZbError, match="not one photo"):
        score(data, [results[0] | {"file_name": "a.png"}])
    with pytest.raises(ZbError, match="not one photo"):
        score(two_photos(tmp_path, ["row1/a.png"]), [results[1] | {"file_name": "row2/a.png"}])


def test_names_stay_text_in_a_table():
    assert table(["a"], [["<b>|\n[x](y)"]]).splitlines()[2] == r"| \<b\>\| \[x\](y) |"
