import json

import cv2
import drawings
import numpy as np
import pytest
from exports import PHOTO, coco, imported, labelme, photo_set, save_json, save_photo, shape, texture
from helpers import zb, zb_json

from zb_perception import ZbError
from zb_perception.io.coco import read_data_set
from zb_perception.io.images import read_photo
from zb_training.data.leaks import refuse_leak
from zb_training.labelling import near_duplicates
from zb_training.labelling.splitting import split


def copies(rgb):
    height, width = rgb.shape[:2]
    noise = np.random.default_rng(0).normal(0, 10, rgb.shape)
    return {
        "mirrored": rgb[:, ::-1],
        "quarter": np.rot90(rgb),
        "relit": (rgb * 0.6 + 20 + noise).clip(0, 255).astype(np.uint8),
        "cropped": rgb[height // 8 :, width // 6 :],
        "tilted": cv2.warpAffine(rgb, cv2.getRotationMatrix2D((width / 2, height / 2), 15, 1), (width, height)),
        "halved": cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    }


def parts_of(folder):
    sets = {path.stem: read_data_set(path) for path in folder.glob("*.json")}
    return {photo.path.name: name for name, data in sets.items() for photo in data.photos}


def test_copies_stay_on_one_side_whatever_they_are_called(tmp_path):
    photos = {f"{seed}.jpg": texture(seed) for seed in range(10)}
    photos |= {f"{seed}-{n}.jpg": copy for seed in range(10) for n, copy in enumerate(copies(texture(seed)).values())}
    summary = zb_json("data", "split", photo_set(tmp_path, photos), "--out", tmp_path / "out", "--ratio", "8:1:1")
    assert [summary["groups"], *(summary[name]["photos"] for name in ("train", "val", "test"))] == [10, 56, 7, 7]
    assert "no photo names its tree" in summary["warnings"][0]
    parts = parts_of(tmp_path / "out")
    assert all(part == parts[f"{name[0]}.jpg"] for name, part in parts.items())
    refuse_leak(*(read_data_set(tmp_path / "out" / name) for name in ("train.json", "val.json")))
    with pytest.raises(ZbError, match="already exists"):
        split(tmp_path, tmp_path / "out", "4:1")


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["row1_Tree{}_north", "row1_tree{}_south"], {}),
        (["01{}_tree{}_north", "0a1b2c3{}-tree{}_south"], {}),
        (["x{}_jpg.rf.1a2b", "x{}_jpg.rf.3c4d"], {}),
        (["p{}", "p{}_aug2"], {}),
        (["IMG_20230630_1{}1500", "IMG_20230630_1{}1507"], {}),
        (["{}号/a{}", "{}号/b{}"], {"tree_pattern": r"(\d+)号"}),
    ],
)
def test_photos_of_one_tree_stay_on_one_side(tmp_path, names, options):
    photos = {
        f"{name.format(n, n)}.png": texture(2 * n + i, (60, 100)) for n in range(5) for i, name in enumerate(names)
    }
    summary = split(photo_set(tmp_path, photos), tmp_path / "out", "4:1", **options)
    assert (summary["groups"], summary["largest_group"], summary["val"]["photos"]) == (5, 2, 2)


def test_a_burst_is_known_by_its_exif_time_even_after_the_photo_was_turned(tmp_path):
    for number, second in enumerate(("00", "04", "08")):
        labelme(tmp_path / "in", [shape()], str(number))
        save_photo(tmp_path / "in" / f"{number}.jpg", texture(number, (60, 100)), 6, f"2026:07:01 10:00:{second}")
    imported(tmp_path / "in", tmp_path / "set")
    with pytest.raises(ZbError, match="only 1 scenes or trees"):
        split(tmp_path / "set", tmp_path / "out", "4:1")
    assert split(tmp_path / "set", tmp_path / "out", "4:1", burst_seconds=0)["groups"] == 3


def test_training_refuses_a_validation_set_with_a_copy(tmp_path):
    train = photo_set(tmp_path, {f"{seed}.jpg": texture(seed) for seed in range(4)}, "train.json")
    val = photo_set(tmp_path, {"new.jpg": texture(9), "other.png": copies(texture(2))["cropped"][:, ::-1]}, "val.json")
    with pytest.raises(ZbError, match=r"shares 1 photos.*other\.png and .*2\.jpg"):
        refuse_leak(read_data_set(train), read_data_set(val))


def test_like_shapes_before_a_plain_background_are_no_copies(tmp_path):
    rng, paths = np.random.default_rng(0), [tmp_path / f"{number}.png" for number in range(60)]
    features = [near_duplicates.Features.of(save_photo(path, drawings.scene(rng)[0])) for path in paths]
    assert not list(near_duplicates.duplicate_pairs(features))


def test_check_names_each_fault_and_draws_a_sheet(tmp_path):
    photos = {"a.jpg": texture(0), "b.jpg": texture(0)[::-1], "c.jpg": texture(1), "d.jpg": PHOTO, "e.jpg": texture(2)}
    content = json.loads(photo_set(tmp_path, photos).read_text())
    content["annotations"][4:] = coco()["annotations"] + coco(segmentation=[[1, 1, 1, 1, 1, 1]])["annotations"]
    save_json(tmp_path / "annotations.json", content)
    (tmp_path / "c.jpg").write_bytes((tmp_path / "c.jpg").read_bytes()[:2000])
    (tmp_path / "d.jpg").unlink()
    result = json.loads(zb("data", "check", tmp_path, "--json", code=1).stdout)
    reasons = " | ".join(problem["reason"] for problem in result["problems"])
    assert all(
        cause in reasons for cause in ("d.jpg is missing", "no area", "a duplicate of annotation 1", "cut short")
    )
    assert (result["near_duplicates"], result["photos_without_labels"]) == ([["a.jpg", "b.jpg"]], ["e.jpg"])
    assert (result["photo_sizes"], result["instances"]) == ({"400x300": 3}, {"cluster": 3})
    assert read_photo(tmp_path / "contact_sheet.jpg").std() > 20


def test_real_photos_are_matched_with_their_copies_and_no_others(reference_data, tmp_path):
    originals = [photo.path for photo in read_data_set(reference_data / "grapes" / "train.json").photos]
    index = near_duplicates.Index(list(map(near_duplicates.Features.of, originals)))
    found = [
        index.duplicate_of(save_photo(tmp_path / f"{path.stem}{name}.jpg", copy)) == path
        for path in originals[::4]
        for name, copy in copies(read_photo(path)).items()
    ]
    assert np.mean(found) > 0.95
    assert not any(index.duplicate_of(p.path) for p in read_data_set(reference_data / "grapes" / "test.json").photos)
