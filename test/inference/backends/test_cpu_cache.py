import cv2
import numpy as np
import pytest
from onnx import parser

from zb_perception import Segmenter
from zb_perception.apps.bench import demo_frames
from zb_perception.inference.backends import cpu_cache
from zb_perception.inference.backends.telemetry import import_openvino


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "zb_perception/cpu"


@pytest.fixture
def compilations(monkeypatch):
    calls, real = [], cpu_cache.compile_network
    monkeypatch.setattr(cpu_cache, "compile_network", lambda *arguments: calls.append(1) or real(*arguments))
    return calls


def added(amount):
    """What a cached network that adds `amount` makes of zero."""
    text = f'<ir_version: 9, opset_import: ["": 18]> g (float[1] x) => (float[1] y) <float[1] a = {{{amount}}}>'
    graph = parser.parse_model(text + "{y = Add(x, a)}").SerializeToString()
    network = cpu_cache.compile_once(import_openvino().Core(), graph, {"INFERENCE_PRECISION_HINT": "f32"})
    return network(np.zeros(1, np.float32))[0].item()


def test_a_second_start_compiles_nothing_and_finds_the_same(folder, compilations):
    frame = demo_frames(640)[4]
    first, second = (Segmenter(backend="cpu")(frame) for _ in range(2))
    assert len(compilations) == len(list(folder.iterdir())) > 0
    assert len(first) > 3
    assert np.array_equal(first.scores, second.scores)
    assert np.array_equal(first.label_image(), second.label_image())


def test_other_weights_and_another_cpu_get_their_own(folder, compilations, monkeypatch):
    assert [added(3), added(5), added(3), len(compilations)] == [3, 5, 3, 2]
    monkeypatch.setattr(cv2, "getCPUFeaturesLine", lambda: "SSE")
    assert [added(3), len(compilations)] == [3, 3]


def test_a_damaged_weight_is_not_used(folder):
    added(3)
    (path,) = folder.iterdir()
    three, seven = (np.float32(value).tobytes() for value in (3, 7))
    assert three in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(three, seven))
    assert added(3) == 3


def test_it_works_with_nowhere_to_write(folder):
    folder.parent.write_text("a file in the way")
    assert added(3) == 3


def test_the_oldest_files_go(folder, monkeypatch):
    monkeypatch.setattr(cpu_cache, "KEPT_FILES", 2)
    assert [added(amount) for amount in (2, 3, 4, 5)] == [2, 3, 4, 5]
    assert len(list(folder.iterdir())) == 2
