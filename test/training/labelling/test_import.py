import contextlib
import json
import shutil
import zipfile

import cv2
import numpy as np
import pytest
from exports import (
    CORNERS,
    HEIGHT,
    MASK,
    PHOTO,
    SHARES,
    STORED,
    WIDTH,
    YOLO_LINE,
    as_base64,
    as_rle,
    assert_labels_lie_on_the_red,
    coco,
    imported,
    labelme,
    masks,
    save_json,
    save_photo,
    shape,
    task,
)
from helpers import zb, zb_error
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as rle

from zb_perception import ZbError
from zb_perception.instances import MaskCrop
from zb_perception.io import file_tree
from zb_training.labelling import label_export
from zb_training.labelling.formats import labelme as labelme_format
from zb_training.labelling.formats.brush import decode_brush

# MASK, as label-studio-sdk 2.1.6 encodes it.
BRUSH = list(
    bytes.fromhex(
        "00005dc0391bff07f700cefffc045c033bfff011700cefffc045c033bfff011700cefffc045c033bfff011700cefffc045c033bf"
        "ff011700cefffc045c033bfff011700cefffc045c033bfff011700cefffc045c033bfff011700cefffc045c033bfff011700ceff"
        "fc045c033bfff011700cefffc045c033bfff379f0000"
    )
)


def test_each_labelme_shape(source, out):
    labelme(
        source,
        [
            shape(),
            shape([[70, 30], [70, 40]], "circle"),
            shape([[10, 5], [39, 24]], "mask", mask=as_base64(np.ones((20, 30), np.uint8))),
            shape([[10, 50], [50, 50], [90, 50]], "linestrip", "upright"),
            shape([[10, 40], [90, 40]], "line", "upright", description="Width = 2"),
            shape(label="retained", group_id=1),
            shape([[50, 5], [60, 5], [60, 15], [50, 15]], label="retained", group_id=1),
            shape([[100, 60], [80, 40]], "rectangle", "__ignore__"),
        ],
    )
    _, data = imported(source, out, line_width=6)
    found = masks(data)
    assert data.classes == ("cluster", "retained", "upright")
    np.testing.assert_array_equal([found[0], found[2]], [MASK, MASK])
    assert [mask.sum() for mask in found] == pytest.approx([600, 314, 600, 480, 160, 700, 400, 400, 400], rel=0.02)
    assert {label.class_name for label in data.photos[0].labels if label.crowd} == set(data.classes)


def test_a_rectangle_is_a_box_and_never_a_mask(source, out):
    labelme(source, [shape([[40, 25], [10, 5]], "rectangle")])
    assert imported(source, out)[0]["boxes_without_mask"] == 1
    (record,) = json.loads((out / "annotations.json").read_text())["annotations"]
    assert (record["bbox"], record["segmentation"]) == ([10, 5, 30, 20], [])


def test_every_shape_is_imported_or_listed(source, out):
    bad = [shape([[3, 3]], "point"), shape(CORNERS[:2]), shape(np.add(CORNERS, 500).tolist()), shape(kind="star")]
    bad += [shape(label=" "), shape([[1e12, 0]] * 3), shape(kind="mask", mask="?"), 7]
    bad.append(shape([[0, 0], [60_000, 60_000]] * 20_000))
    labelme(source, [shape(), *bad])
    labelme(source, [shape()], "cut short")
    (source / "cut short.jpg").write_bytes((source / "a.jpg").read_bytes()[:-40])
    labelme(source, [], "empty")
    save_photo(source / "waiting.jpg")
    (source / "broken.json").write_text("{")
    summary, data = imported(source, out)
    assert [len(photo.labels) for photo in data.photos] == [1, 0]
    listed = {(fault["file"].rpartition("/")[2], fault["what"]) for fault in summary["skipped"] if fault["reason"]}
    assert listed == {
        *(("a.json", f"shape {number}") for number in range(2, len(bad) + 2)),
        ("cut short.json", "cut short.jpg and its 1 shapes"),
        ("waiting.jpg", "the photo"),
        ("broken.json", "the file"),
    }
    assert len(imported(source, out.with_name("again"), keep_unlabelled=True)[1].photos) == 3


def test_an_embedded_photo_needs_no_file(source, out):
    labelme(source, [shape()], imageData=as_base64(PHOTO), imagePath="..\\照片\\花椒.JPG")
    (source / "a.jpg").unlink()
    data = imported(source, out)[1]
    assert data.photos[0].path.name == "花椒.png"
    assert_labels_lie_on_the_red(data)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("drawn_on", ["upright", "stored"])
