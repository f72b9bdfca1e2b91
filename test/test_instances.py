import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from zb_perception import Instances
from zb_perception.instances import MaskCrop


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 3)))
def test_a_label_image_survives_the_round_trip(labels):
    instances = Instances.from_label_image(labels, ["a", "b", "c"])
    np.testing.assert_array_equal(instances.label_image(), labels)
    np.testing.assert_array_equal(instances.mask(1), labels == 2)


def test_boxes_are_pixel_edges():
    labels = np.zeros((5, 6), int)
    labels[1:3, 2:5] = 1
    assert Instances.from_label_image(labels, ["cluster"]).boxes.tolist() == [[2, 1, 5, 3]]


def test_the_better_instance_wins_an_overlap():
    crops = MaskCrop(np.ones((1, 2), bool), 1, 0), MaskCrop(np.ones((1, 3), bool), 0, 0)
    instances = Instances(np.zeros((2, 4)), np.array([0.9, 0.6]), ("a", "b"), crops, (1, 4))
    assert instances.label_image().tolist() == [[2, 1, 1, 0]]


def test_more_than_255_instances_do_not_wrap_around():
    labels = np.arange(301).reshape(1, -1)
    np.testing.assert_array_equal(Instances.from_label_image(labels, ["a"] * 300).label_image(), labels)


@pytest.mark.parametrize(
    ("labels", "names"), [(np.full((2, 2), 2), ["a"]), (np.zeros((2, 2), float), []), (np.ones((2, 2), int), "cluster")]
)
def test_bad_label_images_are_refused(labels, names):
    with pytest.raises(ValueError, match="expected"):
        Instances.from_label_image(labels, names)
