import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from zb_perception.inference.letterbox import PAD_VALUE, letterbox
from zb_perception.inference.paste import paste_mask


@given(st.integers(1, 900), st.integers(1, 900))
def test_a_frame_of_any_shape_fills_the_input_one_way(height, width):
    canvas = np.zeros((64, 96, 3), np.uint8)
    scale_x, scale_y = letterbox(np.full((height, width, 3), 255, np.uint8), canvas)
    rows, columns = round(height * scale_y), round(width * scale_x)
    assert rows == 64 or columns == 96
    assert (canvas[:rows, :columns] == 255).all()
    assert (canvas == PAD_VALUE).sum() == 3 * (64 * 96 - rows * columns)


@pytest.mark.parametrize("column", range(300, 307))
def test_shrinking_never_steps_over_a_thin_line(column):
    frame, canvas = np.zeros((448, 672, 3), np.uint8), np.zeros((64, 96, 3), np.uint8)
    frame[:, column] = 255
    letterbox(frame, canvas)
    assert canvas[10, :, 0].sum() > 15


@given(st.integers(0, 2**31), st.floats(-20, 40), st.floats(-20, 40), st.floats(3, 90), st.floats(3, 90))
def test_pasting_agrees_with_sampling_every_pixel(seed, x, y, width, height):
    logits = np.random.default_rng(seed).normal(-1, 1, (6, 7)).astype(np.float32)
    rows, columns = np.mgrid[:50, :60] + 0.5
    grid = np.stack([(columns - x) / width, (rows - y) / height], -1) * 2 - 1
    values = torch.nn.functional.grid_sample(
        torch.tensor(logits)[None, None], torch.tensor(grid).float()[None], padding_mode="border", align_corners=False
    )[0, 0].numpy()
    pasted = np.zeros((50, 60), bool)
    if crop := paste_mask(logits, [x, y, x + width, y + height], (50, 60)):
        pasted[crop.window] = crop.pixels
    # OpenCV 4 interpolates in steps of 1/32 of a cell.
    clear = (np.abs(values) > 0.15) & (np.abs(np.abs(grid) - 1) > 1e-6).all(-1)
    np.testing.assert_array_equal(pasted[clear], ((values > 0) & (np.abs(grid) < 1).all(-1))[clear])
