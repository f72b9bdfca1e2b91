import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import roi_align

from zb_training.model.integral_pooling import pool
from zb_training.model.pooling import pool_maps, pool_pyramid

seeds, corners, sides = st.integers(0, 2**31), st.floats(-10, 40), st.floats(0.5, 50)


def features(seed):
    return torch.tensor(np.random.default_rng(seed).normal(size=(1, 2, 8, 11)))


@given(seeds, corners, corners, sides, sides, st.integers(1, 4))
def test_the_double_integral_agrees_with_numerical_integration(seed, x, y, width, height, bins):
    steps = (torch.arange(bins * 200, dtype=torch.float64) + 0.5) / (bins * 200)
    grid = torch.stack(torch.meshgrid((x + width * steps) / 22 - 1, (y + height * steps) / 16 - 1, indexing="xy"), -1)
    surface = torch.nn.functional.grid_sample(features(seed), grid[None], align_corners=False)
    expected = torch.nn.functional.avg_pool2d(surface, 200)[0].permute(1, 2, 0)
    box = torch.tensor([[[x, y, x + width, y + height]]], dtype=torch.float64)
    torch.testing.assert_close(pool(features(seed), box, bins, 4)[0, 0], expected, atol=1e-3, rtol=0)


@given(seeds, corners, corners, sides, sides, st.integers(1, 4))
def test_roi_align_agrees_with_torchvision(seed, x, y, width, height, bins):
    # The offset keeps samples off the exact limit beyond which RoIAlign reads zero.
    box = torch.tensor([[x, y, x + width, y + height]], dtype=torch.float64) + 0.01234
    expected = roi_align(features(seed), [box], bins, 1 / 4, sampling_ratio=2, aligned=True)[0].permute(1, 2, 0)
    torch.testing.assert_close(pool_pyramid("roi_align", {2: features(seed)}, (2,), box[None], bins)[0, 0], expected)


def test_the_integral_is_differentiable_in_the_box():
    box = torch.tensor([[[3.3, 5.1, 21.7, 17.9]]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda box: pool(features(0), box, 2, 4), box)


@pytest.mark.parametrize("kind", ["integral", "roi_align"])
def test_each_box_is_pooled_from_the_level_of_its_size(kind):
    pyramid = {level: torch.full((2, 1, 1024 >> level, 1024 >> level), float(level)) for level in (2, 3, 4, 5)}
    boxes = torch.tensor([[64.0, 64, 64 + side, 64 + side] for side in (20, 111, 112, 224, 448, 800)]).expand(2, -1, -1)
    assert pool_pyramid(kind, pyramid, (2, 3, 4, 5), boxes, 1).round().flatten(1).tolist() == [[2, 2, 3, 4, 5, 5]] * 2


def test_roi_align_reads_each_image_and_level_of_a_batch_as_torchvision_does():
    torch.manual_seed(0)
    pyramid = {level: torch.randn(2, 3, 512 >> level, 640 >> level) for level in (2, 3, 4, 5)}
    corners_xy, sizes = 100 * torch.rand(2, 12, 2), 500 * torch.rand(2, 12, 1) * (1 + torch.rand(2, 12, 2) / 4)
    boxes = torch.cat([corners_xy, corners_xy + sizes], -1)
    levels = (4 + (sizes.prod(-1).sqrt() / 224).log2()).floor().clamp(2, 5).flatten().int().tolist()
    by_level = {n: roi_align(maps, list(boxes), 3, 2.0**-n, 2, aligned=True) for n, maps in pyramid.items()}
    expected = torch.stack([by_level[level][index] for index, level in enumerate(levels)])
    assert set(levels) == set(pyramid)
    torch.testing.assert_close(pool_maps("roi_align", pyramid, (2, 3, 4, 5), boxes, 3), expected, atol=1e-4, rtol=0)
