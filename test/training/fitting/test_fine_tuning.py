import json

import numpy as np
import pytest
import torch
from helpers import QUICK

from zb_perception import Segmenter, ZbError
from zb_perception.classes import CLASSES
from zb_perception.shipped import STARTER_WEIGHTS
from zb_training.fitting.fit import train
from zb_training.model.losses import class_errors
from zb_training.model.mask_rcnn import MaskRcnn
from zb_training.recipe import load_recipe
from zb_training.run import Run
from zb_training.weights import read_weights

FROM_STARTER = QUICK | {"backbone.pretrained": True}


def marked_generated(data_set):
    path = data_set.with_name("generated.json")
    path.write_text(json.dumps(json.loads(data_set.read_text()) | {"info": {"generated": True}}))
    return path


def test_lite_starts_from_the_starter_and_real_photos_end_synthetic_only(val_set, tmp_path):
    train(load_recipe("lite", FROM_STARTER | {"schedule.learning_rate": 1e-9}), val_set, tmp_path / "real")
    model, info = Run.open(tmp_path / "real").load()
    starter = read_weights(STARTER_WEIGHTS).tensors["box_head.mix.weight"].float()
    assert torch.allclose(model.box_head.mix.weight, starter, atol=1e-6)
    assert info.provenance.initial_weights.startswith("starter on")
    assert not info.provenance.synthetic_only
    for start, expected in (("starter", True), (str(tmp_path / "real"), False)):
        out = tmp_path / str(expected)
        train(load_recipe("lite", FROM_STARTER | {"start_from": start}), marked_generated(val_set), out)
        assert Segmenter(out).info.provenance.synthetic_only == expected


def test_trust_counts_each_class_on_real_photos_alone(val_set, tmp_path):
    values = json.loads(val_set.read_text())
    values["categories"].append({"id": 99, "name": "retained"})
    values["images"][0]["generated"], values["annotations"][-1]["model_labelled"] = True, True
    counted = [label for label in values["annotations"][:-1] if label["image_id"] != values["images"][0]["id"]]
    (data := val_set.with_name("mixed.json")).write_text(json.dumps(values))
    for start, out in (("starter", "first"), (str(tmp_path / "first"), "second")):
        train(load_recipe("lite", FROM_STARTER | {"start_from": start}), data, tmp_path / out)
        info = Run.open(tmp_path / out).load()[1]
        assert "retained" not in info.classes
        assert sum(info.provenance.real_instances.values()) == len(counted) < len(values["annotations"]) - 1


def test_known_classes_keep_their_rows_in_any_order():
    weights, model = read_weights(STARTER_WEIGHTS), MaskRcnn(load_recipe("lite"), 3)
    weights.load_into(model, ("upright", "wire", "cluster"))
    rows = weights.tensors["box_head.classify.weight"].float()
    assert torch.equal(model.box_head.classify.weight[[0, 1, 3]], rows[[0, 1 + CLASSES.index("upright"), 1]])


def test_a_file_that_is_no_weights_is_named(val_set, tmp_path):
    with pytest.raises(ZbError, match="neither a run nor"):
        train(load_recipe("lite", QUICK | {"start_from": str(val_set)}), val_set, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_an_unclassed_object_teaches_only_that_it_is_no_background():
    logits = torch.tensor([[0.0, 9, 0], [0, 0, 9], [9, 0, 0]])
    assert class_errors(logits, torch.tensor([-1, -1, -1])).tolist() == pytest.approx([0, 0, 9 - np.log(2)], abs=1e-3)


def test_a_frozen_stem_is_what_c2_depends_on():
    backbone = MaskRcnn(load_recipe("starter", {"input_size": [64, 96]}), 1).backbone.train()
    c2, c3, *_ = backbone(torch.zeros(2, 64, 96, 3))
    assert (c2.requires_grad, c3.requires_grad) == (False, True)
