"""Each format means what its tool writes."""

import json

import cv2
import numpy as np
import pytest
from exports import (
    CORNERS,
    HEIGHT,
    MASK,
    STORED,
    WIDTH,
    YOLO_LINE,
    as_rle,
    assert_labels_lie_on_the_red,
    coco,
    imported,
    labelme,
    masks,
    reasons,
    save_json,
    save_photo,
    save_text,
    shape,
    task,
)

from zb_perception import ZbError
from zb_perception.io.coco import read_data_set

HOLE, FAR = [[20, 10], [30, 10], [30, 20], [20, 20]], [[60, 30], [90, 30], [90, 50], [60, 50]]
STUDIO = {"info": {"contributor": "Label Studio"}}


def boxes(out):
    return [record["bbox"] for record in json.loads((out / "annotations.json").read_text())["annotations"]]


def yolo(source, *lines, name="a"):
    save_photo(source / "images" / f"{name}.jpg")
    save_text(source / "labels" / f"{name}.txt", "\n".join(lines))


@pytest.mark.parametrize("name", ["_background_", "__background__"])
def test_a_hole_is_cut_out_of_its_object_and_not_of_one_that_shows_through_it(source, out, name):
    inner = shape([[22, 12], [26, 12], [26, 16], [22, 16]])
    labelme(source, [shape(), inner, shape(HOLE, label=name), shape(FAR, label=name)])
    summary, data = imported(source, out)
    assert (data.classes, [mask.sum() for mask in masks(data)]) == (("cluster",), [500, 16])
    assert [fault["what"] for fault in summary["skipped"]] == ["shape 4"]


def test_isats_coco_has_all_holes_in_one_annotation_before_the_objects(source, out):
    save_photo(source / "a.jpg")
    content = coco(segmentation=np.reshape([HOLE, np.add(HOLE, (50, 25))], (2, -1)).tolist(), name="__background__")
    content["categories"].append({"id": 1, "name": "cluster"})
    for points in (CORNERS, FAR):
        content["annotations"] += coco(category_id=1, segmentation=[np.ravel(points).tolist()])["annotations"]
    assert [mask.sum() for mask in masks(imported(save_json(source / "x.json", content), out)[1])] == [500, 500]
    with pytest.raises(ZbError, match="is a hole"):
        read_data_set(source / "x.json")


@pytest.mark.parametrize(
    ("annotation", "supercategory", "crowd"),
    [
        ({"iscrowd": 1}, "fruit", True),
        ({"iscrowd": True}, "common-objects", False),
        ({"iscrowd": 1, "attributes": {"occluded": False}}, "", False),
        ({"ignore": 1}, "", True),
    ],
)
def test_import_and_training_agree_on_what_is_a_crowd(source, out, annotation, supercategory, crowd):
    save_photo(source / "a.jpg")
    content = coco(segmentation=as_rle(MASK), **annotation)
    content["categories"][0]["supercategory"] = supercategory
    content["annotations"] += coco()["annotations"]
    summary, data = imported(path := save_json(source / "x.json", content), out)
    assert [own.photos[0].labels[0].crowd for own in (data, read_data_set(path))] == [crowd, crowd]
    assert summary["regions_to_ignore"] == crowd


@pytest.mark.parametrize("drawn", [np.ravel(CORNERS).tolist(), CORNERS, [CORNERS]])
def test_a_polygon_is_read_however_it_is_nested(source, out, drawn):
    save_photo(source / "a.jpg")
    path = save_json(source / "x.json", coco(segmentation=drawn))
    np.testing.assert_array_equal([masks(imported(path, out)[1]), masks(read_data_set(path))], [[MASK]] * 2)


def test_cvats_rotation_turns_a_box_about_its_centre(source, out):
    save_photo(source / "a.jpg")
    content = coco(segmentation=[], bbox=[30, 25, 40, 10], attributes={"occluded": False, "rotation": 90})
    imported(save_json(source / "x.json", content), out)
    assert boxes(out) == [[45, 10, 10, 40]]


def test_label_studios_coco_stretches_the_polygons_of_a_turned_photo_but_not_its_boxes(source, out):
    save_photo(source / "a.jpg", orientation=6)
    stretched = np.multiply(CORNERS, (HEIGHT / WIDTH, WIDTH / HEIGHT)).ravel().tolist()
    content = coco(size=(WIDTH, HEIGHT), segmentation=[stretched]) | STUDIO
    content["annotations"] += coco(segmentation=[], bbox=[10, 5, 30, 20])["annotations"]
    imported(save_json(source / "x.json", content), out)
    assert boxes(out) == [[10, 5, 30, 20]] * 2