@pytest.mark.parametrize("as_mask", [False, True])
def test_labels_land_on_the_right_pixels_of_a_turned_photo(source, out, orientation, drawn_on, as_mask):
    save_photo(source / "a.JPG", orientation=orientation)
    # A half turn keeps the size, so nothing could tell that a tool had ignored it.
    mask = STORED[orientation if drawn_on == "stored" and orientation != 3 else 1](MASK)
    x, y, width, height = MaskCrop.tight(np.ascontiguousarray(mask)).xyxy
    drawn = as_rle(mask) if as_mask else [[x, y, width, y, width, height, x, height]]
    save_json(source / "labels.json", coco(size=mask.shape, segmentation=drawn))
    data = imported(source, out)[1]
    assert_labels_lie_on_the_red(data)
    assert cv2.imread(str(data.photos[0].path), cv2.IMREAD_UNCHANGED).shape == PHOTO.shape


def test_other_sizes_are_resolved_or_named(source, out):
    save_photo(source / "a.jpg")
    twice = save_json(source / "x.json", coco(size=(120, 200), segmentation=[(2 * np.ravel(CORNERS)).tolist()]))
    assert_labels_lie_on_the_red(imported(twice, out / "1")[1])
    swapped = save_json(source / "x.json", coco(size=(WIDTH, HEIGHT), segmentation=[[10, 5, 90, 5, 90, 25, 10, 25]]))
    summary, data = imported(swapped, out / "2")
    assert ("swapped" in next(iter(summary["notes"])), masks(data)[0].sum()) == (True, 1600)
    for size, cause in (((WIDTH, HEIGHT), "swapped"), ((70, 70), "100x60, but its labels are for 70x70")):
        with pytest.raises(ZbError, match=cause):
            imported(save_json(source / "x.json", coco(size=size)), out / "3")
    assert not (out / "3").exists()


