from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnx
import pytest
from helpers import has_gpu
from passes import photos

from zb_perception import Segmenter, ZbError
from zb_perception.inference.model_file import read_model, serialise
from zb_perception.shipped import STARTER_MODEL


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(STARTER_MODEL, "cpu")


def test_threads_and_views_get_their_own_results(segmenter):
    images = photos() * 3
    views = [cv2.cvtColor(image, cv2.COLOR_RGB2BGR)[..., ::-1] for image in images]
    with ThreadPoolExecutor(4) as pool:
        for image, instances in zip(images, list(pool.map(segmenter, views)), strict=True):
            np.testing.assert_array_equal(instances.label_image(), segmenter(image).label_image())


@pytest.mark.parametrize(
    "frame", [None, np.zeros((8, 8), np.uint8), np.zeros((8, 8, 3)), np.zeros((0, 8, 3), np.uint8)]
)
def test_bad_frames_are_refused(segmenter, frame):
    with pytest.raises(ZbError, match=r"expected an RGB|empty"):
        segmenter(frame)


@pytest.mark.skipif(has_gpu(), reason="this computer has a GPU")
def test_without_a_gpu_auto_takes_the_cpu_and_tensorrt_fails():
    assert Segmenter(STARTER_MODEL).backend.startswith("cpu (OpenVINO")
    with pytest.raises(ZbError, match=r"no NVIDIA GPU|cannot import TensorRT"):
        Segmenter(STARTER_MODEL, "tensorrt")


def flip_a_bit(data):
    return data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-5000], flip_a_bit])
def test_a_damaged_model_is_refused(tmp_path, damage):
    (tmp_path / "model.onnx").write_bytes(damage(STARTER_MODEL.read_bytes()))
    with pytest.raises(ZbError, match="damaged"):
        Segmenter(tmp_path / "model.onnx")


def test_a_model_from_a_later_release_is_named_as_such(tmp_path):
    loaded = read_model(STARTER_MODEL)
    (tmp_path / "new.onnx").write_bytes(serialise(loaded.graph, loaded.info.model_copy(update={"format_version": 4})))
    with pytest.raises(ZbError, match="model format 4"):
        Segmenter(tmp_path / "new.onnx")


def test_a_model_cannot_reach_for_other_files(tmp_path):
    loaded = read_model(STARTER_MODEL)
    onnx.external_data_helper.set_external_data(loaded.graph.graph.initializer[0], "other.bin")
    (tmp_path / "model.onnx").write_bytes(serialise(loaded.graph, loaded.info))
    with pytest.raises(ZbError, match="other files"):
        Segmenter(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("real_instances", "trusted"),
    [
        ({}, set()),
        ({"cluster": 5000, "upright": 1, "retained": 1}, set()),
        ({"upright": 500, "centripetal": 500, "retained": 49}, set()),
        ({"upright": 50, "centripetal": 49, "retained": 50}, {"upright"}),
    ],
)
def test_a_cut_needs_real_instances_of_its_class_and_of_retained(tmp_path, real_instances, trusted):
    loaded = read_model(STARTER_MODEL)
    provenance = loaded.info.provenance.model_copy(update={"synthetic_only": False, "real_instances": real_instances})
    (path := tmp_path / "m.onnx").write_bytes(
        serialise(loaded.graph, loaded.info.model_copy(update={"provenance": provenance}))
    )
    found = Segmenter(path, "cpu")(photos()[0])
    lacking = {name: trust.lacks_real_instances for name, trust in zip(found.class_names, found.trusts, strict=True)}
    assert {"upright", "centripetal"} <= set(lacking)
    assert {name for name in ("upright", "centripetal") if not lacking[name]} == trusted


def test_a_frame_with_more_objects_than_slots_says_so():
    segmenter, photo = Segmenter(STARTER_MODEL, "cpu"), photos()[0]
    few = segmenter(photo)
    x0, y0, x1, y1 = few.boxes[few.class_names.index("cluster")].round().astype(int)
    cluster = cv2.resize(photo[y0 - 8 : y1 + 8, x0 - 8 : x1 + 8], (48, 48))
    crowd = segmenter(np.tile(cluster, (8, 13, 1)))
    assert (few.overflow, crowd.overflow, len(crowd) > 50) == (False, True, True)
