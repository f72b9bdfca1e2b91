"""Whether this computer has an NVIDIA GPU, told without the libraries that are needed to use one."""

import ctypes
from importlib.util import find_spec
from pathlib import Path

_ROOT = Path("/")
_NVIDIA_PCI_VENDOR, _DISPLAY_PCI_CLASS = "0x10de", "0x03"


def is_jetson() -> bool:
    """Return whether this computer is an NVIDIA Jetson."""
    return any((_ROOT / name).exists() for name in ("etc/nv_tegra_release", "dev/nvgpu", "dev/nvhost-gpu"))


def _has_pci_card() -> bool:
    return any(
        vendor.read_text().startswith(_NVIDIA_PCI_VENDOR)
        and vendor.with_name("class").read_text().startswith(_DISPLAY_PCI_CLASS)
        for vendor in _ROOT.glob("sys/bus/pci/devices/*/vendor")
    )


def _has_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def gpu_expected() -> bool:
    """Return whether there is an NVIDIA GPU, or a driver or TensorRT which says that there should be one."""
    return is_jetson() or _has_pci_card() or _has_driver() or find_spec("tensorrt") is not None
