import base64
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from exports import MASK, PHOTO, as_rle, photo_set, save_json, texture
from helpers import zb_error, zb_json

from zb_perception.evaluation import evaluate_results
from zb_perception.evaluation.fault_crops import fault_crops
from zb_perception.io.coco import read_data_set
from zb_perception.io.images import decode_image

HOSTILE = '<script>alert("花椒")</script>'


def scored_set(folder, photos):
    """Every other photo's one object is found, and each photo has one invention."""
    path = photo_set(folder, {f"<i onload=x>{n}.png": texture(n, MASK.shape) for n in range(photos)})
    save_json(path, json.loads(path.read_text()) | {"categories": [{"id": 0, "name": HOSTILE}]})
    rng, common = np.random.default_rng(0), {"category_id": 0, "segmentation": as_rle(MASK)}
    results = [common | {"image_id": n, "score": rng.uniform(0.5, 1)} for n in range(0, photos, 2)]
    common["segmentation"] = as_rle(MASK[::-1])
    results += [common | {"image_id": n, "score": rng.uniform(0, 0.7)} for n in range(photos)]
    return path, save_json(folder / "results.json", results)


def test_intervals_hold_the_figure_and_narrow_with_more_photos(tmp_path):
    widths = []
    for photos in (10, 160):
        data, results = scored_set(tmp_path / str(photos), photos)
        scored = evaluate_results(results, read_data_set(data))
        scored.add_intervals()
        own = scored.metrics["classes"][HOSTILE]
        assert all(low <= own[name] <= high for name, (low, high) in own["intervals"].items())
        assert scored.matches[HOSTILE].precisions(np.ones(photos), 0).mean() == pytest.approx(
            own["mask_ap50"], abs=1e-4
        )
        widths.append(np.diff(own["intervals"]["recall"])[0])
    # Those of a binomial share of one half.
    assert widths == pytest.approx([1.96 / 10**0.5, 1.96 / 160**0.5], rel=0.2)


def test_each_fault_is_a_crop_of_its_object_with_its_photos_name(tmp_path):
    data = read_data_set(photo_set(tmp_path, {"row1/a.png": PHOTO, "row2/a.png": PHOTO}))
    results = [
        {"image_id": 0, "category_id": 0, "segmentation": as_rle(m), "score": 0.9} for m in (MASK, MASK[::-1, ::-1])
    ]
    crops = fault_crops(evaluate_results(save_json(tmp_path / "results.json", results), data))
    (missed,), (invented,) = crops["Missed"], crops["False finds"]
    assert (missed["photo"], invented["photo"], crops["Wrong class"]) == ("row2/a.png", "row1/a.png", [])
    centres = [decode_image(base64.b64decode(c["picture"].partition(",")[2]))[80, 88] for c in (missed, invented)]
    np.testing.assert_allclose(centres, [PHOTO[10, 20], PHOTO[0, 0]], atol=8)


def test_the_page_stands_alone_and_names_stay_text(tmp_path):
    data, results = scored_set(tmp_path, 4)
    arguments = "eval", "--data", data, "--results", results, "--out", tmp_path / "report.html"
    zb_json(*arguments)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, values: tags.append((tag, dict(values))), texts.append
    parser.feed((tmp_path / "report.html").read_text())
    assert {"script", "i", "link"}.isdisjoint(tag for tag, _ in tags)
    assert {values["src"][:15] for _, values in tags if "src" in values} == {"data:image/jpeg"}
    assert (HOSTILE in texts, "<i onload=x>1.png" in texts, ("polyline" in dict(tags))) == (True, True, True)
    assert "already exists" in zb_error(*arguments)
