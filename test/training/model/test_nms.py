import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import nms as torchvision_nms

from zb_training.model import boxes, ellipses, nms
from zb_training.model.types import Regions

seeds = st.integers(0, 2**31)


@given(seeds, st.integers(1, 300), st.floats(0.3, 0.8))
def test_nms_agrees_with_torchvision_on_clustered_boxes(seed, count, threshold):
    rng = np.random.default_rng(seed)
    objects = np.hstack([rng.uniform(0, 600, (12, 2)), rng.uniform(20, 150, (12, 2))])[rng.integers(12, size=count)]
    centres, sizes = np.hsplit(objects + rng.normal(0, 0.1, (count, 4)) * np.tile(objects[:, 2:], 2), 2)
    xyxy, scores = (
        torch.tensor(np.hstack([centres - sizes / 2, centres + sizes / 2])),
        torch.linspace(1, 0.1, count).double(),
    )
    kept = nms.suppress(Regions(xyxy[None], scores[None]), threshold).scores[0].nonzero()[:, 0]
    assert kept.tolist() == torchvision_nms(xyxy, scores, threshold).tolist()


@given(st.integers(1, 60))
def test_a_long_chain_loses_its_tail_but_never_keeps_two_duplicates(length):
    neighbours = (torch.arange(length)[:, None] - torch.arange(length)).abs() == 1
    assert nms.greedy_keep(neighbours).nonzero()[:, 0].tolist() == list(range(0, min(length, nms.ROUNDS), 2))


def test_ellipses_keep_apart_what_shares_a_box():
    spread = 100.0**2 / 12
    rising, falling = [50, 50, spread, -spread, spread], [50, 50, spread, spread, spread]
    moments = torch.tensor([[rising, falling, [57, 57, *rising[2:]], [51, 50, *rising[2:]]]])
    regions = Regions(
        torch.tensor([0.0, 0, 100, 100]).expand(1, 4, 4), torch.ones(1, 4), ellipses.from_moments(moments)
    )
    assert nms.suppress(regions, 0.5).scores.tolist() == [[1, 1, 1, 0]]


@given(seeds)
def test_ellipses_agree_with_matrix_algebra(seed):
    values = torch.tensor(np.random.default_rng(seed).uniform(-1.2, 1.2, (2, 5)))
    pair = ellipses.decode(values, torch.tensor([0.0, 0, 48, 48]).double())
    centres, covariances = pair[:, :2], pair[:, [2, 3, 3, 4]].reshape(2, 2, 2)
    _, _, m, a, b = values.T
    roots = 12 * torch.linalg.matrix_exp(torch.stack([m + a, b, b, m - a], 1).reshape(2, 2, 2))
    torch.testing.assert_close(covariances, roots @ roots, rtol=1e-3, atol=0.1)
    mean, shift = covariances.mean(0), centres[0] - centres[1]
    expected = shift @ mean.inverse() @ shift / 8 + (mean.det() / covariances.det().prod().sqrt()).log() / 2
    torch.testing.assert_close(ellipses.distance(*pair), expected)
    assert [bool(ellipses.near(*pair, float(expected) + step)) for step in (-0.01, 0.01)] == [False, True]
    torch.testing.assert_close(ellipses.squared_radius(pair[0], *centres[1]), shift @ covariances[0].inverse() @ shift)


@given(seeds)
def test_box_deltas_survive_the_round_trip(seed):
    box, reference = torch.tensor(np.random.default_rng(seed).uniform(5, 200, (2, 2, 2)).cumsum(1).reshape(2, 4))
    torch.testing.assert_close(boxes.decode(boxes.encode(box, reference), reference), box)
