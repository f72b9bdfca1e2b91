"""The inventory as a Detection3DArray. Of thousands of entries few change, so each is serialised only once."""

from collections.abc import Sequence
from typing import Any

from zb_perception.messages import cdr
from zb_perception.messages.targets import detection
from zb_perception.targets.target import Target

_TYPE = "vision_msgs/msg/Detection3DArray"
# CDR aligns each number to its own size, counted from the end of a prefix of four bytes.
_PREFIX_BYTES, _COUNT_BYTES = 4, 4


def _array(header: Any, detections: list[Any]) -> bytes:
    return bytes(cdr.serialise(cdr.message(_TYPE, header=header, detections=detections)))


class InventoryMessages:
    """Builds the messages of one inventory."""

    def __init__(self) -> None:
        self._known: dict[tuple[Target, str], dict[int, bytes]] = {}
        """The bytes of each entry, by their alignment in the message."""

    def __call__(self, header: Any, entries: Sequence[Target]) -> cdr.Serialised:
        """Return the message of `entries`, which are in the header's frame."""
        keys = [(entry, header.frame_id) for entry in entries]
        self._known = {key: self._known.get(key, {}) for key in keys}
        data = bytearray(_array(header, []))
        data[-_COUNT_BYTES:] = len(entries).to_bytes(_COUNT_BYTES, "little" if data[1] else "big")
        for entry, frame_id in keys:
            data += bytes(-len(data) % 4)
            offset, known = (len(data) - _PREFIX_BYTES) % 8, self._known[entry, frame_id]
            if offset not in known:
                # A name of the right length before it gives it the same alignment in a message of its own.
                padding = cdr.header(0, "" if offset else "four")
                known[offset] = _array(padding, [detection(frame_id, entry)])[len(_array(padding, [])) :]
            data += known[offset]
        return cdr.Serialised(_TYPE, bytes(data))
