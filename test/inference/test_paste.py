from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from zb_perception.inference.backends.interface import Outputs
from zb_perception.inference.letterbox import PAD_VALUE, letterbox
from zb_perception.inference.paste import paste_mask
from zb_perception.inference.slot_masks import distinct_masks, whole_logits
from zb_training.model import fine_mask_head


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


def check_pasting(logits, x, y, width, height, size_hw):
    rows, columns = np.indices(size_hw) + 0.5
    grid = np.stack([(columns - x) / width, (rows - y) / height], -1) * 2 - 1
    values = torch.nn.functional.grid_sample(
        torch.tensor(logits)[None, None], torch.tensor(grid).float()[None], padding_mode="border", align_corners=False
    )[0, 0].numpy()
    pasted = np.zeros(size_hw, bool)
    if crop := paste_mask(logits, [x, y, x + width, y + height], size_hw):
        pasted[crop.window] = crop.pixels
    # OpenCV 4 interpolates in steps of 1/32 of a cell.
    clear = (np.abs(values) > 0.15) & (np.abs(np.abs(grid) - 1) > 1e-6).all(-1)
    np.testing.assert_array_equal(pasted[clear], ((values > 0) & (np.abs(grid) < 1).all(-1))[clear])


@given(st.integers(0, 2**31), st.floats(-20, 40), st.floats(-20, 40), st.floats(3, 90), st.floats(3, 90))
def test_pasting_agrees_with_sampling_every_pixel(seed, x, y, width, height):
    check_pasting(np.random.default_rng(seed).normal(-1, 1, (6, 7)).astype(np.float32), x, y, width, height, (50, 60))


@settings(max_examples=20)
@given(st.integers(0, 2**31), st.floats(-40, 40), st.floats(-40, 40), st.floats(300, 500), st.floats(300, 500))
def test_so_does_pasting_a_long_diagonal_with_gaps_in_strips(seed, x, y, width, height):
    rng = np.random.default_rng(seed)
    logits = 3 * np.eye(24, dtype=np.float32) * (rng.random(24) < 0.6) - 1
    check_pasting(logits[:: rng.choice([-1, 1])].copy(), x, y, width, height, (400, 420))


def slots(basis, terms, boxes):
    info = SimpleNamespace(box_margin=4, mask_overlap=0.6, mask_frame="basis")
    return Outputs(np.array(boxes, np.float32), None, None, terms, None, basis), info


@given(st.integers(0, 2**31), st.integers(-8, 100), st.integers(-8, 70), st.integers(-7, 90), st.integers(-7, 90))
def test_the_robot_draws_the_masks_that_training_judged(seed, x, y, width, height):
    rng, box = np.random.default_rng(seed), [x + 0.3, y + 0.3, x + width + 0.3, y + height + 0.3]
    basis = rng.normal(0, 3, (16, 24, 5)).astype(np.float32)
    terms = np.array([[*rng.normal(0, 1, 6), *rng.uniform(0, 64, 2), *rng.normal(0, 0.1, 3)]], np.float32)
    drawn = fine_mask_head.draw(torch.tensor(basis)[None], torch.tensor(terms)[None])
    expected = fine_mask_head.crop(drawn, torch.tensor([[box]]) + torch.tensor([-4, -4, 4, 4]))[0, 0]
    np.testing.assert_allclose(whole_logits(*slots(basis, terms, [box]), 0), expected, atol=1e-3)


def test_a_fragment_of_a_better_mask_is_a_duplicate_but_a_crossing_is_not():
    diagonal = np.eye(8, dtype=np.float32)
    basis = np.stack([diagonal, diagonal[::-1], diagonal * (np.arange(8) < 3)], -1) * 2 - 1
    outputs, info = slots(basis, np.eye(3, 9, dtype=np.float32), [[0, 0, 32, 32]] * 3)
    assert list(distinct_masks(outputs, info, [0, 1, 2])) == [0, 1]
