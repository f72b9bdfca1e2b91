import drawings
import numpy as np
import onnx
import pytest
from helpers import zb_json

from zb_perception import Segmenter, ZbError
from zb_perception.inference.backends.cpu import int8_is_fast
from zb_perception.inference.graph import int8
from zb_perception.inference.model_file import read_model
from zb_training.export import calibration
from zb_training.export.exporter import export

pytestmark = pytest.mark.skipif(not int8_is_fast(), reason="int8 needs x86_64")


@pytest.fixture(scope="module")
def calibrated(run, train_set, tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "model.onnx"
    return path, zb_json("export", run, "--out", path, "--int8", train_set)["scores"]


def test_int8_finds_what_fp32_finds(calibrated, model):
    path, scores = calibrated
    assert scores["int8"]["mask_ap50"] == pytest.approx(scores["fp32"]["mask_ap50"], abs=0.02)
    assert scores["int8"] != scores["fp32"]
    fast, exact = Segmenter(path, "cpu"), Segmenter(path, "cpu", precision="fp32")
    assert ("int8" in fast.backend, "fp32" in exact.backend) == (True, True)
    image = drawings.scene(np.random.default_rng(3))[0]
    np.testing.assert_array_equal(exact(image).boxes, Segmenter(model, "cpu", precision="fp32")(image).boxes)
    assert drawings.iou(fast(image).label_image() > 0, exact(image).label_image() > 0) > 0.9


def test_the_rounded_graph_is_valid_and_its_ranges_are_under_the_checksum(calibrated, tmp_path):
    loaded = read_model(calibrated[0])
    onnx.checker.check_model(int8.to_int8(loaded.graph, loaded.int8_ranges), full_check=True)
    (tmp_path / "model.onnx").write_bytes(calibrated[0].read_bytes().replace(b":[0.0,", b":[0.1,", 1))
    with pytest.raises(ZbError, match="checksum"):
        read_model(tmp_path / "model.onnx")


@pytest.mark.slow
def test_int8_that_costs_accuracy_is_not_written(calibrated, run, val_set, tmp_path, monkeypatch):
    coarse = {name: (200 * low, 200 * high) for name, (low, high) in read_model(calibrated[0]).int8_ranges.items()}
    monkeypatch.setattr(calibration, "_ranges", lambda *_: coarse)
    with pytest.raises(ZbError, match="would lower mask AP"):
        export(run, tmp_path / "model.onnx", int8=val_set)
    assert not list(tmp_path.iterdir())
