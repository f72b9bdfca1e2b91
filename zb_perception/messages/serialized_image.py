"""An image as it comes off the wire or out of a bag."""

from typing import Any, NamedTuple

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.messages.cdr import deserialise, stamp_ns
from zb_perception.messages.depth import compressed_to_metres, raw_to_metres
from zb_perception.messages.images import compressed_to_rgb, raw_to_rgb

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"


class SerializedImage(NamedTuple):
    """A raw or compressed image message, still serialised, so that a frame which is dropped is never decoded."""

    serialised: bytes
    type_name: str
    seconds: float = 0
    """When it came, on a steady clock."""
    ros1: bool = False
    topic: str = ""

    def message(self) -> Any:
        """Deserialise it, without decoding its pixels."""
        return deserialise(self.serialised, self.type_name, ros1=self.ros1)

    @property
    def stamp_ns(self) -> int:
        """The stamp in nanoseconds, or 0 if the message is damaged."""
        try:
            return stamp_ns(self.message().header)
        except ZbError:
            return 0

    def decode_depth(self) -> np.ndarray:
        """Decode it as depth, to float32 metres [H, W]."""
        return (raw_to_metres if self.type_name == RAW else compressed_to_metres)(self.message())

    def decode(self) -> tuple[Any, np.ndarray]:
        """Decode it as colour. Return its header and the RGB uint8 image."""
        message = self.message()
        return message.header, (raw_to_rgb if self.type_name == RAW else compressed_to_rgb)(message)
