import json
import shutil

import cv2
import drawings
import numpy as np
import pytest
from helpers import QUICK

from zb_perception import Instances, ZbError
from zb_perception.instances import MaskCrop, ModelTrust
from zb_perception.io.coco import decode_mask, read_data_set
from zb_perception.shipped import DEMO_BAG, STARTER_MODEL
from zb_training.data.batches import Batches
from zb_training.data.unlabelled import distinct_frames, thinned
from zb_training.fitting.fit import train
from zb_training.fitting.teacher import annotations
from zb_training.labelling.annotations import ImportLog
from zb_training.recipe import load_recipe
from zb_training.run import Run

CLASSES = ("cluster", "upright", "retained")
DISC, OTHER = drawings.disc((40, 60), 14), drawings.disc((140, 30), 14)


def view(*found, mirrored=False):
    """Each object is a mask, a class, a score and the certainty of the class."""
    crops = tuple(MaskCrop.tight(np.ascontiguousarray(mask[:, :: -1 if mirrored else 1])) for mask, *_ in found)
    boxes, scores = np.float32([crop.xyxy for crop in crops]).reshape(-1, 4), np.float32([one[2] for one in found])
    trusts = tuple(ModelTrust(one[3]) for one in found)
    return Instances(boxes, scores, tuple(one[1] for one in found), crops, DISC.shape, trusts=trusts)


@pytest.mark.parametrize(
    ("direct", "mirrored", "expected"),
    [
        ([(DISC, "upright", 0.9, 1)], [(DISC, "upright", 0.8, 1)], "upright"),
        ([(DISC, "upright", 0.9, 1)], [(DISC, "retained", 0.9, 1)], "unclassed"),
        ([(DISC, "upright", 0.9, 0.6)], [(DISC, "upright", 0.9, 1)], "unclassed"),
        ([(DISC, "upright", 0.55, 1)], [(DISC, "upright", 0.3, 1)], "doubt"),
        ([(DISC, "upright", 0.9, 1)], [], "doubt"),
        ([], [(DISC, "upright", 0.9, 1)], "doubt"),
        ([(DISC, "upright", 0.9, 1)], [(OTHER, "upright", 0.9, 1)], "doubt"),
        ([(DISC, "wire", 0.9, 1)], [(DISC, "wire", 0.9, 1)], None),
    ],
)
def test_the_student_is_told_only_what_both_views_are_sure_of(direct, mirrored, expected):
    records = list(annotations(view(*direct), view(*mirrored, mirrored=True), dict.fromkeys(CLASSES, 0.5), CLASSES))
    kinds = [
        "unclassed" if r.get("unclassed") else "doubt" if r["iscrowd"] else CLASSES[r["category_id"] - 1]
        for r in records
    ]
    assert kinds == [expected] * bool(expected)
    for record in records:
        crop = decode_mask(record["segmentation"])
        assert record["model_labelled"]
        assert (DISC[crop.window] & crop.pixels).sum() == DISC.sum()


def test_a_camera_that_stands_or_returns_gives_each_view_once():
    rng = np.random.default_rng(0)
    scene = cv2.resize(rng.integers(200, size=(12, 80, 3), dtype=np.uint8), (1600, 240), interpolation=cv2.INTER_CUBIC)
    shifts = [0, 0, 1, 2, 200, 201, 600, 1, 200]
    frames = [(str(x), np.uint8(scene[:, x : x + 320] * rng.uniform(0.6, 1))) for x in shifts]
    blank = [("blank", np.zeros((240, 320, 3), np.uint8))] * 3
    assert [name for name, _ in thinned(frames + blank)] == ["0", "200", "600", "blank"]


def test_a_bag_gives_fewer_frames_than_it_has():
    assert 1 <= len(list(distinct_frames(DEMO_BAG, ImportLog()))) <= 3


def test_a_teachers_labels_are_learnt_from_and_count_as_no_real_instance(train_set, val_set, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "run"
    photos.mkdir()
    shutil.copy(read_data_set(val_set).photos[0].path, photos)
    (photos / "broken.jpg").write_bytes(b"not a photo")
    recipe, teaching = load_recipe("lite", QUICK), {"teacher": STARTER_MODEL, "unlabelled": [photos, DEMO_BAG]}
    train(recipe, train_set, out, device="cpu", **teaching)
    data, taught = read_data_set(train_set), read_data_set(out / "model_labelled/annotations.json")
    labels = [label for photo in taught.photos for label in photo.labels]
    assert any(not label.crowd for label in labels)
    assert all(label.model_labelled for label in labels)
    provenance = Run.open(out).record.provenance
    assert sum(provenance.real_instances.values()) == sum(len(photo.labels) for photo in data.photos)
    assert "model-labelled by starter" in provenance.data
    with pytest.raises(ZbError, match="another --teacher or --unlabelled"):
        train(recipe, train_set, out, device="cpu")


def test_a_batch_holds_the_asked_share_of_taught_frames(train_set, tmp_path):
    cv2.imwrite(str(tmp_path / "white.png"), np.full((64, 96, 3), 255, np.uint8))
    image = {"id": 1, "file_name": "white.png", "width": 96, "height": 64}
    content = {"images": [image], "annotations": [], "categories": [{"id": 1, "name": "cluster"}]}
    (tmp_path / "taught.json").write_text(json.dumps(content))
    recipe = load_recipe("lite", QUICK | {"teaching.share": 0.25, "schedule.batch_size": 200})
    _, truth = next(iter(Batches(read_data_set(train_set), recipe, taught=read_data_set(tmp_path / "taught.json"))))
    assert (~truth.present.any(1)).float().mean() == pytest.approx(0.25, abs=0.08)


def test_a_teacher_that_lacks_a_class_or_photos_is_refused(train_set, tmp_path):
    content = json.loads(train_set.read_text())
    content["categories"][0]["name"] = "bud"
    for image in content["images"]:
        image["file_name"] = str(train_set.parent / image["file_name"])
    (renamed := tmp_path / "renamed.json").write_text(json.dumps(content))
    recipe = load_recipe("lite", QUICK)
    with pytest.raises(ZbError, match="the teacher has no class bud"):
        train(recipe, renamed, tmp_path / "run", teacher=STARTER_MODEL, unlabelled=[DEMO_BAG])
    with pytest.raises(ZbError, match="go together"):
        train(recipe, train_set, tmp_path / "run", teacher=STARTER_MODEL)
    assert not (tmp_path / "run").exists()
