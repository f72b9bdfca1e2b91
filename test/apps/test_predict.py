import json
import os
import shutil

import cv2
import numpy as np
import pytest
from helpers import zb, zb_error, zb_json
from passes import photos
from pycocotools import mask as rle

from zb_perception import Segmenter, ZbError
from zb_perception.apps.predict import predict
from zb_perception.io.coco import read_data_set
from zb_perception.io.images import read_photo, write_photo
from zb_perception.io.sources import Video
from zb_perception.shipped import STARTER_MODEL


@pytest.fixture
def photo(tmp_path):
    for number, rgb in enumerate(photos(), 1):
        write_photo(tmp_path / "photos" / f"{number}.png", rgb)
    return tmp_path / "photos" / "1.png"


def test_predictions_are_a_coco_set_with_the_segmenters_masks(photo, tmp_path):
    zb("predict", photo.parent, "--model", STARTER_MODEL, "--out", tmp_path / "out")
    data = read_data_set(tmp_path / "out" / "predictions.json")
    segmenter = Segmenter(STARTER_MODEL)
    assert len(data.photos) == len(list((tmp_path / "out" / "overlays").iterdir())) == 3
    for saved in data.photos:
        instances = segmenter(read_photo(saved.path))
        assert tuple(label.class_name for label in saved.labels) == instances.class_names != ()
        for index, label in enumerate(saved.labels):
            np.testing.assert_array_equal(rle.decode(label.mask), instances.mask(index))
    assert (read_photo(tmp_path / "out/overlays/1.jpg").astype(int) - read_photo(photo)).std() > 10


def test_awkward_names_lose_no_overlay_and_a_damaged_photo_stops_no_other(photo, tmp_path):
    (tmp_path / "in" / "花椒").mkdir(parents=True)
    for name in ("a.png", "A.JPG", "花椒/树 1.PNG", "._a.png"):
        shutil.copy(photo, tmp_path / "in" / name)
    (tmp_path / "in" / "broken.jpg").write_bytes(b"not a photo")
    (tmp_path / "in" / "broken.HEIC").write_bytes(b"....ftypheic")
    summary = zb_json("predict", tmp_path / "in", "--model", STARTER_MODEL, "--out", tmp_path / "out", code=1)
    assert summary["images"] == len(list((tmp_path / "out").rglob("*.jpg"))) == 3
    assert ["broken." in failure for failure in summary["failures"]] == [True, True]


def write_video(path, photo, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (640, 416))
    for _ in range(frames):
        writer.write(cv2.imread(str(photo)))
    writer.release()


def test_a_video_gives_an_overlay_video_and_an_image_for_each_frame(photo, tmp_path):
    write_video(tmp_path / "pass.AVI", photo, 5)
    predict(Segmenter(STARTER_MODEL), [tmp_path / "pass.AVI"], tmp_path / "out")
    saved = json.loads((tmp_path / "out" / "predictions.json").read_text())
    assert [image["frame"] for image in saved["images"]] == [0, 1, 2, 3, 4]
    assert {record["image_id"] for record in saved["annotations"]} == {1, 2, 3, 4, 5}
    assert len(list(Video(tmp_path / "out" / "overlays" / "pass.mp4").frames())) == 5


def test_paths_that_are_not_utf8_are_read_and_written(photo, tmp_path):
    name = os.fsdecode("花椒".encode("gbk"))
    write_video(tmp_path / "pass.avi", photo, 2)
    (tmp_path / "pass.avi").rename(photo.parent / f"{name}.avi")
    assert predict(Segmenter(STARTER_MODEL), [photo.parent / f"{name}.avi"], tmp_path / name)["images"] == 2
    assert len(list(Video(tmp_path / name / "overlays" / "花椒.mp4").frames())) == 2


def test_a_video_cut_short_gives_its_frames_and_says_so(photo, tmp_path):
    path = tmp_path / "pass.avi"
    write_video(path, photo, 40)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    summary = predict(Segmenter(STARTER_MODEL), [path], tmp_path / "out")
    assert 10 < summary["images"] < 30
    assert "of its 40 frames" in summary["failures"][0]


def test_nothing_is_overwritten(photo, tmp_path):
    (tmp_path / "predictions.json").write_text("mine")
    with pytest.raises(ZbError, match="already exists"):
        predict(Segmenter(STARTER_MODEL), [photo], tmp_path)
    assert (tmp_path / "predictions.json").read_text() == "mine"


def test_bad_input_is_one_line(photo, tmp_path):
    out = "--out", tmp_path / "out"
    assert "no such file" in zb_error("predict", tmp_path / "absent.jpg", "--model", STARTER_MODEL, *out)
    assert "from 0 to 1" in zb_error("predict", photo, "--model", STARTER_MODEL, "--threshold", 50, *out)
