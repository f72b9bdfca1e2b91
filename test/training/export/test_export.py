import subprocess
import sys

import drawings
import numpy as np
import onnx
import pytest

from zb_perception import Segmenter, ZbError
from zb_training.export import exporter
from zb_training.weights import read_weights


def test_a_graph_that_differs_from_torch_is_not_written(run, model, tmp_path, monkeypatch):
    graph = onnx.load(model)
    weights = next(tensor for tensor in graph.graph.initializer if tensor.name.endswith("kernel.bias"))
    weights.raw_data = (onnx.numpy_helper.to_array(weights) + np.float32(0.1)).tobytes()
    monkeypatch.setattr(exporter, "to_onnx", lambda _: graph)
    with pytest.raises(ZbError, match="does not reproduce"):
        exporter.export(run, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_run_exports_for_a_portrait_camera(run, tmp_path):
    exporter.export(
        run,
        tmp_path / "portrait.onnx",
        "last",
        overrides={"input_size": [192, 128], "score_threshold": 0.6, "class_thresholds.upright": 0.7},
    )
    segmenter, disc = Segmenter(tmp_path / "portrait.onnx"), drawings.disc((60, 160), 12, (192, 128))
    assert (segmenter.info.input_size, segmenter.info.score_thresholds) == ((192, 128), (0.6, 0.7))
    assert drawings.iou(segmenter(drawings.paint(np.random.default_rng(0), [], [disc], (192, 128))).mask(0), disc) > 0.8


def test_refusals(run, model, tmp_path):
    with pytest.raises(ZbError, match="already exists"):
        exporter.export(run, model)
    with pytest.raises(ZbError, match="only these can change"):
        exporter.export(run, tmp_path / "model.onnx", overrides={"box_head.margin": 0})
    with pytest.raises(ZbError, match="not among the classes"):
        exporter.export(run, tmp_path / "model.onnx", overrides={"class_thresholds": {"clustre": 0.5}})
    with pytest.raises(ZbError, match="not a training run"):
        exporter.export(tmp_path, tmp_path / "model.onnx")


@pytest.mark.slow
def test_half_weights_halve_the_file_and_keep_the_detections(run, model, tmp_path):
    exporter.export(run, tmp_path / "half.onnx", half=True, weights=tmp_path / "weights.safetensors")
    assert (tmp_path / "half.onnx").stat().st_size < 0.6 * model.stat().st_size
    onnx.checker.check_model(tmp_path / "half.onnx")
    frame = drawings.paint(np.random.default_rng(0), [], [drawings.disc((60, 60), 12, (128, 192))], (128, 192))
    half, full = (Segmenter(path, precision="fp32")(frame) for path in (tmp_path / "half.onnx", model))
    assert half.scores == pytest.approx(full.scores, abs=0.01)
    assert drawings.iou(half.mask(0), full.mask(0)) > 0.97
    assert read_weights(tmp_path / "weights.safetensors").info == Segmenter(model).info


@pytest.mark.parametrize("step", ["exporter.parity.compare", "os.fsync"])
def test_a_killed_export_leaves_no_model_file(run, model, tmp_path, step):
    script = f"""
import os, onnx, pathlib
from zb_training.export import exporter
exporter.to_onnx = lambda _: onnx.load({str(model)!r})
{step} = lambda *_, **__: os.kill(os.getpid(), 9)
exporter.export(pathlib.Path({str(run)!r}), pathlib.Path("model.onnx"))
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    # The hidden scratch file exists only while its bytes go to the disk.
    assert [path.name[0] for path in tmp_path.iterdir()] == ["."] * (step == "os.fsync")
