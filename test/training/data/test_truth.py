import numpy as np
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from zb_perception.instances import MaskCrop
from zb_training.data.samples import CROWD, UNCLASSED, Sample
from zb_training.data.truth import to_truth
from zb_training.model.boxes import grid_points

HEIGHT, WIDTH = 32, 48


def random_mask(rng):
    mask, (top, bottom), (left, right) = (
        np.zeros((HEIGHT, WIDTH), bool),
        *(sorted(rng.integers(n, size=2)) for n in (HEIGHT, WIDTH)),
    )
    mask[top : bottom + 1, left : right + 1] = rng.random((bottom + 1 - top, right + 1 - left)) < 0.7
    mask[top, left] = True
    return mask


@given(
    st.lists(st.lists(st.sampled_from([0, 1, CROWD, UNCLASSED]), max_size=10), min_size=1, max_size=3),
    st.integers(0, 99),
)
def test_a_batch_holds_each_frames_own_masks(labels, seed):
    rng = np.random.default_rng(seed)
    masks = [[random_mask(rng) for _ in own] for own in labels]
    blank = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    truth = to_truth(
        [Sample(blank, [*map(MaskCrop.tight, m)], own) for m, own in zip(masks, labels, strict=True)], {3}, rng
    )
    every_pixel = grid_points(torch.tensor([[0.0, 0, WIDTH, HEIGHT]]), HEIGHT, WIDTH)
    for image, own in enumerate(labels):
        objects = [mask for mask, label in zip(masks[image], own, strict=True) if label != CROWD]
        crowds = [mask for mask, label in zip(masks[image], own, strict=True) if label == CROWD]
        assert truth.labels[image][truth.present[image]].tolist() == [label for label in own if label != CROWD]
        assert (truth.ignore[image].numpy() == np.any(crowds, 0)).all()
        for slot in range(truth.present.shape[1]):
            expected = torch.tensor(objects[slot] if slot < len(objects) else np.zeros((HEIGHT, WIDTH), bool))
            assert truth.masks_at(torch.tensor([image]), torch.tensor([slot]), every_pixel)[0].equal(expected)
            assert truth.cover[3][image, slot].equal(F.avg_pool2d(expected.float()[None], 8).flatten())
            assert truth.areas[image, slot] == expected.sum()
