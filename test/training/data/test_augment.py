import cv2
import drawings
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zb_perception.instances import MaskCrop
from zb_perception.io.coco import read_data_set
from zb_training.data.anchors import with_clustered_anchors
from zb_training.data.augment import augmented
from zb_training.data.samples import CROWD, Sample, load_sample
from zb_training.recipe import Augment, load_recipe, shipped

seeds = st.integers(0, 2**31)
# An upright shoot with a thick foot, white on black.
SHOOT = drawings.line((70, 55), 90, 80, width=6) | drawings.disc((70, 95), 10)
SAMPLE = Sample(np.repeat(SHOOT[..., None] * np.uint8(255), 3, 2), [MaskCrop.tight(SHOOT)], [1])


def augment(config, seed):
    return augmented(lambda: SAMPLE, (96, 160), config, np.random.default_rng(seed))


@given(seeds)
def test_masks_stay_on_their_pixels_through_placing_and_hiding(seed):
    frame = augment(Augment(zoom=(0.8, 1.6), shift=0.1, tilt_degrees=10, mosaic=0.5, gridmask=0.5, erase=0.5), seed)
    labelled = np.zeros((96, 160), bool)
    for crop in frame.crops:
        labelled[crop.window] |= crop.pixels
    assert frame.image.shape == (96, 160, 3)
    assert (frame.image[labelled] > 114).all()
    assert ((frame.image[..., 0] > 200) & ~labelled).sum() < 24  # Scraps of under 12 pixels are dropped.


@pytest.mark.parametrize("name", shipped("recipes"))
@given(seeds)
def test_no_recipe_tips_an_upright_shoot_over(name, seed):
    config = load_recipe(name).augment.model_copy(update={"zoom": (0.8, 0.8), "mosaic": 0, "gridmask": 0, "erase": 0})
    frame = augment(config, seed)
    assert frame.crops
    for crop in frame.crops:
        m = cv2.moments(crop.pixels.view(np.uint8))
        assert abs(np.degrees(np.arctan2(2 * m["mu11"], m["mu02"] - m["mu20"]) / 2)) < 7
        assert m["m01"] / m["m00"] > len(crop.pixels) / 2


@pytest.mark.parametrize("option", ["brightness", "contrast", "colour", "blur", "sharpen", "noise"])
def test_each_change_of_light_alters_the_image_and_no_label(option):
    sample = SAMPLE._replace(image=SAMPLE.image // 3 + np.uint8([90, 60, 30]))
    plain, changed = (
        augmented(lambda: sample, (128, 192), Augment(mirror=0, **values), np.random.default_rng(1))
        for values in ({}, {option: 1})
    )
    np.testing.assert_array_equal(plain.image, sample.image)
    assert (changed.image != plain.image).any()
    np.testing.assert_array_equal(changed.crops[0].pixels, sample.crops[0].pixels)


def test_mixup_keeps_the_objects_of_both_frames_visible():
    frame = augment(Augment(mixup=1, zoom=(0.7, 0.7)), 3)
    assert frame.labels == [1, 1]
    assert all(np.median(frame.image[crop.window][crop.pixels]) >= 100 for crop in frame.crops)


def test_a_scrap_of_an_object_teaches_no_class():
    frames = [augment(Augment(zoom=(4, 4)), seed) for seed in range(40)]
    whole = SHOOT.sum() * (4 * 0.75) ** 2
    kinds = {
        (label, bool(crop.pixels.sum() < whole / 4))
        for f in frames
        for crop, label in zip(f.crops, f.labels, strict=True)
    }
    assert kinds == {(1, False), (CROWD, True)}


def test_a_shrunk_photo_keeps_its_masks_in_place(val_set):
    data = read_data_set(val_set)
    sample = load_sample(data.photos[0], data.classes, (64, 200))
    crop = sample.crops[sample.labels.index(0)]
    assert sample.image.shape == (64, 96, 3)
    assert np.median(sample.image[crop.window][crop.pixels], 0)[1:].tolist() == pytest.approx([30, 50], abs=2)


def test_clustered_anchors_follow_the_data(train_set):
    recipe = load_recipe("baseline", {"input_size": [256, 384], "rpn.anchor_sizes": {3: [1], 4: [1]}})
    rpn = with_clustered_anchors(recipe, read_data_set(train_set)).rpn
    (discs,), (lines,) = rpn.anchor_sizes.values()
    assert 35 < discs < 60
    assert 140 < lines < 180
    assert rpn.anchor_ratios[0] < 0.9 < 1.1 < rpn.anchor_ratios[2]
