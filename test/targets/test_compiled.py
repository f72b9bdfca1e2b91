import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from solids import CAMERA, LIMB, SHOOT, UP, picture

from zb_perception import ZbError, find_targets
from zb_perception.targets._kernels import ball, hough
from zb_perception.targets._kernels.cells import mark_mask, mean_colours, nearest_in_cells, patch_sizes
from zb_perception.targets._kernels.fitting import robust_line, sort
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.settings import TargetSettings
from zb_perception.targets.space.evidence import Evidence


@given(st.lists(st.floats(allow_nan=False), max_size=300))
def test_sorting(values):
    sort(array := np.array(values))
    assert array.tolist() == sorted(values)


@given(st.integers(0, 2**31), st.floats(-5, 5), st.floats(-5, 5))
def test_a_line_is_found_among_outliers(seed, intercept, slope):
    x, wrong = np.linspace(0, 1, 40), np.random.default_rng(seed).permutation(40) < 6
    assert robust_line(x, intercept + slope * x + 9 * wrong, 0.1) == pytest.approx((intercept, slope, 34), abs=1e-6)


@given(st.integers(0, 2**31), st.integers(4, 40), st.integers(4, 70), st.integers(1, 4))
def test_each_cell_has_the_nearest_reading_in_it(seed, height, width, step):
    rng = np.random.default_rng(seed)
    depth = np.where(rng.random((height, width)) < 0.7, np.inf, rng.uniform(0, 2, (height, width))).astype(np.float32)
    whole = depth[: height // step * step, : width // step * step]
    expected = whole.reshape(height // step, step, width // step, step).min((1, 3))
    np.testing.assert_array_equal(nearest_in_cells(depth, step), expected)


@given(st.integers(0, 2**31), st.integers(5, 40), st.integers(5, 70), st.integers(1, 5))
def test_each_cell_has_the_mean_colour_in_it(seed, height, width, step):
    rgb = np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)
    whole = rgb[: height // step * step, : width // step * step]
    expected = whole.reshape(height // step, step, width // step, step, 3).mean((1, 3))
    np.testing.assert_allclose(mean_colours(rgb, step), expected, atol=0.501)


@given(st.integers(0, 2**31), st.integers(0, 30), st.integers(0, 30), st.integers(1, 4))
def test_a_mask_marks_the_cells_that_it_touches(seed, x, y, step):
    rng, image, cells = np.random.default_rng(seed), np.zeros((60, 60), np.uint8), np.zeros((9, 11), np.uint8)
    pixels = (rng.random(rng.integers(20, size=2)) < 0.1).view(np.uint8)
    image[y : y + len(pixels), x : x + pixels.shape[1]] = pixels
    mark_mask(cells, pixels, x, y, step)
    np.testing.assert_array_equal(cells, image[: 9 * step, : 11 * step].reshape(9, step, 11, step).max((1, 3)))


@given(st.integers(0, 2**31))
def test_patches_have_the_sizes_that_opencv_gives(seed):
    flags = (np.random.default_rng(seed).random((20, 30)) < 0.35).view(np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(flags)
    np.testing.assert_array_equal(patch_sizes(labels, count)[:, 1:], [stats[1:, 4], stats[1:, 2:4].max(1)])


@given(st.integers(0, 2**31), st.integers(20, 70), st.integers(0, 19))
def test_the_hough_transform_counts_exactly_and_finds_a_line_in_noise(seed, height, slope):
    flags, rows = (np.random.default_rng(seed).random((height, 60)) < 0.1).view(np.uint8), np.arange(height)
    flags[rows, 17 + np.floor(slope * rows * (1 / (height - 1)) + 0.5).astype(int)] = 1
    peaks, nothing = hough.peaks(flags, 3).tolist(), np.zeros_like(flags)
    assert max(peaks)[0] == height
    assert max(peaks)[1:] == pytest.approx([17, slope], abs=1)
    for votes, column, rise in peaks:
        assert hough.count_along(flags, nothing, nothing, column, rise)[1] == votes


@given(st.integers(0, 2**31))
def test_the_narrowest_spread_is_the_least_eigenvalue(seed):
    rows = np.random.default_rng(seed).normal(500, (1, 30, 5, 1), (50, 4))
    assert ball.narrowest_spread(rows) == pytest.approx(np.linalg.eigvalsh(np.cov(rows[:, 1:3].T))[0])


def test_a_frame_keeps_its_colours_when_the_caller_reuses_the_array():
    instances, depth = picture(LIMB, SHOOT)
    rgb = np.full((*depth.shape, 3), 50, np.uint8)
    evidence = Evidence(Scene(instances, CAMERA, TargetSettings(), depth, rgb), 1.0, None, np.eye(4))
    rgb[:] = 200
    assert (evidence.snapshot.rgb == 50).all()


def test_look_ups_far_outside_the_image_find_nothing():
    scene = Scene(*picture(LIMB, SHOOT)[:1], CAMERA, TargetSettings(), np.ones((CAMERA.height, CAMERA.width)))
    pixels = np.array([[np.nan, 5], [5, np.inf], [-1e30, 5], [5, 1e30], [-1, -1], [CAMERA.width, 0]])
    assert set(scene.sample(pixels, 0)) == {(False, False, -1, np.inf)}


def test_arrays_of_any_layout_give_the_same_cut_and_stay_as_they_were():
    instances, depth = picture(LIMB, SHOOT)
    rgb = np.repeat(60 * instances.label_image()[..., None], 3, 2)
    (expected,) = find_targets(instances, depth, CAMERA, up=UP, rgb=rgb)
    assert expected.refusal is None
    tool = np.zeros(depth.shape, bool)
    tool[-3:] = True
    for odd_depth in (np.asfortranarray(depth), depth.astype(">f8"), np.broadcast_to(depth, depth.shape), depth.copy()):
        (cut,) = find_targets(instances, odd_depth, CAMERA, up=UP, rgb=rgb[..., ::-1], self_mask=tool)
        assert cut.position == pytest.approx(expected.position)
        np.testing.assert_array_equal(odd_depth, depth)
    with pytest.raises(ZbError, match="uint8"):
        find_targets(instances, depth, CAMERA, up=UP, rgb=rgb / 255)


def test_the_cache_follows_what_a_kernel_calls_and_survives_damage(tmp_path):
    (tmp_path := tmp_path / "kernels").mkdir()
    shutil.copy(ROOT / "zb_perception" / "targets" / "_kernels" / "compiled.py", tmp_path)
    (tmp_path / "caller.py").write_text(
        "from callee import value\nfrom compiled import kernel\n"
        "@kernel\ndef answer(x: int) -> int:\n    return value(x)\nprint(answer(1))"
    )

    def run(step):
        (tmp_path / "callee.py").write_text(f"from compiled import inner\n@inner\ndef value(x):\n    return x + {step}")
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        result = subprocess.run(
            [sys.executable, "-B", tmp_path / "caller.py"], capture_output=True, text=True, env=environment
        )
        return result.stdout.strip(), "compiling" in result.stderr

    assert [run(1), run(1), run(20)] == [("2", True), ("2", False), ("21", True)]
    for path in tmp_path.glob("__pycache__/*.nbc"):
        path.write_bytes(b"")
    assert run(20) == ("21", True)
