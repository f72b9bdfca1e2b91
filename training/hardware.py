"""What this computer trains on."""

import os
import platform
from typing import Literal

import torch

from zb_perception.errors import ZbError

type Precision = Literal["32-true", "bf16-mixed", "16-mixed"]


def choose_device(wanted: str) -> str:
    """Resolve "auto" to "cuda" or "cpu". Raise `ZbError` if "cuda" is wanted and there is none."""
    if wanted == "cuda" and not torch.cuda.is_available():
        raise ZbError("--device cuda: torch finds no CUDA GPU")
    return ("cuda" if torch.cuda.is_available() else "cpu") if wanted == "auto" else wanted


def choose_precision(device: str) -> Precision:
    """Return Lightning's precision: mixed only where the hardware has it, since emulated bf16 is slower than fp32."""
    if device == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if torch.cpu.get_capabilities().get("avx512_bf16") else "32-true"


def cores() -> int:
    """Return the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def loader_workers(device: str) -> int:
    """Return the number of data loading processes. It is 0 on a CPU, where the network needs every core."""
    return min(cores() - 1, 12) if device == "cuda" else 0


def describe(device: str) -> str:
    """Name the hardware, for a model's provenance."""
    return torch.cuda.get_device_name() if device == "cuda" else f"{cores()} {platform.machine()} CPU cores"