def test_label_studios_unfinished_tasks_do_not_teach_that_they_are_empty(source, out):
    yolo(source, YOLO_LINE)
    yolo(source, name="b")
    save_json(source / "notes.json", STUDIO)
    assert imported(source, out / "yolo")[0]["photos"] == 1
    content = coco("images/a.jpg") | STUDIO
    content["images"].append({"id": 1, "file_name": "images/b.jpg", "width": None, "height": None})
    summary, _ = imported(path := save_json(source / "result.json", content), out / "coco")
    assert (summary["photos"], "unfinished" in reasons(summary), len(read_data_set(path).photos)) == (1, True, 1)
    assert imported(path, out / "kept", keep_unlabelled=True)[0]["photos_without_labels"] == 1


def test_of_two_rows_of_json_min_for_one_task_the_later_is_taken(source, out):
    save_photo(source / "a.jpg")
    rows = [
        {"id": 7, "image": "a.jpg", "annotation_id": day, "updated_at": f"2026-07-0{day}", "label": [region]}
        for day, x in ((2, 10), (1, 50))
        for region in [{"x": x, "y": 0, "width": 10, "height": 50, "rectanglelabels": ["cluster"]}]
    ]
    imported(save_json(source / "x.json", rows), out)
    assert boxes(out) == [[10, 0, 10, 30]]


def test_a_half_turn_that_a_tool_ignored_is_known_from_its_other_photos(source, out):
    content = coco() | {"images": [], "annotations": []}
    for number, orientation in enumerate((3, 6)):
        save_photo(source / f"{number}.jpg", orientation=orientation)
        mask = STORED[orientation](MASK)
        content["images"].append(coco(f"{number}.jpg", mask.shape)["images"][0] | {"id": number})
        content["annotations"] += coco(image_id=number, segmentation=as_rle(mask))["annotations"]
    assert_labels_lie_on_the_red(imported(save_json(source / "x.json", content), out)[1])


@pytest.mark.parametrize("drawn", [f"{YOLO_LINE} 0.1 0.25", "0 0.25 0.25 0.3 0.33333"])
@pytest.mark.parametrize("tails", [("0.9", "0.8"), ("1", "12"), ("0.9 1", "0.8 12")])
def test_scores_and_track_ids_are_no_vertices(source, out, drawn, tails):
    for name, tail in zip("ab", tails, strict=True):
        yolo(source, f"{drawn} {tail}", name=name)
    assert imported(source, out)[0]["model_labelled"] == 2
    assert boxes(out) == [[10, 5, 30, 20]] * 2


def test_a_last_vertex_on_the_lower_edge_is_no_track_id(source, out):
    yolo(source, line := "0 0.1 0.5 0.4 0.5 0.2 1")
    with pytest.raises(ZbError, match="track id 1, or in a vertex"):
        imported(source, out)
    yolo(source, line, YOLO_LINE)
    assert imported(source, out)[0]["model_labelled"] == 0
    np.testing.assert_allclose(boxes(out)[0], [10, 30, 30, 30], atol=1)


def test_oriented_boxes_stay_boxes(source, out):
    corners = cv2.boxPoints(((50, 30), (20 * 2**0.5, 10 * 2**0.5), 45)) / (WIDTH, HEIGHT)
    yolo(source, "0 " + " ".join(map(str, corners.ravel())), YOLO_LINE)
    assert imported(source, out)[0]["boxes_without_mask"] == 2
    assert boxes(out) == [[35, 15, 30, 30], [10, 5, 30, 20]]


def test_branches_that_roboflow_turned_at_random_are_left_out(source, out):
    for part in ("train", "valid"):
        yolo(source / part, YOLO_LINE)
    save_text(source / "README.roboflow.txt", "* 50% probability of vertical flip")
    assert imported(source, out / "1", mappings=["0=cluster"])[0]["photos"] == 2
    summary, _ = imported(source, out / "2", mappings=["0=upright"])
    assert (summary["photos"], "gravity" in reasons(summary)) == (1, True)


def test_a_photo_whose_only_shape_has_no_class_does_not_teach_that_it_is_empty(source, out):
    labelme(source, [shape()])
    labelme(source, [shape(label="")], "b")
    assert imported(source, out)[0]["photos"] == 1


def test_a_photo_past_the_limit_of_labels_is_refused_by_each_reader(source, out):
    yolo(source / "yolo", *[YOLO_LINE] * 5001)
    labelme(source / "labelme", [shape()] * 5001)
    save_photo(source / "a.jpg")
    save_json(source / "coco.json", coco() | {"annotations": coco()["annotations"] * 5001})
    save_json(source / "studio.json", [task(*[{}] * 5001, image="a.jpg")])
    for name in ("yolo", "labelme", "coco.json", "studio.json"):
        with pytest.raises(ZbError, match="limit of 5000 labels"):
            imported(source / name, out)
