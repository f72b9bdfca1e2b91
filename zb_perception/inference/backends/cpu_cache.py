"""Networks that OpenVINO has compiled, which load four times as fast as they compile.

They are stored here, and not under OpenVINO's CACHE_DIR, to get the engines' checksum and a bounded number of files.
"""

import hashlib
import io
from contextlib import suppress
from typing import Any

import cv2

from zb_perception.inference.backends import cache_files
from zb_perception.inference.backends.telemetry import import_openvino

KEPT_FILES = 16


def compile_network(core: Any, graph: bytes, config: dict[str, Any]) -> Any:
    """Compile a serialised ONNX graph for this CPU."""
    return core.compile_model(core.read_model(graph), "CPU", config)


def compile_once(core: Any, graph: bytes, config: dict[str, Any]) -> Any:
    """Do as `compile_network`, through the cache. A cache that cannot be used costs only time."""
    machine = import_openvino().__version__, core.get_property("CPU", "FULL_DEVICE_NAME"), cv2.getCPUFeaturesLine()
    key = hashlib.sha256(repr((machine, config)).encode())
    key.update(graph)
    path = cache_files.folder("cpu") / f"{key.hexdigest()[:32]}.blob"
    with suppress(OSError, RuntimeError):
        if stored := cache_files.read(path):
            return core.import_model(io.BytesIO(stored), "CPU", config)
    compiled = compile_network(core, graph, config)
    with suppress(OSError, RuntimeError):
        cache_files.write(path, compiled.export_model().getvalue())
        for oldest in sorted(path.parent.glob("*.blob"), key=lambda file: file.stat().st_mtime)[:-KEPT_FILES]:
            oldest.unlink()
    return compiled
