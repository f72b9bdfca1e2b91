import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zb_perception import Camera


@given(st.floats(-0.25, 0.25), st.floats(0, 639), st.floats(0, 479), st.booleans())
def test_a_pixels_ray_projects_back_to_it(k1, x, y, fisheye):
    camera = Camera(600, 610, 319.5, 239.5, 640, 480, (k1, 0.03, 0.001, -0.002), fisheye)
    assert camera.project(2 * camera.rays(np.array([x, y]))) == pytest.approx([x, y], abs=0.02)
