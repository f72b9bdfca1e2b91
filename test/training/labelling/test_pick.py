import json

import cv2
import numpy as np
import pytest
from drawings import disc, iou, line
from exports import photo_set, save_photo, texture
from pycocotools import mask as rle

from zb_perception import Segmenter, ZbError
from zb_perception.instances import Instances, MaskCrop
from zb_perception.io.coco import draw_polygons
from zb_perception.io.images import read_small
from zb_perception.shipped import DEMO_BAG
from zb_training.labelling.outlines import EDITABLE_VERTICES, polygons_of
from zb_training.labelling.picking import pick
from zb_training.labelling.prelabelling import prelabel

SIZE = (96, 128)


def by_corner(rgb):
    """Stands in for a model. It finds one object, whose score is the photo's first value."""
    found = Instances.from_label_image(np.ones(rgb.shape[:2], int), ["cluster"])
    found.scores[0] = rgb[0, 0, 0] / 255
    return found


def scene(seed, score, shift=0):
    rgb = np.roll(texture(seed, SIZE), shift, 1)
    rgb[0, 0, 0] = 255 * score
    return rgb


def picked(source, out, count, **options):
    return [entry["photo"] for entry in pick(source, out, by_corner, count, **options)["picked"]]


def test_the_doubtful_and_different_come_first_and_copies_and_blanks_never(source, out):
    photos = {"doubtful": scene(0, 0.5), "its neighbour": scene(0, 0.55, 1), "other": scene(1, 0.7)}
    photos |= {"sure": scene(2, 1), "the same": scene(0, 0.5), "blank": np.full((*SIZE, 3), 128, np.uint8)}
    for name, rgb in photos.items():
        save_photo(source / "row" / f"{name}.png", rgb)
    assert picked(source, out, 9) == [f"row/{name}.png" for name in ("doubtful", "other", "sure", "its neighbour")]
    assert (out / "row" / "other.png").read_bytes() == (source / "row" / "other.png").read_bytes()
    with pytest.raises(ZbError, match="already exists"):
        picked(source, out, 1)


def test_what_is_labelled_already_is_not_picked_again(source, out, tmp_path):
    photos = {"a.png": scene(0, 0.5), "b.png": scene(1, 0.9)}
    photo_set(source, photos)
    assert picked(source, out, 1, labelled=photo_set(tmp_path / "done", {"x.png": photos["a.png"]})) == ["b.png"]


def test_a_bags_frames_are_picked(out):
    assert picked(DEMO_BAG, out, 1) == [path.name for path in out.iterdir()] != []


def test_a_prelabelled_photo_keeps_its_exif_time_and_rotation(source, out):
    original = save_photo(source / "a.JPG", texture(0, SIZE), 6, "2026:07:01 10:00:00")
    prelabel(source, out, Segmenter(), most=None, topic=None, seconds=1)
    content = json.loads((out / "001_a.json").read_text())
    assert (content["imageHeight"], content["imageWidth"]) == SIZE
    assert read_small(out / content["imagePath"], 8).taken == read_small(original, 8).taken is not None


def redrawn(mask):
    polygons = polygons_of(MaskCrop.tight(mask))
    return [len(polygon) for polygon in polygons], rle.decode(draw_polygons(polygons, *mask.shape)) > 0


def test_a_ragged_cluster_gets_few_vertices():
    mask = np.zeros((300, 300), np.uint8)
    for centre in np.random.default_rng(0).uniform(90, 210, (500, 2)).astype(int).tolist():
        cv2.circle(mask, centre, 9, 1, -1)
    (count,), back = redrawn(mask > 0)
    assert (count <= EDITABLE_VERTICES, iou(back, mask > 0) > 0.92) == (True, True)


def test_a_large_hole_stays_a_hole_and_a_straight_shoot_needs_a_handful():
    ring = disc((100, 100), 80, (200, 200)) & ~disc((100, 100), 40, (200, 200))
    assert iou(redrawn(ring)[1], ring) > 0.92
    assert sum(redrawn(line((96, 64), 70, 90, width=8))[0]) <= EDITABLE_VERTICES
