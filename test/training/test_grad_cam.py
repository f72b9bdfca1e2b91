import drawings
import numpy as np
import pytest
from helpers import zb_json

from zb_perception import ZbError
from zb_perception.io.images import read_photo
from zb_training.grad_cam import grad_cam
from zb_training.run import Run


def test_the_heat_lies_on_the_object(run):
    model, size = Run.open(run).load()[0], (256, 300)
    for centre in ((60, 60), (230, 190)):
        image = drawings.paint(np.random.default_rng(0), [], [drawings.disc(centre, 26, size)], size)
        heat, near = grad_cam(model, image, stage=3), drawings.disc(centre, 45, size)
        assert heat[near].mean() > 2 * heat[~near].mean()
        assert not grad_cam(model, image, stage=3, class_index=1).any()


def test_a_stage_that_the_scores_do_not_use_is_named(run):
    with pytest.raises(ZbError, match="stage 2"):
        grad_cam(Run.open(run).load()[0], np.zeros((64, 96, 3), np.uint8), stage=2)


def test_zb_explain_writes_a_picture_for_each_photo(run, val_set, tmp_path):
    assert zb_json("explain", val_set.parent / "images", "--model", run, "--out", tmp_path / "out")["images"] == 8
    assert read_photo(tmp_path / "out" / "8.jpg").shape == (128, 192, 3)
