import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from solids import CAMERA, LIMB, SHOOT, UP, picture

from zb_perception import ZbError, find_targets
from zb_perception.targets._kernels.fitting import robust_line, sort
from zb_perception.targets._kernels.layers import nearest_in_cells
from zb_perception.targets.measure.scene import Scene
from zb_perception.targets.settings import TargetSettings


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
