"""Each expected value is worked out from the loss's equation."""

from math import atan, exp, log, pi

import numpy as np
import pytest
import torch

from zb_perception.instances import MaskCrop
from zb_training.data.samples import Sample
from zb_training.data.truth import to_truth
from zb_training.model import losses
from zb_training.model.mask_scoring import mask_iou

# They share 2 of 12 units of area. Their centres are (1.5, 1.5) apart, and a box of 4 by 5 encloses both.
PREDICTED, TRUE = torch.tensor([[0.0, 0, 2, 3]]), torch.tensor([[1.0, 1, 4, 5]])
IOU, CENTRE_TERM = 2 / (6 + 12 - 2), (1.5**2 + 1.5**2) / (4**2 + 5**2)
ASPECT = 4 / pi**2 * (atan(3 / 4) - atan(2 / 3)) ** 2
SIOU_DISTANCE = 2 - exp(-((1.5 / 4) ** 2)) - exp(-((1.5 / 5) ** 2))  # At 45 degrees, 2 - sin 2a is 1.
SIOU_SHAPE = (1 - exp(-1 / 3)) ** 4 + (1 - exp(-1 / 4)) ** 4
EXPECTED = {
    "diou": 1 - IOU + CENTRE_TERM,
    "giou": 1 - IOU + (20 - 16) / 20,
    "ciou": 1 - IOU + CENTRE_TERM + ASPECT**2 / (1 - IOU + ASPECT),
    "siou": 1 - IOU + (SIOU_DISTANCE + SIOU_SHAPE) / 2,
    "smooth_l1": 1.5 / 2 + 1.5 / 3 + log(3 / 2) + log(4 / 3) - 4 / 18,
}


@pytest.mark.parametrize("kind", EXPECTED)
def test_box_losses(kind):
    assert losses.box_loss(kind, PREDICTED, TRUE, PREDICTED).item() == pytest.approx(EXPECTED[kind], abs=1e-6)
    assert losses.box_loss(kind, TRUE[:0], TRUE[:0], TRUE[:0]) == 0
    exact = TRUE.clone().requires_grad_()
    loss = losses.box_loss(kind, exact, TRUE, PREDICTED)
    assert loss.item() == pytest.approx(0, abs=1e-6)
    assert torch.autograd.grad(loss, exact)[0].isfinite().all()


def test_siou_along_an_axis():
    shifted = TRUE + torch.tensor([1.0, 0, 1, 0])
    assert losses.siou_loss(shifted, TRUE).item() == pytest.approx(1 - 8 / 16 + (1 - exp(-2 / 16)) / 2)


def test_edge_loss():
    true = torch.tensor([[[1.0, 0, 0, 0]] * 3])  # Of the two inner pixels, the left one is on an edge.
    predicted = torch.tensor([[[0.9, 0.3, 0.1, 0.1]] * 3])  # Their Laplacians are 0.4 and 0.2.
    on_edge, off_edge = (0.01 + 0.98 * laplacian for laplacian in (0.4, 0.2))
    assert losses.edge_loss(predicted.logit(), true).item() == pytest.approx(-(log(on_edge) + log(1 - off_edge)) / 2)
    assert losses.edge_loss(true * 40 - 20, true).item() == pytest.approx(-log(0.99), rel=1e-4)


def test_mask_dice_and_focal_losses():
    logits, true = torch.tensor([[0.8, 0.4]]).logit(), torch.tensor([[1.0, 0]])
    assert losses.mask_loss(logits, true).item() == pytest.approx(-(log(0.8) + log(0.6)) / 2)
    assert losses.dice_loss(logits, true).item() == pytest.approx(1 - (1.6 + 1) / (1.2 + 1 + 1))
    focal = losses.quality_focal_loss(logits[0, :1], torch.tensor([0.5]))
    assert focal.item() == pytest.approx(-(log(0.8) + log(0.2)) / 2 * 0.3**2)


def test_mask_iou_counts_the_truth_outside_the_box():
    frame = Sample(np.zeros((8, 8, 3), np.uint8), [MaskCrop(np.ones((4, 8), bool), 0, 0)], [0])
    truth, first = to_truth([frame], (), np.random.default_rng(0)), torch.tensor([0])
    iou = mask_iou(torch.ones(1, 2, 2), torch.tensor([[0.0, 2, 4, 6]]), truth, first, first)
    assert iou.item() == pytest.approx(8 / (16 + 32 - 8))
