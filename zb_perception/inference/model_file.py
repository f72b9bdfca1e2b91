"""The model file: one ONNX graph, with its ModelInfo, any int8 ranges and a checksum as metadata."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from pydantic import FiniteFloat

from zb_perception.common.formats import check_format_version
from zb_perception.common.schema import Schema
from zb_perception.errors import ZbError
from zb_perception.inference.backends.interface import INPUT_NAME, output_names
from zb_perception.inference.graph import half_weights
from zb_perception.inference.graph.int8 import Ranges
from zb_perception.inference.graph.operators import foreign_operators
from zb_perception.inference.model_info import FORMAT_VERSION, ModelInfo

_INFO_KEY, _INT8_KEY, _CHECKSUM_KEY = "zb_perception", "zb_perception_int8", "zb_perception_checksum"
_BLANK_CHECKSUM = "#" * 64
_MAX_BYTES = 2**31 - 1


@dataclass(frozen=True)
class Model:
    """A model file's contents, with the SHA-256 of its bytes."""

    graph: onnx.ModelProto
    info: ModelInfo
    sha256: str
    int8_ranges: Ranges = field(default_factory=dict)


class _Int8(Schema):
    ranges: dict[str, tuple[FiniteFloat, FiniteFloat]]


def _file_checksum(data: bytes, stored: bytes) -> bytes:
    """Hash every byte of a model file but the last occurrence of `stored`, which is the checksum itself."""
    start, view = data.rfind(stored), memoryview(data)
    digest = hashlib.sha256(view[:start])
    digest.update(view[start + len(stored) :])
    return digest.hexdigest().encode()


def _values_checksum(graph: onnx.ModelProto, metadata: dict[str, str]) -> str:
    """Return the checksum of formats 1 and 2, which leaves out attributes and shapes."""
    digest = hashlib.sha256((metadata[_INFO_KEY] + metadata.get(_INT8_KEY, "")).encode())
    for tensor in graph.graph.initializer:
        digest.update(tensor.raw_data)
    for node in graph.graph.node:
        digest.update(repr((node.op_type, list(node.input), list(node.output))).encode())
    return digest.hexdigest()


def serialise(graph: onnx.ModelProto, info: ModelInfo, int8_ranges: Ranges | None = None) -> bytes:
    """Return the bytes of a model file. The metadata is added to `graph` in place."""
    metadata = {_INFO_KEY: info.model_dump_json()}
    if int8_ranges:
        metadata[_INT8_KEY] = _Int8(ranges=dict(int8_ranges)).model_dump_json()
    onnx.helper.set_model_props(graph, metadata | {_CHECKSUM_KEY: _BLANK_CHECKSUM})
    graph.metadata_props[-1].value = _file_checksum(graph.SerializeToString(), _BLANK_CHECKSUM.encode()).decode()
    return graph.SerializeToString()


def parse_model(data: bytes) -> Model:
    """Read a model file's bytes. Raise `ZbError` if it is damaged, too new, or could load other files or code."""
    try:
        graph = onnx.ModelProto.FromString(data)
        metadata = {entry.key: entry.value for entry in graph.metadata_props}
        version = json.loads(metadata[_INFO_KEY])["format_version"]
        stored = metadata[_CHECKSUM_KEY].encode()
        intact = stored == _file_checksum(data, stored) or stored == _values_checksum(graph, metadata).encode()
    except (DecodeError, AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise ZbError("damaged, or not a model file from `zb export`") from error
    check_format_version("model", version, FORMAT_VERSION)
    if not intact:
        raise ZbError("damaged: its contents do not match their checksum")
    # Either could make a runtime open other files, or load a plugin.
    tensors = [*graph.graph.initializer, *(a.t for node in graph.graph.node for a in node.attribute)]
    if any(tensor.external_data for tensor in tensors) or graph.functions or foreign_operators(graph):
        raise ZbError("refers to other files or to operators that `zb export` never writes")
    info = ModelInfo.parse(metadata[_INFO_KEY].encode(), source="metadata")
    names = [value.name for value in (*graph.graph.input, *graph.graph.output)]
    if names != [INPUT_NAME, *output_names(info.mask_frame)]:
        raise ZbError(f"has the inputs and outputs {names}, not those of a model from `zb export`")
    ranges = _Int8.parse(metadata[_INT8_KEY].encode(), source="metadata").ranges if _INT8_KEY in metadata else {}
    try:
        half_weights.widen(graph.graph)
    except (KeyError, TypeError, ValueError) as error:
        raise ZbError("damaged: a tensor's values do not fit its shape or type") from error
    return Model(graph, info, hashlib.sha256(data).hexdigest(), ranges)


def read_model(path: Path) -> Model:
    """Read a model file. Raise `ZbError` naming the file and its fault."""
    try:
        if not path.is_file():
            raise ZbError("no such file")
        if path.stat().st_size > _MAX_BYTES:
            raise ZbError("larger than the limit of 2 GiB")
        return parse_model(path.read_bytes())
    except MemoryError:
        raise ZbError(f"model {path}: too large for this computer's memory") from None
    except (ZbError, OSError) as error:
        raise ZbError(f"model {path}: {error}") from error
