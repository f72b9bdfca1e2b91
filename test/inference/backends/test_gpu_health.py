"""A computer whose NVIDIA GPU cannot be used says what to install."""

import sys
from types import SimpleNamespace

import pytest

from zb_perception import Segmenter, ZbError
from zb_perception.apps.doctor.computer import check_backend
from zb_perception.inference.backends.tensorrt import hardware, system
from zb_perception.pipeline.settings import Settings

JETSON = {"etc/nv_tegra_release": "# R36"}
CARD = {"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x030200\n"}


@pytest.fixture
def computer(tmp_path, monkeypatch):
    """Makes a computer of the given files, with no driver and no library for a GPU."""

    def make(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(hardware, "_ROOT", tmp_path)
    monkeypatch.setattr(hardware, "_has_driver", lambda: False)
    for name in ("tensorrt", "tensorrt_rtx", "cuda.bindings.driver"):
        monkeypatch.setitem(sys.modules, name, None)
    return make


@pytest.mark.parametrize(("files", "fix"), [(JETSON, "python3-libnvinfer"), (CARD, "pip install --upgrade tensorrt")])
def test_all_that_is_missing_is_named_at_once(computer, files, fix):
    computer(files)
    finding = next(check_backend(Settings()))
    assert (finding.level, "cuda-bindings" in finding.fix, fix in finding.fix) == ("warn", True, True)


def test_the_tensorrt_of_jetpack_6_0_is_a_fault(computer, monkeypatch):
    computer(JETSON)
    monkeypatch.setitem(sys.modules, "tensorrt", SimpleNamespace(__version__="8.6.2"))
    with pytest.raises(ZbError, match=r"8\.6\.2 is older than 10\.3: install JetPack 6\.1") as raised:
        system.open_system()
    assert not isinstance(raised.value, system.NoGpuError)


def test_there_is_no_fault_with_no_gpu_or_where_the_cpu_is_asked_for(computer):
    computer(CARD | {"sys/bus/pci/devices/0/vendor": "0x8086\n"})
    assert Segmenter().gpu_fault == ""
    computer(JETSON)
    assert Segmenter(backend="cpu").gpu_fault == ""
