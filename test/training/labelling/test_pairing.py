"""A label goes on a photo only if that is the one reading of the files."""

import contextlib
import json
import os
import shutil

import numpy as np
import pytest
from exports import (
    CORNERS,
    PHOTO,
    YOLO_LINE,
    assert_labels_lie_on_the_red,
    coco,
    imported,
    labelme,
    reasons,
    save_json,
    save_photo,
    save_text,
    shape,
    task,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from zb_perception import ZbError
from zb_perception.io.coco import read_data_set
from zb_perception.io.images import read_photo
from zb_training.labelling.annotations import ImportLog
from zb_training.labelling.checking import check
from zb_training.labelling.data_sets import read_set
from zb_training.labelling.formats import read_export
from zb_training.labelling.formats.options import Options
from zb_training.labelling.label_export import LabelExport
from zb_training.labelling.repeats import once_each
from zb_training.labelling.splitting import split

# Both rows number their photos from 1. A photo's grey level, and the class of its label, is its place in this list.
PHOTOS = [("row1", "1.png"), ("row1", "2.png"), ("row2", "1.png"), ("row2", "2.bmp"), ("row2", "3.png")]
# The format, and where it keeps a photo, its labels, and what they say of the photo.
LAYOUTS = [
    ("labelme", "{row}/{name}", "{row}/{stem}.json", "{name}"),
    ("labelme", "{row}/images/{name}", "{row}/labels/{stem}.json", "..\\images\\{name}"),
    ("labelme", "photos/{row}/{name}", "json/{row}/{stem}.json", "D:\\work\\{name}"),
    ("yolo", "images/{row}/{name}", "labels/{row}/{stem}.txt", ""),
    ("yolo", "{row}/images/{name}", "{row}/labels/{stem}.txt", ""),
    ("yolo", "{row}/{name}", "{row}/{stem}.txt", ""),
    ("coco", "{row}/{name}", "{row}/_annotations.coco.json", "{name}"),
    ("coco", "images/{row}/{name}", "annotations/instances_{row}.json", "{name}"),
    ("coco", "{row}/{name}", "all.json", "{row}/{name}"),
    ("coco", "images/{row}/{name}", "all.json", "C:\\Users\\li\\{row}\\{name}"),
    ("stored", "images/{row}/{name}", "annotations.json", "images/{row}/{name}"),
    ("studio", "{row}/{name}", "project.json", "/data/local-files/?d=orchard/{row}/{name}"),
]
CHANGES = ["delete", "delete folder", "rename", "rename with its twin", "rename folder", "move", "move below"]


def write_layout(root, layout, order):
    kind, contents = layout[0], {}
    for number in order:
        row, name = PHOTOS[number]
        photo, path, stated = (text.format(row=row, name=name, stem=name[0]) for text in layout[1:])
        save_photo(root / photo, np.full((6, 10, 3), number, np.uint8))
        if kind == "labelme":
            contents[path] = {"shapes": [shape(label=str(number))], "imagePath": stated}
        elif kind == "yolo":
            save_text(root / path, f"{number} .5 .5 .5 .5")
        elif kind == "studio":
            region = {"value": {"points": CORNERS, "polygonlabels": [str(number)]}}
            contents.setdefault(path, []).append(task(region, image=stated))
        else:
            own, info = coco(stated, (6, 10), str(number), image_id=number, category_id=number), {"format_version": 1}
            content = contents.setdefault(path, {"info": info if kind == "stored" else {}})
            for key, (record,) in own.items():
                content.setdefault(key, []).append(record | {"id": number})
    for path, content in contents.items():
        save_json(root / path, content)


def renamed(path, new):
    """A row stays in the name. With it, the last sign of which photos are whose could go."""
    return path.with_stem(f"{new}_{path.stem}" if "row" in path.stem else new)


def change(root, kind, choice, new):
    """No file takes a name that another had, which nothing could tell."""
    if not (files := sorted(path for path in root.rglob("*") if path.is_file())):
        return
    path = files[choice % len(files)]
    if kind == "delete":
        path.unlink()
    elif kind.startswith("move"):
        (folder := (root if kind == "move" else path.parent) / new).mkdir()
        path.rename(folder / path.name)
    elif kind in ("rename", "rename with its twin"):
        for twin in path.parent.glob(f"{path.stem}.*") if "twin" in kind else [path]:
            twin.rename(renamed(twin, new))
    elif path.parent != root:
        shutil.rmtree(path.parent) if kind == "delete folder" else path.parent.rename(renamed(path.parent, new))


def placed(root, scratch):
    """The photo's number and the label's, for each label that an import or a reader of one COCO file would take."""
    log = ImportLog()
    images = read_export(LabelExport(root, scratch), Options(), log)
    for annotated in images:
        for own in annotated.shapes:
            own.corners, own.polygons = np.float64(CORNERS), []
    pairs = [(annotated.photo, own.class_name) for annotated in once_each(images, log) for own in annotated.shapes]
    for path in root.rglob("*.json"):
        with contextlib.suppress(ZbError):
            pairs += [(photo.path, photo.labels[0].class_name) for photo in read_data_set(path).photos]
        with contextlib.suppress(ZbError):
            pairs += [(annotated.photo, annotated.shapes[0].class_name) for annotated in read_set(path, log)]
    return {(int(read_photo(photo)[0, 0, 0]), int(name)) for photo, name in pairs}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_label_of_a_whole_export_finds_its_photo(tmp_path, layout):
    write_layout(tmp_path, layout, range(5))
    assert placed(tmp_path, tmp_path) == {(number, number) for number in range(5)}


@settings(max_examples=120)
@given(
    st.sampled_from(LAYOUTS),
    st.permutations(range(5)),
    st.lists(st.tuples(st.sampled_from(CHANGES), st.integers(0, 9)), min_size=1, max_size=4),
)
def test_renaming_moving_deleting_and_reordering_never_put_a_label_on_another_photo(
    tmp_path_factory, layout, order, changes
):
    write_layout(root := tmp_path_factory.mktemp("set"), layout, order)
    for new, (kind, choice) in zip(("old", "blurred", "spare", "kept"), changes, strict=False):
        change(root, kind, choice, new)
    assert [pair for pair in placed(root, root) if pair[0] != pair[1]] == []


def test_a_file_whose_name_and_contents_name_different_photos_is_listed(source, out):
    labelme(source, [shape()], "a")
    labelme(source, [shape()], "b", imagePath="c.jpg")
    save_photo(source / "c.jpg", PHOTO[::-1])
    summary, data = imported(source, out, keep_unlabelled=True)
    assert [photo.path.name for photo in data.photos] == ["a.jpg"]
    assert f"could be {source / 'c.jpg'} or {source / 'b.jpg'}" in reasons(summary)


def test_a_photo_and_its_file_that_were_renamed_together_stay_a_pair(source, out):
    labelme(source / "row1", [shape()], "row1_a", imagePath="a.jpg")
    labelme(source / "row2", [shape()], "a")
    summary, data = imported(source, out)
    assert ([photo.path.name for photo in data.photos], summary["skipped"]) == (["row1_a.jpg", "a.jpg"], [])


@pytest.mark.parametrize(
    ("stated", "present"),
    [
        (["a.png", "b.png"], ["a.png", "b.jpg"]),
        (["a.jpg", "b.jpg"], ["a.jpg", "other/b.jpg"]),
        (["a.jpg", "b.jpg"], ["images/a.jpg", "overlays/a.jpg", "overlays/b.jpg"]),
        (["a.jpg", "B.jpg", "b.jpg"], ["a.jpg", "b.jpg"]),
        (["/upload/1/0a1b2c3d-a.jpg", "/upload/1/0a1b2c3d-b.jpg", "/upload/2/ffffffff-b.jpg"], ["a.jpg", "b.jpg"]),
        (["0a1b2c3d-a.jpg", "20230630-b.jpg"], ["a.jpg", "b.jpg"]),
    ],
)
def test_a_missing_photo_is_not_replaced_by_one_of_a_like_name(source, out, stated, present):
    for name in present:
        save_photo(source / name)
    content = coco() | {"images": [coco(name)["images"][0] | {"id": n} for n, name in enumerate(stated)]}
    content["annotations"].append(coco(image_id=1)["annotations"][0])
    summary, _ = imported(save_json(source / "x.json", content), out)
    assert (summary["instances"], stated[1] in summary["skipped"][0]["what"]) == ({"cluster": 1}, True)


def test_photos_that_were_sorted_into_folders_are_found_unless_the_folders_repeat_names(source, out):
    content = coco() | {"images": [coco(f"{name}.jpg")["images"][0] | {"id": n} for n, name in enumerate("ab")]}
    for name in ("sunny/a.jpg", "shade/b.jpg"):
        save_photo(source / name)
    path = save_json(source / "train.json", content)
    assert imported(path, out / "1")[0]["photos"] == 2
    save_photo(source / "sunny" / "b.png")
    with pytest.raises(ZbError, match="may be another"):
        imported(path, out / "2")


def test_every_command_finds_the_photos_of_another_tools_file_in_one_place(source, out):
    save_photo(source / "images" / "a.jpg")
    path = save_json(source / "train.json", coco("a.jpg"))
    assert check(path, source / "contact_sheet.jpg")["problems"] == []
    assert read_data_set(path).photos[0].path == source / "images" / "a.jpg"
    assert_labels_lie_on_the_red(imported(path, out)[1])


def test_a_stored_sets_paths_are_exact_for_every_command(source, out):
    for name in "abc":
        labelme(source, [shape()], name)
    imported(source, out)
    (out / "images").rename(out / "photos")
    commands = read_data_set, lambda path: check(path, out / "sheet.jpg"), lambda path: split(path, out, "4:1")
    for command in (*commands, lambda path: imported(path, out / "again")):
        with pytest.raises(ZbError, match=r"images/a\.jpg is missing"):
            command(out / "annotations.json")


def test_a_photo_is_not_taken_as_empty_while_a_label_file_has_lost_its_own(source, out):
    for name in ("a", "empty"):
        save_photo(source / "images" / f"{name}.jpg")
    save_text(source / "labels" / "a.txt", YOLO_LINE)
    assert imported(source, out / "1")[0]["photos_without_labels"] == 1
    save_text(source / "labels" / "renamed.txt", YOLO_LINE)
    summary, _ = imported(source, out / "2")
    assert (summary["photos"], "renamed.* is missing" in reasons(summary)) == (1, True)


def test_a_photo_that_is_labelled_twice_is_taken_once_or_listed(source, out):
    for name, line in (("same", "0 .25 .25 .3 .333"), ("other", "0 .8 .8 .2 .2")):
        labelme(source, [shape()], name)
        save_text(source / f"{name}.txt", line)
    summary, data = imported(source, out)
    assert ([photo.path.name for photo in data.photos], data.classes) == (["same.jpg"], ("cluster",))
    assert "labelled twice, with other objects" in reasons(summary)
    assert_labels_lie_on_the_red(data)


def test_a_task_with_two_photos_is_listed(source, out):
    region = {"value": {"points": CORNERS, "polygonlabels": ["cluster"]}}
    for name in "ab":
        save_photo(source / f"{name}.jpg")
    with pytest.raises(ZbError, match="several photos"):
        imported(save_json(source / "x.json", [task(region, data={"left": "a.jpg", "right": "b.jpg"})]), out)


def test_names_that_a_chinese_zip_left_in_gbk_are_the_names_in_the_labels(source, out):
    folder, name = (os.fsdecode(text.encode("gbk")) for text in ("果园", "花椒.jpg"))
    save_photo(source / folder / name)
    assert_labels_lie_on_the_red(read_data_set(save_json(source / "x.json", coco("果园\\花椒.jpg"))))
    imported(source, out / folder)
    assert (
        json.loads((out / folder / "annotations.json").read_text())["images"][0]["file_name"] == "images/果园/花椒.jpg"
    )
