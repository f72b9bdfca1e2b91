"""ROS messages and their bytes, with no ROS installed. The node and the bags share them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from zb_perception.errors import ZbError
from zb_perception.io.message_layouts import LAYOUTS


@cache
def typestore() -> Typestore:
    """The types that this package uses have the same layout in Humble."""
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
    """As in rclpy, fields that are not given are zero or empty, and a rotation is none."""
    kind, defaults = _layout(type_name)
    return kind(**fields, **{name: make() for name, make in defaults if name not in fields})


@cache
def maker(type_name: str) -> Any:
    """The type itself, which takes all its fields in their order. For what is made hundreds of times a frame."""
    return typestore().types[type_name]


def header(stamp_ns: int, frame_id: str) -> Any:
    return maker("std_msgs/msg/Header")(maker("builtin_interfaces/msg/Time")(*divmod(stamp_ns, 10**9)), frame_id)


def serialise(content: Any) -> memoryview:
    return typestore().serialize_cdr(content, content.__msgtype__)


def as_cdr(data: bytes, type_name: str, *, ros1: bool) -> bytes:
    return bytes(serialise(deserialise(data, type_name, ros1=True))) if ros1 else data


def deserialise(data: bytes, type_name: str, *, ros1: bool = False) -> Any:
    """Arrays are views of `data`."""
    store = typestore()
    try:
        return store.deserialize_cdr(store.ros1_to_cdr(data, type_name) if ros1 else memoryview(data), type_name)
    except Exception as error:  # The generated readers fail in many ways on bytes that are not theirs.
        raise ZbError(f"a message is damaged, or is no {type_name}") from error
