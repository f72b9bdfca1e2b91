"""What `lite` does on the robot's side, once it is trained on drawings."""

import drawings
import numpy as np
import pytest
from helpers import zb_json

from zb_perception import Segmenter, ZbError
from zb_perception.inference.ensemble import Ensemble


@pytest.fixture(scope="module")
def segmenter(model):
    return Segmenter(model, "cpu")


def best_ious(instances, masks):
    return [max((drawings.iou(instances.mask(i), mask) for i in range(len(instances))), default=0) for mask in masks]


@pytest.mark.parametrize("pair", [drawings.crossing, drawings.parallel])
def test_3_px_diagonals_come_out_as_separate_instances(segmenter, pair):
    rng, recovered = np.random.default_rng(7), 0
    for _ in range(30):
        lines = pair(rng)
        instances = segmenter(drawings.paint(rng, lines))
        recovered += instances.class_names == ("upright", "upright") and min(best_ious(instances, lines)) > 0.5
    assert recovered >= 27


@pytest.mark.parametrize("size_hw", [(128, 192), (720, 1280), (481, 639), (1000, 700)])
def test_results_lie_in_the_frames_own_grid(segmenter, size_hw):
    scale = max(size_hw[0] / 128, size_hw[1] / 192)
    centre, radius = np.array([size_hw[1] * 0.7, size_hw[0] * 0.3]), 13 * scale
    truth = drawings.disc(centre, radius, size_hw)
    instances = segmenter(drawings.paint(np.random.default_rng(0), [], [truth], size_hw))
    index = instances.class_names.index("cluster")
    assert instances.label_image().shape == size_hw
    assert drawings.iou(instances.mask(index), truth) > 0.8
    np.testing.assert_allclose(instances.boxes[index], [*centre - radius, *centre + radius], atol=3 * scale)


def test_an_empty_frame_gives_nothing(segmenter):
    instances = segmenter(drawings.paint(np.random.default_rng(0), []))
    assert (instances.boxes.shape, instances.label_image().any(), instances.overflow) == ((0, 4), False, False)


def test_the_back_ends_agree(segmenter, model, run):
    image = drawings.scene(np.random.default_rng(3))[0]
    exact, by_torch = Segmenter(model, "cpu", precision="fp32")(image), Segmenter(run, precision="fp32")(image)
    masks = [exact.mask(i) for i in range(len(exact))]
    assert exact.class_names == by_torch.class_names != ()
    np.testing.assert_allclose(exact.boxes, by_torch.boxes, atol=0.1)
    assert min(best_ious(by_torch, masks)) > 0.98
    assert min(best_ious(segmenter(image), masks)) > 0.8


def test_a_named_back_end_is_never_swapped_for_another(model, run):
    for path, backend, cause in (
        (model, "torch", "training run"),
        (run, "cpu", "zb export"),
        (model, "gpu", "unknown"),
    ):
        with pytest.raises(ZbError, match=cause):
            Segmenter(path, backend)


def test_the_file_describes_itself_and_holds_no_local_path(model, run):
    info = zb_json("info", model)
    assert (info["classes"], info["input_size"], info["provenance"]["images"]) == (
        ["cluster", "upright"],
        [128, 192],
        200,
    )
    assert info == zb_json("info", run)
    assert b"site-packages" not in model.read_bytes()


def test_two_models_in_one(model, tmp_path):
    frame, alone = drawings.scene(np.random.default_rng(2))[0], Segmenter(model)
    with_comma = tmp_path / "a,b.onnx"
    with_comma.write_bytes(model.read_bytes())
    for models in (f"{model}, {model}", str(with_comma)):
        assert Ensemble(models)(frame).class_names == alone(frame).class_names != ()
    assert not any(trust.knows_retained for trust in alone(frame).trusts)
    trusts = Ensemble(f"{model},starter")(frame).trusts
    assert all(trust.knows_retained and trust.lacks_real_instances for trust in trusts)
    with pytest.raises(ZbError, match="comma"):
        Ensemble(f"{model},")
