from concurrent.futures import ThreadPoolExecutor

import cv2
import drawings
import numpy as np
import onnx
import pytest
from helpers import has_gpu, zb_json

from zb_perception import Segmenter, ZbError
from zb_perception.inference.model_file import read_model, serialise


@pytest.fixture(scope="module")
def segmenter(model):
    return Segmenter(model, "cpu")


def best_ious(instances, masks):
    return [max((drawings.iou(instances.mask(i), mask) for i in range(len(instances))), default=0) for mask in masks]


@pytest.mark.parametrize("pair", [drawings.crossing, drawings.parallel])
def test_3_px_diagonals_come_out_as_separate_instances(segmenter, pair):
    rng, recovered = np.random.default_rng(7), 0
    for _ in range(30):
        lines = pair(rng)
        instances = segmenter(drawings.paint(rng, lines))
        recovered += instances.class_names == ("upright", "upright") and min(best_ious(instances, lines)) > 0.5
    assert recovered >= 27


@pytest.mark.parametrize("size_hw", [(128, 192), (720, 1280), (481, 639), (1000, 700)])
def test_results_lie_in_the_frames_own_grid(segmenter, size_hw):
    scale = max(size_hw[0] / 128, size_hw[1] / 192)
    centre, radius = np.array([size_hw[1] * 0.7, size_hw[0] * 0.3]), 13 * scale
    truth = drawings.disc(centre, radius, size_hw)
    instances = segmenter(drawings.paint(np.random.default_rng(0), [], [truth], size_hw))
    index = instances.class_names.index("cluster")
    assert instances.label_image().shape == size_hw
    assert drawings.iou(instances.mask(index), truth) > 0.8
    np.testing.assert_allclose(instances.boxes[index], [*centre - radius, *centre + radius], atol=3 * scale)


def test_an_empty_frame_gives_nothing(segmenter):
    instances = segmenter(drawings.paint(np.random.default_rng(0), []))
    assert (instances.boxes.shape, instances.label_image().any(), instances.overflow) == ((0, 4), False, False)


def test_a_frame_with_more_objects_than_slots_says_so(segmenter):
    discs = [drawings.disc((x, y), 8) for x in range(14, 192, 27) for y in range(14, 128, 25)]
    assert segmenter(drawings.paint(np.random.default_rng(0), [], discs)).overflow
    assert not segmenter(drawings.paint(np.random.default_rng(0), [], discs[:2])).overflow


def test_the_back_ends_agree(segmenter, model, run):
    image = drawings.scene(np.random.default_rng(3))[0]
    exact, by_torch = Segmenter(model, "cpu", precision="fp32")(image), Segmenter(run, precision="fp32")(image)
    masks = [exact.mask(i) for i in range(len(exact))]
    assert exact.class_names == by_torch.class_names != ()
    np.testing.assert_allclose(exact.boxes, by_torch.boxes, atol=0.1)
    assert min(best_ious(by_torch, masks)) > 0.98
    assert min(best_ious(segmenter(image), masks)) > 0.8


def test_threads_and_views_get_their_own_results(segmenter):
    images = [drawings.scene(np.random.default_rng(seed))[0] for seed in range(8)]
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


def test_a_named_back_end_is_never_swapped_for_another(model, run):
    for path, backend, cause in (
        (model, "torch", "training run"),
        (run, "cpu", "zb export"),
        (model, "gpu", "unknown"),
    ):
        with pytest.raises(ZbError, match=cause):
            Segmenter(path, backend)


@pytest.mark.skipif(has_gpu(), reason="this computer has a GPU")
def test_without_a_gpu_auto_takes_the_cpu_and_tensorrt_fails(model):
    assert Segmenter(model).backend.startswith("cpu (OpenVINO")
    with pytest.raises(ZbError, match=r"no NVIDIA GPU|cannot import TensorRT"):
        Segmenter(model, "tensorrt")


def flip_a_bit(data):
    return data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-5000], flip_a_bit])
def test_a_damaged_model_is_refused(model, tmp_path, damage):
    (tmp_path / "model.onnx").write_bytes(damage(model.read_bytes()))
    with pytest.raises(ZbError, match="damaged"):
        Segmenter(tmp_path / "model.onnx")


def test_a_model_from_a_later_release_is_named_as_such(model, tmp_path):
    loaded = read_model(model)
    (tmp_path / "new.onnx").write_bytes(serialise(loaded.graph, loaded.info.model_copy(update={"format_version": 3})))
    with pytest.raises(ZbError, match="model format 3"):
        Segmenter(tmp_path / "new.onnx")


def test_a_model_cannot_reach_for_other_files(model, tmp_path):
    loaded = read_model(model)
    onnx.external_data_helper.set_external_data(loaded.graph.graph.initializer[0], "other.bin")
    (tmp_path / "model.onnx").write_bytes(serialise(loaded.graph, loaded.info))
    with pytest.raises(ZbError, match="other files"):
        Segmenter(tmp_path / "model.onnx")


def test_the_file_describes_itself_and_holds_no_local_path(model, run):
    info = zb_json("info", model)
    assert (info["classes"], info["input_size"], info["provenance"]["images"]) == (
        ["cluster", "upright"],
        [128, 192],
        200,
    )
    assert info == zb_json("info", run)
    assert b"site-packages" not in model.read_bytes()
