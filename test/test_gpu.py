"""Tests on a real GPU: pytest -m gpu."""

import drawings
import numpy as np
import pytest
from helpers import QUICK, as_options, has_gpu, zb_json

from zb_perception import Segmenter, ZbError
from zb_perception.inference.backends import parity
from zb_perception.inference.backends.tensorrt import system

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not has_gpu(), reason="no NVIDIA GPU")]
FRAMES = [drawings.scene(np.random.default_rng(seed))[0] for seed in range(8)]


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_an_engine_builds_agrees_and_segments(model, val_set, precision):
    try:
        system.import_tensorrt()
    except ZbError as error:
        pytest.skip(str(error))
    assert zb_json("engine", model, "--precision", precision, "--frames", val_set.parent)["check"]["passed"]
    engine = Segmenter(model, "tensorrt", precision="fp32" if precision == "fp32" else "auto")
    assert precision in engine.backend
    for frame in FRAMES:
        assert drawings.iou(engine(frame).label_image() > 0, Segmenter(model, "cpu")(frame).label_image() > 0) > 0.85


@pytest.mark.parametrize("exact", [False, True])
def test_the_torch_cuda_graph_agrees_with_the_cpu(run, exact):
    from zb_training.run import Run
    from zb_training.torch_backend import CudaGraphBackend, TorchBackend

    (on_cpu, info), (on_gpu, _) = Run.open(run).load(), Run.open(run).load()
    assert parity.compare(TorchBackend(on_cpu), CudaGraphBackend(on_gpu, exact=exact), info, FRAMES, exact=False).passed


def test_training_on_cuda(train_set, val_set, tmp_path):
    options = "--data", train_set, "--val", val_set, "--out", tmp_path / "run", "--device", "cuda", *as_options(QUICK)
    assert zb_json("train", "lite", *options)["steps"] == 4
    assert "CPU" not in zb_json("info", tmp_path / "run")["provenance"]["hardware"]
