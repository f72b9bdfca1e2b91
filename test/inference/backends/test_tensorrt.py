import sys
from types import SimpleNamespace

import numpy as np
import pytest
import simulated_gpu
from helpers import has_gpu
from passes import photos

from zb_perception import Segmenter, ZbError
from zb_perception.inference.backends.tensorrt import cache, system
from zb_perception.inference.backends.tensorrt.builder import build_engine
from zb_perception.inference.model_file import read_model
from zb_perception.shipped import STARTER_MODEL

trt = simulated_gpu.trt
IMAGES = photos()


def test_the_real_builder_makes_engines_and_fp16_is_the_smaller():
    graph = read_model(STARTER_MODEL).graph
    half, full = (build_engine(trt, graph, precision, "8.6") for precision in ("fp16", "fp32"))
    assert 2e6 < len(half) < len(full) - 2e6


def test_the_real_builder_names_what_it_refuses():
    graph = read_model(STARTER_MODEL).graph
    with pytest.raises(ZbError, match=r"8\.6.*not 1\.0"):
        build_engine(trt, graph, "fp16", "1.0")
    graph.graph.node[-1].op_type = "Nonsense"
    with pytest.raises(ZbError, match="cannot parse"):
        build_engine(trt, graph, "fp32", "8.6")


def test_an_old_tensorrt_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", SimpleNamespace(__version__="8.6.1"))
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    with pytest.raises(ZbError, match=r"8\.6\.1 is older"):
        system.import_tensorrt()


@pytest.fixture
def rig(monkeypatch, tmp_path):
    """A simulated GPU. Plans are the name of their precision, and those in `rig.wrong` give blank masks."""
    if has_gpu():
        pytest.skip("the tests on the real GPU cover this")
    rig = SimpleNamespace(gpu=simulated_gpu.Driver(), builds=[], wrong=set(), cache=tmp_path)

    def build(_, graph, precision):
        rig.builds.append(precision)
        return precision.encode()

    def spoil(plan, outputs):
        return outputs._replace(masks=outputs.masks * 0 - 16) if plan.decode() in rig.wrong else outputs

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", rig.gpu)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(trt, "Runtime", simulated_gpu.runtime_class(rig.gpu, read_model(STARTER_MODEL).graph, spoil))
    monkeypatch.setattr(cache, "build_engine", build)
    return rig


def test_each_frame_is_one_graph_launch_and_closing_frees_everything(rig):
    segmenter, cpu = Segmenter(STARTER_MODEL), Segmenter(STARTER_MODEL, "cpu", precision="fp32")
    assert segmenter.backend.startswith("tensorrt")
    for image in IMAGES:
        rig.gpu.calls.clear()
        np.testing.assert_array_equal(segmenter(image).label_image(), cpu(image).label_image())
        assert rig.gpu.calls == ["cuCtxSetCurrent", "cuGraphLaunch", "cuStreamSynchronize"]
    segmenter.close()
    assert not rig.gpu.held


def test_a_failed_launch_gives_no_result_from_old_buffers(rig):
    segmenter = Segmenter(STARTER_MODEL, "tensorrt")
    segmenter(IMAGES[0])
    rig.gpu.failing = "cuGraphLaunch"
    with pytest.raises(ZbError, match="CUDA_ERROR_LAUNCH_FAILED"):
        segmenter(IMAGES[1])


def test_a_failed_start_frees_everything(rig):
    rig.gpu.failing = "cuGraphInstantiate"
    with pytest.raises(ZbError, match="cuGraphInstantiate"):
        Segmenter(STARTER_MODEL, "tensorrt")
    assert not rig.gpu.held


def test_an_engine_is_built_again_only_for_another_gpu_or_version_or_when_damaged(rig, monkeypatch):
    def builds():
        rig.builds.clear()
        Segmenter(STARTER_MODEL, "tensorrt").close()
        return len(rig.builds)

    assert (builds(), builds()) == (1, 0)
    (engine,) = rig.cache.rglob("*.engine")
    engine.write_bytes(engine.read_bytes()[:-1])
    assert (builds(), builds()) == (1, 0)
    rig.gpu.name = b"Another GPU"
    assert (builds(), builds()) == (1, 0)
    monkeypatch.setattr(trt, "__version__", "9.9")
    assert (builds(), builds()) == (1, 0)


def test_an_engine_that_disagrees_is_never_used_or_stored(rig):
    rig.wrong = {"fp16", "fp32"}
    with pytest.raises(ZbError, match="disagrees"):
        Segmenter(STARTER_MODEL, "tensorrt")
    assert not rig.gpu.held
    assert not list(rig.cache.rglob("*.engine"))
    assert Segmenter(STARTER_MODEL).backend.startswith("cpu")
    assert rig.builds == ["fp16", "fp32"]


def test_fp32_takes_over_where_fp16_is_wrong(rig):
    rig.wrong = {"fp16"}
    assert ", fp32, " in Segmenter(STARTER_MODEL, "tensorrt").backend


def test_a_later_failed_check_retires_the_stored_engine(rig):
    Segmenter(STARTER_MODEL, "tensorrt").close()
    rig.wrong = {"fp16"}
    with pytest.raises(ZbError, match="on 3 frames"):
        cache.CachedEngine(read_model(STARTER_MODEL), "fp16").build(IMAGES)
    assert not list(rig.cache.rglob("*.engine"))


def test_a_bad_build_does_not_cost_a_stored_engine_that_passes(rig, monkeypatch):
    Segmenter(STARTER_MODEL, "tensorrt").close()
    rig.wrong = {"bad"}
    monkeypatch.setattr(cache, "build_engine", lambda *_: b"bad")
    with pytest.raises(ZbError, match="stays in use"):
        cache.CachedEngine(read_model(STARTER_MODEL), "fp16").build(IMAGES)
    assert ", fp16, " in Segmenter(STARTER_MODEL, "tensorrt").backend
