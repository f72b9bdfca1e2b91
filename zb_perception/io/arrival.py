"""An image as it comes off the wire or out of a bag."""

from typing import Any, NamedTuple

import numpy as np

from zb_perception.errors import ZbError
from zb_perception.io.depth_messages import compressed_to_metres, raw_to_metres
from zb_perception.io.image_messages import compressed_to_rgb, raw_to_rgb
from zb_perception.io.messages import deserialise
from zb_perception.io.transforms import stamp_ns

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"


class Arrival(NamedTuple):
    """One that is overtaken is never decoded."""

    serialised: bytes
    type_name: str
    seconds: float = 0
    """When it came, on a steady clock."""
    ros1: bool = False
    topic: str = ""

    def message(self) -> Any:
        return deserialise(self.serialised, self.type_name, ros1=self.ros1)

    @property
    def stamp_ns(self) -> int:
        """0 for a damaged message, whose fault shows when it is decoded."""
        try:
            return stamp_ns(self.message().header)
        except ZbError:
            return 0

    def decode_depth(self) -> np.ndarray:
        return (raw_to_metres if self.type_name == RAW else compressed_to_metres)(self.message())

    def decode(self) -> tuple[Any, np.ndarray]:
        """The header and the RGB image."""
        message = self.message()
        return message.header, (raw_to_rgb if self.type_name == RAW else compressed_to_rgb)(message)
