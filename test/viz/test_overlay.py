import numpy as np

from zb_perception.classes import CLASSES
from zb_perception.instances import Instances
from zb_perception.viz.colours import class_colour
from zb_perception.viz.overlay import draw_overlay


def test_instances_have_their_classes_colour_and_the_legend_shows_those_present():
    labels = np.zeros((160, 400), int)
    for number in range(3):
        labels[40:100, 20 + 100 * number : 120 + 100 * number] = number + 1
    instances = Instances.from_label_image(labels, ["upright", "upright", "retained"])
    picture = draw_overlay(np.zeros((*labels.shape, 3), np.uint8), instances)
    expected = [class_colour(name) for name in instances.class_names]
    np.testing.assert_allclose(picture[70, 70::100][:3], np.multiply(expected, 0.6), atol=1)
    assert (picture[70, 120] != picture[70, 70]).any(), "the border between two of one class"
    in_legend = set(map(tuple, picture[140:].reshape(-1, 3).tolist()))
    assert [name for name in CLASSES if class_colour(name) in in_legend] == ["retained", "upright"]
