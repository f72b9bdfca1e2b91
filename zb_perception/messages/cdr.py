"""ROS messages and their bytes, with no ROS installed. The node and the bags share them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from zb_perception.errors import ZbError
from zb_perception.messages.layouts import LAYOUTS


@dataclass(frozen=True)
class Serialised:
    """A message that is CDR already. It may stand in for one wherever that is only to be serialised."""

    __msgtype__: str
    data: bytes


@cache
def typestore() -> Typestore:
    """Return the message types of Jazzy and of vision_msgs. Those that we use are the same in every distribution."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, fields in LAYOUTS["vision_msgs"].items():
        store.register(get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}"))
    return store


def _default(kind: Nodetype, detail: Any) -> Callable[[], Any]:
    if kind == Nodetype.NAME:
        return partial(message, detail)
    if kind == Nodetype.BASE:
        return {"string": str, "bool": bool}.get(detail[0], int)
    (inner, element), count = detail
    numeric = inner == Nodetype.BASE and element[0] != "string"
    return partial(np.zeros, count * (kind == Nodetype.ARRAY), element[0]) if numeric else list


@cache
def _layout(type_name: str) -> tuple[type, list[tuple[str, Callable[[], Any]]]]:
    store = typestore()
    defaults = {name: _default(*kind) for name, kind in store.fielddefs[type_name][1]}
    if type_name == "geometry_msgs/msg/Quaternion":
        defaults["w"] = lambda: 1.0
    return store.types[type_name], list(defaults.items())


def message(type_name: str, **fields: Any) -> Any:
    """Build a message. As in rclpy, fields that are not given are zero or empty, and a rotation is the identity."""
    kind, defaults = _layout(type_name)
    return kind(**fields, **{name: make() for name, make in defaults if name not in fields})


@cache
def maker(type_name: str) -> Any:
    """Return a message class, which takes all its fields in order. It is quicker than `message`."""
    return typestore().types[type_name]


def header(stamp_ns: int, frame_id: str) -> Any:
    """Build a std_msgs/Header."""
    return maker("std_msgs/msg/Header")(maker("builtin_interfaces/msg/Time")(*divmod(stamp_ns, 10**9)), frame_id)


def serialise(content: Any) -> memoryview:
    """Serialise a message to CDR, as DDS sends it."""
    if isinstance(content, Serialised):
        return memoryview(content.data)
    return typestore().serialize_cdr(content, content.__msgtype__)


def as_cdr(data: bytes, type_name: str, *, ros1: bool) -> bytes:
    """Return a bag's message as CDR, converting it if it is from ROS 1."""
    return bytes(serialise(deserialise(data, type_name, ros1=True))) if ros1 else data


def deserialise(data: bytes, type_name: str, *, ros1: bool = False) -> Any:
    """Deserialise a message, whose arrays are views of `data`. Raise `ZbError` if it is damaged."""
    store = typestore()
    try:
        return store.deserialize_cdr(store.ros1_to_cdr(data, type_name) if ros1 else memoryview(data), type_name)
    except Exception as error:  # The generated readers fail in many ways on bytes that are not theirs.
        raise ZbError(f"a message is damaged, or is no {type_name}") from error


def stamp_ns(header: Any) -> int:
    """Return a header's stamp in nanoseconds."""
    return int(header.stamp.sec * 10**9 + header.stamp.nanosec)
