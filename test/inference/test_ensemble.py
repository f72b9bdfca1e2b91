from dataclasses import replace

import drawings
import numpy as np
import pytest

from zb_perception import Instances, Segmenter, ZbError
from zb_perception.inference.ensemble import Ensemble, merge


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


def test_two_models_in_one(model, tmp_path):
    frame, alone = drawings.scene(np.random.default_rng(2))[0], Segmenter(model)
    with_comma = tmp_path / "a,b.onnx"
    with_comma.write_bytes(model.read_bytes())
    for models in (f"{model}, {model}", str(with_comma)):
        assert Ensemble(models)(frame).class_names == alone(frame).class_names != ()
    assert not any(origin.knows_retained or origin.synthetic_only for origin in alone(frame).origins)
    assert all(
        origin.knows_retained and origin.synthetic_only for origin in Ensemble(f"{model},starter")(frame).origins
    )
    with pytest.raises(ZbError, match="comma"):
        Ensemble(f"{model},")
