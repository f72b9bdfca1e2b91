"""The model file: one ONNX graph, with its ModelInfo and a checksum of its weights as metadata."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from zb_perception.errors import ZbError
from zb_perception.inference import compact
from zb_perception.inference.backend import INPUT_NAME, Outputs
from zb_perception.inference.model_info import FORMAT_VERSION, ModelInfo
from zb_perception.inference.operators import foreign_operators

_INFO_KEY, _CHECKSUM_KEY = "zb_perception", "zb_perception_checksum"
_MAX_BYTES = 2**31 - 1


@dataclass(frozen=True)
class Model:
    graph: onnx.ModelProto
    info: ModelInfo
    sha256: str


def _checksum(graph: onnx.ModelProto, info_json: str) -> str:
    """Over values rather than protobuf's encoding of them, which its versions need not agree on."""
    digest = hashlib.sha256(info_json.encode())
    for tensor in graph.graph.initializer:
        digest.update(tensor.raw_data)
    for node in graph.graph.node:
        digest.update(repr((node.op_type, list(node.input), list(node.output))).encode())
    return digest.hexdigest()


def serialise(graph: onnx.ModelProto, info: ModelInfo) -> bytes:
    info_json = info.model_dump_json()
    onnx.helper.set_model_props(graph, {_INFO_KEY: info_json, _CHECKSUM_KEY: _checksum(graph, info_json)})
    return graph.SerializeToString()


def parse_model(data: bytes) -> Model:
    try:
        graph = onnx.ModelProto.FromString(data)
        metadata = {entry.key: entry.value for entry in graph.metadata_props}
        version = json.loads(metadata[_INFO_KEY])["format_version"]
    except (DecodeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise ZbError("damaged, or not a model file from `zb export`") from error
    if version != FORMAT_VERSION:
        raise ZbError(f"model format {version}, but this release reads format {FORMAT_VERSION}")
    if metadata.get(_CHECKSUM_KEY) != _checksum(graph, metadata[_INFO_KEY]):
        raise ZbError("damaged: its contents do not match their checksum")
    # Either could make a runtime open other files, or load a plugin.
    tensors = [*graph.graph.initializer, *(a.t for node in graph.graph.node for a in node.attribute)]
    if any(tensor.external_data for tensor in tensors) or graph.functions or foreign_operators(graph):
        raise ZbError("refers to other files or to operators that `zb export` never writes")
    names = [value.name for value in (*graph.graph.input, *graph.graph.output)]
    if names != [INPUT_NAME, *Outputs._fields]:
        raise ZbError(f"has the inputs and outputs {names}, not those of a model from `zb export`")
    info = ModelInfo.parse(metadata[_INFO_KEY].encode(), source="metadata")
    compact.widen(graph.graph)
    return Model(graph, info, hashlib.sha256(data).hexdigest())


def read_model(path: Path) -> Model:
    try:
        if not path.is_file():
            raise ZbError("no such file")
        if path.stat().st_size > _MAX_BYTES:
            raise ZbError("larger than the limit of 2 GiB")
        return parse_model(path.read_bytes())
    except (ZbError, OSError) as error:
        raise ZbError(f"model {path}: {error}") from error
