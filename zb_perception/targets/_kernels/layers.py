"""Look-ups in a frame's masks and depth. A pixel is the complex number x + iy, with the centre of pixel i at i."""

import math
from typing import NamedTuple

import numpy as np

from zb_perception.targets._kernels.compiled import Flags, Grid32, IndexTable, Table, Table32, inner, kernel

BAND_PX = 16


class Layers(NamedTuple):
    """A frame as kernels take it."""

    masks: Flags
    """The pixels of all crops, end to end."""
    crops: IndexTable
    """For each, its x, y, width and height, and where its pixels start."""
    bands: IndexTable
    """For each band of `BAND_PX` columns, how many crops reach into it, and then their indices."""
    depth_m: Table32
    """Infinite where there is no reading, and 0 where something is too near."""
    width: int
    height: int
    fx: float
    slack_px: float
    """How far off a network's mask usually is."""


@inner
def heading(step: complex) -> complex:
    return step * (1 / max(abs(step), 1e-12))


@inner
def sees(layers: Layers, pixel: complex) -> bool:
    return -0.5 < pixel.real < layers.width - 0.5 and -0.5 < pixel.imag < layers.height - 0.5


@inner
def _is_set(masks: np.ndarray, crop: tuple[int, ...], x: float, y: float) -> bool:
    left, top, width, height, start = crop
    if left <= x < left + width and top <= y < top + height:
        return masks[start + (int(y) - top) * width + int(x) - left]
    return False


@inner
def _crop(crops: np.ndarray, index: int) -> tuple[int, ...]:
    return crops[index, 0], crops[index, 1], crops[index, 2], crops[index, 3], crops[index, 4]


@inner
def covers(layers: Layers, index: int, pixel: complex) -> bool:
    return _is_set(layers.masks, _crop(layers.crops, index), np.rint(pixel.real), np.rint(pixel.imag))


@inner
def steps_to_mask(layers: Layers, index: int, start: complex, step: complex, most: int) -> int:
    """How many steps lead to where the mask, interpolated, is above one half. `most` if fewer do not."""
    masks, crop = layers.masks, _crop(layers.crops, index)
    for steps in range(most):
        x, y = start.real + steps * step.real, start.imag + steps * step.imag
        if not (crop[0] - 1 < x < crop[0] + crop[2] and crop[1] - 1 < y < crop[1] + crop[3]):
            continue
        left, top, share = math.floor(x), math.floor(y), 0.0
        for line in range(max(top, crop[1]), min(top + 2, crop[1] + crop[3])):
            for column in range(max(left, crop[0]), min(left + 2, crop[0] + crop[2])):
                if masks[crop[4] + (line - crop[1]) * crop[2] + column - crop[0]]:
                    share += (1 - abs(x - column)) * (1 - abs(y - line))
        if share > 0.5:
            return steps
    return most


@inner
def instance_at(layers: Layers, pixel: complex) -> int:
    """The best that covers the pixel, or -1."""
    masks, crops, x, y = layers.masks, layers.crops, np.rint(pixel.real), np.rint(pixel.imag)
    if 0 <= x < layers.width:
        band = int(x) // BAND_PX
        for place in range(1, 1 + layers.bands[band, 0]):
            if _is_set(masks, _crop(crops, layers.bands[band, place]), x, y):
                return layers.bands[band, place]
    return -1


@inner
def depth_at(layers: Layers, pixel: complex) -> float:
    """Return the depth at a pixel of the colour image, or infinity where there is no reading."""
    rows, columns = layers.depth_m.shape
    x = np.rint((pixel.real + 0.5) * (columns / layers.width) - 0.5)
    y = np.rint((pixel.imag + 0.5) * (rows / layers.height) - 0.5)
    depth_m = float(layers.depth_m[int(y), int(x)]) if 0 <= x < columns and 0 <= y < rows else math.inf
    return depth_m if depth_m > 0 else math.inf


@kernel
def bands_of(crops: IndexTable, width: int) -> np.ndarray:
    """Return the `bands` of an image's crops. They keep a look-up from slowing as the instances grow in number."""
    bands = np.zeros((width // BAND_PX + 1, len(crops) + 1), np.int64)
    for index in range(len(crops)):
        for band in range(
            max(crops[index, 0] // BAND_PX, 0), min((crops[index, 0] + crops[index, 2]) // BAND_PX + 1, len(bands))
        ):
            bands[band, 0] += 1
            bands[band, bands[band, 0]] = index
    return bands


@kernel
def depths_around(layers: Layers, index: int, pixel: complex, reach_px: float) -> np.ndarray:
    """The readings of an instance on a grid of 7 by 7."""
    depths, count = np.empty(49), 0
    for down in range(-3, 4):
        for right in range(-3, 4):
            place = pixel + reach_px / 3 * complex(right, down)
            if covers(layers, index, place):
                depths[count] = depth_at(layers, place)
                count += depths[count] < math.inf
    return depths[:count]


@kernel
def sample(layers: Layers, index: int, pixels: Table) -> np.ndarray:
    """For each of `pixels` [N, 2]: whether it is in view, whether instance `index` covers it, `instance_at`, depth."""
    found = np.empty((len(pixels), 4))
    for number in range(len(pixels)):
        pixel = complex(pixels[number, 0], pixels[number, 1])
        found[number, 0], found[number, 1] = sees(layers, pixel), index >= 0 and covers(layers, index, pixel)
        found[number, 2], found[number, 3] = instance_at(layers, pixel), depth_at(layers, pixel)
    return found


@kernel
def clean_depth(depth_m: Grid32, nearest_m: float) -> np.ndarray:
    """Return depth as `Layers` holds it. Minus infinity (REP 117) is too near, as is a reading below `nearest_m`."""
    cleaned = np.empty(depth_m.shape, np.float32)
    for y in range(len(depth_m)):
        source, target = depth_m[y], cleaned[y]
        # With both lengths in the range, the index checks fall away and the loop is vectorised.
        for x in range(min(len(source), len(target))):
            value = source[x]
            read = (value >= np.float32(0.001)) & (value <= np.float32(1000))
            too_near = (value == -np.inf) | (read & (value < np.float32(nearest_m)))
            target[x] = np.float32(0) if too_near else value if read else np.float32(np.inf)
    return cleaned


@kernel
def counts_at(layers: Layers, pixels: Table) -> np.ndarray:
    """Return at how many of `pixels` [N, 2] each instance is the best."""
    counts = np.zeros(len(layers.crops) + 1)
    for number in range(len(pixels)):
        counts[instance_at(layers, complex(pixels[number, 0], pixels[number, 1]))] += 1
    return counts
