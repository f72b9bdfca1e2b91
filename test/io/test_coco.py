import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as rle
from pydantic import TypeAdapter

from zb_perception import ZbError
from zb_perception.instances import MaskCrop
from zb_perception.io import coco
from zb_perception.io.coco_records import Shape
from zb_perception.io.images import write_photo

SQUARE = [[2, 2, 6, 2, 6, 6, 2, 6]]
masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40))


def as_rle(counts, height, width):
    return coco.to_rle(TypeAdapter(Shape).validate_python({"size": [height, width], "counts": counts}), height, width)


@given(masks)
def test_masks_are_encoded_as_pycocotools_does_and_read_back(mask):
    encoded = coco.encode_mask(MaskCrop.tight(mask), mask.shape)
    assert encoded["counts"] == rle.encode(np.asfortranarray(mask.astype(np.uint8)))["counts"].decode()
    np.testing.assert_array_equal(rle.decode(as_rle(encoded["counts"], *mask.shape)), mask)


@given(st.text(max_size=30) | st.text([chr(code) for code in range(48, 112)], max_size=30))
def test_any_text_is_a_whole_mask_or_refused(counts):
    with contextlib.suppress(ZbError):
        assert rle.area(as_rle(counts, 4, 5)) <= 20


@pytest.fixture
def content(tmp_path):
    write_photo(tmp_path / "Images" / "花椒.png", np.zeros((8, 10, 3), np.uint8))
    return {
        "images": [{"id": 0, "file_name": "Images/花椒.png", "width": 10, "height": 8}],
        "categories": [{"id": 0, "name": "花椒"}],
        "annotations": [{"image_id": 0, "category_id": 0, "segmentation": SQUARE}],
    }


def read(folder, content, encoding="utf-8"):
    text = json.dumps(content, ensure_ascii=False, indent=1).replace("\n", "\r\n")
    (folder / "set.json").write_bytes(text.encode(encoding))
    return coco.read_data_set(folder / "set.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["Images\\花椒.png", "images/花椒.PNG", ".\\Images\\..\\Images\\花椒.png"])
def test_files_as_windows_saves_them(tmp_path, content, encoding, name):
    content["images"][0]["file_name"] = name
    (photo,) = read(tmp_path, content, encoding).photos
    assert photo.path.resolve() == tmp_path / "Images" / "花椒.png"
    assert [(label.class_name, rle.area(label.mask)) for label in photo.labels] == [("花椒", 16)]


@pytest.mark.parametrize(
    ("section", "change", "cause"),
    [
        ("images", {"width": 8, "height": 10}, "EXIF"),
        ("images", {"file_name": "gone.png"}, "missing"),
        ("annotations", {"segmentation": []}, "has no mask"),
        ("annotations", {"segmentation": [[1, 2, 3, 4]]}, "three or more"),
        ("annotations", {"segmentation": [[0, 0, 1e12, 0, 5, 5]]}, "segmentation"),
        ("annotations", {"segmentation": {"size": [8, 10], "counts": [5, 5]}}, "damaged"),
        ("annotations", {"category_id": 1}, "does not list"),
    ],
)
def test_faults_are_named(tmp_path, content, section, change, cause):
    content[section][0] |= change
    with pytest.raises(ZbError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "data", [b"", b"[]", b"[" * 100000, "花椒".encode("gbk")], ids=["empty", "list", "deep", "gbk"]
)
def test_other_files_are_refused(tmp_path, data):
    (tmp_path / "set.json").write_bytes(data)
    with pytest.raises(ZbError, match=r"not JSON|not a COCO"):
        coco.read_data_set(tmp_path / "set.json")


def test_the_real_grape_labels(reference_data):
    data = coco.read_data_set(reference_data / "grapes" / "test.json")
    assert (data.classes, len(data.photos), sum(len(photo.labels) for photo in data.photos)) == (("cluster",), 27, 408)