@pytest.mark.parametrize(
    ("stated", "actual"),
    [
        ("..\\..\\media\\upload\\3\\0a1b2c3d-a.jpg", "images/0a1b2c3d-a.jpg"),
        ("C:\\Users\\李\\Desktop\\花椒 (1).jpg", "图片/花椒 (1).JPG"),
        ("/data/upload/1/0a1b2c3d-%E8%8A%B1.jpg", "花.jpg"),
        ("a.jpg", "images/default/0a1b2c3d-a.jpg"),
        ("a.jpg", "a.png"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_photos_are_found_by_another_computers_paths(source, out, stated, actual, encoding):
    save_photo(source / actual)
    save_json(source / "annotations" / "instances.json", coco(stated), encoding)
    assert_labels_lie_on_the_red(imported(source, out)[1])


def test_photos_of_one_name_are_told_apart_by_their_folder_or_not_guessed(source, out):
    for part, pixels in (("train", PHOTO), ("val", PHOTO[:, ::-1])):
        save_photo(source / "images" / part / "a.jpg", pixels)
        save_json(source / "annotations" / f"instances_{part}.json", coco(segmentation=as_rle(pixels[..., 0] > 128)))
    save_json(source / "annotations" / "other.json", coco())
    summary, data = imported(source, out)
    assert_labels_lie_on_the_red(data)
    assert (len(data.photos), "could be" in summary["skipped"][0]["reason"]) == (2, True)


def test_cvats_masks_are_objects_although_it_calls_them_crowds(source, out):
    save_photo(source / "a.jpg")
    flat = np.r_[0, np.flatnonzero(np.diff(MASK.T.ravel())) + 1, MASK.size]
    content = coco(segmentation={"size": MASK.shape, "counts": np.diff(flat).tolist()}, iscrowd=1)
    content["annotations"].append(content["annotations"][0] | {"attributes": {"occluded": False}})
    content["categories"].append({"id": 5, "name": "retained"})
    data = imported(save_json(source / "x.json", content), out)[1]
    assert ([label.crowd for label in data.photos[0].labels], data.classes) == ([True, False], ("cluster",))
    np.testing.assert_array_equal(masks(data), [MASK, MASK])


@pytest.mark.parametrize("pixels", [np.dstack([PHOTO[..., ::-1], MASK * 255]), PHOTO[..., ::-1] * np.uint16(257)])
def test_rgba_and_16_bit_png(source, out, pixels):
    save_json(source / "x.json", coco("a.png"))
    (source / "a.png").write_bytes(cv2.imencode(".png", pixels.astype(np.uint8) if pixels.shape[2] == 4 else pixels)[1])
    assert_labels_lie_on_the_red(imported(source, out)[1])


def test_label_studios_regions(source, out):
    save_photo(source / "a.jpg")
    save_photo(source / "b.jpg")
    polygon = {"value": {"points": (100 * SHARES).tolist(), "polygonlabels": ["Cluster"]}}
    tasks = [
        task(
            polygon,
            {"value": {"format": "rle", "rle": BRUSH, "brushlabels": ["cluster"]}, "origin": "prediction"},
            {"id": "x", "value": {"points": (100 * SHARES).tolist()}},
            {"id": "x", "value": {"labels": ["cluster"]}},
            {"value": {"x": 50, "y": 50, "radiusX": 20, "radiusY": 10, "rotation": 90, "ellipselabels": ["cluster"]}},
            {"value": {"x": 5, "y": 5, "width": 1, "keypointlabels": ["tip"]}},
        ),
        task(annotations=[]),
        {"image": "/data/local-files/?d=trees/b.jpg", "annotation_id": 1, "label": [polygon["value"]]},
    ]
    summary, data = imported(save_json(source / "project-1.json", tasks), out)
    np.testing.assert_array_equal([*masks(data)[:3], *masks(data, 1)], [MASK] * 4)
    assert rle.toBbox(data.photos[0].labels[3].mask).tolist() == [44, 10, 12, 40]
    assert ([fault["what"] for fault in summary["skipped"]], summary["model_labelled"]) == (
        ["task 1, region 5", "task 2"],
        1,
    )


@given(st.integers(0, len(BRUSH) - 1), st.integers(0, 255), st.integers(0, len(BRUSH)))
def test_a_damaged_brush_is_a_mask_of_the_right_size_or_refused(place, value, length):
    with contextlib.suppress(ZbError):
        data = bytes([*BRUSH[:place], value, *BRUSH[place + 1 :]][:length] + BRUSH[length:] * (length % 2))
        assert rle.decode(decode_brush(data, MASK.shape)).shape == MASK.shape


@pytest.mark.parametrize(
    ("photo", "labels", "names", "text"),
    [
        ("train/images/a.jpg", "train/labels/a.txt", "data.yaml", "train: ../gone\nnames: ['花椒']"),
        ("images/val/a.b.PNG", "labels/val/a.b.txt", "set.yml", "names:\n  0: 花椒"),
        ("a.jpg", "a.txt", "classes.txt", "\ufeff花椒\r\n\r\n"),
        ("obj_train_data/a.jpg", "obj_train_data/a.txt", "obj.names", "花椒"),
    ],
)
def test_yolo_layouts(source, out, photo, labels, names, text):
    save_photo(source / photo, orientation=6)
    (source / labels).parent.mkdir(parents=True, exist_ok=True)
    (source / labels).write_text(f"\ufeff{YOLO_LINE}\r\n\r\n3 .5 .5 .1 .1\r\n0 10 10 20 20\r\n")
    (source / names).write_text(text)
    (source / "README.txt").write_text("Exported for you")
    summary, data = imported(source, out)
    assert (data.classes, [fault["what"] for fault in summary["skipped"]]) == (("花椒",), ["line 3", "line 4"])
    assert_labels_lie_on_the_red(data)


def test_chinese_windows_zip_and_encoding(source, out, tmp_path):
    class Gbk(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode("gbk"), 0

    archive, photo = tmp_path / "导出.ZIP", save_photo(tmp_path / "a.jpg").read_bytes()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(Gbk("数据\\花椒.jpg"), photo)
        file.writestr(
            Gbk("数据\\标注.json"), json.dumps(coco("花椒.jpg", name="果穗"), ensure_ascii=False).encode("gbk")
        )
        file.writestr("__MACOSX/._a.json", "\0")
    with pytest.raises(ZbError, match=r"导出\.ZIP/数据/标注\.json.*--encoding gb18030"):
        imported(archive, out)
    summary, data = imported(archive, out, encoding="gb18030")
    assert (data.classes, data.photos[0].path.name, summary["skipped"]) == (("果穗",), "花椒.jpg", [])


def test_a_zip_reaches_nothing_outside_out(out, tmp_path):
    private = save_photo(tmp_path / "private.jpg")
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as file:
        file.writestr("../../../escaped.json", json.dumps(coco(str(private))))
    with pytest.raises(ZbError, match=r"private\.jpg is missing"):
        imported(tmp_path / "x.zip", out)
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED) as file, file.open("zeros", "w") as member:
        member.write(bytes(2**28 + 1))
    with pytest.raises(ZbError, match="past the limit"):
        imported(tmp_path / "x.zip", out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["private.jpg", "x.zip"]


def test_too_many_files_are_refused_before_they_are_all_listed(source, out, tmp_path, monkeypatch):
    monkeypatch.setattr(file_tree, "MAX_FILES", 3)
    monkeypatch.setattr(label_export, "MAX_FILES", 3)
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 3)
    for name in "ab":
        labelme(source, [shape()], name)
    shutil.make_archive(tmp_path / "x", "zip", source)
    monkeypatch.delattr(zipfile, "ZipFile")
    for export in (source, tmp_path / "x.zip"):
        with pytest.raises(ZbError, match="a million files"):
            imported(export, out)


def test_class_names(source, out):
    names = " Cluster", "ＣＬＵＳＴＥＲ", "Water Sprout", "water_sprout", "uprigth", "直立枝", "wire", "post"  # noqa: RUF001
    labelme(source, [shape(label=name) for name in names])
    summary, _ = imported(source, out / "1")
    assert summary["instances"] == {"cluster": 2, "Water Sprout": 2, "uprigth": 1, "直立枝": 1, "wire": 1, "post": 1}
    assert ["=upright" in sentence for sentence in summary["warnings"]] == [True, True]
    mappings = "water sprout=Upright", "uprigth=upright", "直立枝=upright", "post=__ignore__"
    summary, _ = imported(source, out / "2", mappings=mappings, drops=["wire"])
    assert (summary["instances"], summary["warnings"], len(summary["skipped"])) == ({"cluster": 2, "upright": 4}, [], 1)
    with pytest.raises(ZbError, match="no class 'wier'"):
        imported(source, out / "3", drops=["wier"])


def test_the_command_merges_and_neither_changes_nor_overwrites_anything(source, out):
    labelme(source / "1", [shape(label="\x1b[2Jx")])
    labelme(source / "2", [shape()])
    before = {path: path.read_bytes() for path in source.rglob("*.*")}
    printed = zb("data", "import", source / "1", source / "2", "--out", out).stdout
    assert ("photos: 2" in printed, "\x1b" in printed) == (True, False)
    assert {path: path.read_bytes() for path in source.rglob("*.*")} == before
    assert sorted(path.name for path in out.rglob("*")) == [
        "a-2.jpg",
        "a.jpg",
        "annotations.json",
        "images",
        "import.json",
    ]
    assert "already exists" in zb_error("data", "import", source, "--out", out)
    shutil.rmtree(source)
    assert_labels_lie_on_the_red(imported(out, out.with_name("again"))[1])


@given(st.integers(0, 179), st.integers(3, 30))
def test_a_mask_keeps_its_width_through_a_labelme_file(degrees, width):
    from drawings import iou, line

    mask = line((96, 64), degrees, 90, width=width)
    content = labelme_format.content("a.jpg", mask.shape, [("upright", MaskCrop.tight(mask), "")])
    polygons = [np.ravel(drawn["points"]).tolist() for drawn in content["shapes"]]
    back = rle.decode(rle.merge(rle.frPyObjects(polygons, *mask.shape))) > 0
    assert iou(mask, back) > 1 - 1 / width
    assert abs(back.sum() / mask.sum() - 1) < 1 / width


def test_real_exports(reference_data, out):
    folder = reference_data / "exports"
    summary, _ = imported(folder / "label_studio_coco", out / "studio")
    assert (summary["photos"], summary["instances"], summary["skipped"]) == (25, {"Path": 25, "Obstacle": 1}, [])
    with pytest.raises(ZbError, match="holds no photos"):
        imported(folder / "label_studio_json", out / "json")
    unions = []
    for name in ("roboflow_coco", "roboflow_yolo"):
        summary, data = imported(folder / name, out / name)
        assert (summary["instances"], summary["skipped"]) == ({"Grapes": 12}, [])
        unions.append(
            [rle.merge([label.mask for label in p.labels]) for p in sorted(data.photos, key=lambda p: p.path)]
        )
    assert rle.iou(*unions, [0] * 4).diagonal().min() > 0.98
