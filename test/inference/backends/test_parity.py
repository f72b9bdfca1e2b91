import drawings
import numpy as np
import pytest

from zb_perception.inference.backends import parity
from zb_perception.inference.backends.cpu import CpuBackend
from zb_perception.inference.graph import precision
from zb_perception.inference.model_file import read_model
from zb_perception.shipped import STARTER_MODEL


@pytest.fixture(scope="module")
def loaded():
    return read_model(STARTER_MODEL)


class Spoilt(CpuBackend):
    def __init__(self, graph, spoil):
        super().__init__(graph, exact=True)
        self.spoil = spoil

    def run(self, lowest_score=0):
        outputs = super().run()
        return outputs._replace(**self.spoil(outputs))


FAULTS = {
    "nothing found": lambda o: {"scores": o.scores * 0},
    "low scores": lambda o: {"scores": o.scores * 0.7},
    "blank masks": lambda o: {"masks": o.masks * 0 - 16},
    "shifted masks": lambda o: {"mask_basis": np.roll(o.mask_basis, 2, axis=1)},
    "masks of other slots": lambda o: {"masks": o.masks[::-1]},
    "shifted boxes": lambda o: {"boxes": o.boxes + 12},
    "swapped classes": lambda o: {"class_probs": o.class_probs[:, ::-1]},
    "not numbers": lambda o: {"masks": o.masks * np.nan},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_back_end_fails_the_check_even_on_empty_frames(loaded, fault):
    reference, spoilt = CpuBackend(loaded.graph, exact=True), Spoilt(loaded.graph, FAULTS[fault])
    empty = [drawings.paint(np.random.default_rng(seed), [], size=loaded.info.input_size) for seed in range(4)]
    assert parity.compare(reference, reference, loaded.info, empty, exact=False).detections == 0
    assert not parity.compare(reference, spoilt, loaded.info, empty, exact=False).passed
    assert not parity.compare(reference, spoilt, loaded.info, exact=False).passed


def test_rounding_to_fp16_passes_the_check(loaded):
    reference, rounded = (CpuBackend(graph, exact=True) for graph in (loaded.graph, precision.to_float16(loaded.graph)))
    assert parity.compare(reference, rounded, loaded.info, exact=False).passed
