"""Label Studio's brush masks. Its SDK reads them too, but brings some thirty other packages.

The stream's bits give the number of bytes in an RGBA picture (32), the width of a value less one (5), and four widths
of a count less one (4 each). Each run then has a flag for "all alike" (1), which of those widths it takes (2), its
count less one, and one value or that many.
"""

import numpy as np
from pycocotools import mask as rle

from zb_perception.errors import ZbError
from zb_perception.io.coco import Rle


def decode_brush(data: bytes, size_hw: tuple[int, int]) -> Rle:
    """Decode the run-length bytes of a brush mask to a mask of `size_hw`."""
    place = 0

    def take(bits: int) -> int:
        nonlocal place
        first, place = place // 8, place + bits
        if place > 8 * len(data):
            raise ZbError("its brush mask is cut short")
        return int.from_bytes(data[first : -(-place // 8)], "big") >> (-place % 8) & (1 << bits) - 1

    total, value_bits = take(32), take(5) + 1
    count_bits = [take(4) + 1 for _ in range(4)]
    if total != 4 * size_hw[0] * size_hw[1] or value_bits != 8:
        raise ZbError(f"its brush mask is not of the stated size {size_hw[1]}x{size_hw[0]}")
    rgba = bytearray()
    while len(rgba) < total:
        alike = take(1)
        count = take(count_bits[take(2)]) + 1
        rgba += bytes([take(8)]) * count if alike else take(8 * count).to_bytes(count, "big")
    alpha = np.frombuffer(rgba, np.uint8, total)[3::4].reshape(size_hw)
    # The stroke's edge is smoothed, and some versions paint it half transparent.
    return rle.encode(np.asfortranarray(alpha > alpha.max() // 2, np.uint8))
