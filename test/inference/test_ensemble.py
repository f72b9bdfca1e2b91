from dataclasses import replace

import numpy as np
import pytest

from zb_perception import Instances
from zb_perception.inference.ensemble import merge


def stripes(names, scores):
    labels = np.repeat(np.arange(1, len(names) + 1), 10)[None].repeat(30, 0)
    return replace(
        Instances.from_label_image(np.pad(labels, ((0, 0), (0, 40 - labels.shape[1]))), names), scores=np.array(scores)
    )


def test_an_object_counts_once_and_retained_wins():
    one = stripes(["cluster", "upright", "upright"], [0.9, 0.95, 0.6])
    other = stripes(["cluster", "retained", "cluster", "wire"], [0.7, 0.5, 0.8, 0.55])
    merged = merge([one, other])
    assert merged.class_names == ("cluster", "cluster", "upright", "wire", "retained")
    assert merged.scores == pytest.approx([0.9, 0.8, 0.6, 0.55, 0.5])
