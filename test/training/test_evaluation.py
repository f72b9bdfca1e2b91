import json

import pytest
from helpers import zb, zb_json
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

RETAINED, UPRIGHT = 7, 3


def test_a_model_its_predictions_and_plain_pycocotools_agree(model, val_set, tmp_path):
    direct = zb_json("eval", model, "--data", val_set, "--threshold", 0.5)
    zb("predict", val_set.parent / "images", "--model", model, "--threshold", 0.02, "--out", tmp_path / "out")
    from_file = zb_json("eval", "--results", tmp_path / "out" / "predictions.json", "--data", val_set)
    assert direct["mask_ap50"] > 0.9
    assert {"backend": direct["backend"]} | from_file == direct
    truth = COCO(val_set)
    found = truth.loadRes(json.loads((tmp_path / "out" / "predictions.json").read_text())["annotations"])
    evaluator = COCOeval(truth, found, "segm")
    for stage in (evaluator.evaluate, evaluator.accumulate, evaluator.summarize):
        stage()
    assert [direct["mask_ap"], direct["mask_ap50"]] == pytest.approx(evaluator.stats[:2], abs=1e-4)
    assert f"{direct['mask_ap50']:.3f}" in zb("eval", "--model", model, "--data", val_set).stdout
