import numpy as np

from zb_perception.evaluation.matches import Matches
from zb_training.fitting.thresholds import choose_threshold


def test_a_threshold_is_stricter_for_a_cut_than_for_what_protects_wood():
    scores = np.linspace(0.99, 0.01, 400)
    right = np.random.default_rng(0).random(400) < scores
    matches = Matches(scores, np.zeros(400, int), right[None], np.ones((1, 400), bool), np.array([right.sum()]))
    retained, cluster, upright = (choose_threshold(name, matches) for name in ("retained", "cluster", "upright"))
    assert retained + 0.05 < cluster < upright - 0.05
    assert choose_threshold("cluster", matches._replace(actual=np.array([9]))) is None
