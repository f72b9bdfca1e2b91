import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zb_perception.classes import BRANCHES
from zb_perception.geometry.vectors import degrees_between, distance_to_line
from zb_training.synth import pruning_rules, truth, wood
from zb_training.synth.pruning_rules import UP
from zb_training.synth.tree import Branch, grow_tree, heading

LIMB = heading(0, 55)


@pytest.mark.parametrize(
    ("chord", "girth", "name"),
    [
        (heading(2, 8), 0.4, "upright"),
        (heading(np.pi, 60), 0.4, "centripetal"),
        (heading(0, 110), 0.4, "retained"),
        (heading(0, 35), 0.8, "competitive"),
        (heading(0, 35), 0.4, None),
        (heading(np.pi, 22), 0.4, None),
        (heading(np.pi / 2, 80), 0.4, None),
    ],
)
@pytest.mark.parametrize("turn", [0, 2.0])
def test_a_shoots_class_follows_from_its_direction_and_girth(chord, girth, name, turn):
    spin = np.array([heading(turn, 90), heading(turn + np.pi / 2, 90), UP])
    assert pruning_rules.classify(chord @ spin, LIMB @ spin, np.array([0.5, 0, 1]) @ spin, girth) == name


def test_a_picture_that_hides_the_limbs_lean_does_not_say_where_the_centre_is():
    up, left = np.array([0, -1.0]), np.array([-1.0, 0])
    assert pruning_rules.classify_in_picture(left, np.array([1, -0.7]), up) == "centripetal"
    assert pruning_rules.classify_in_picture(left, np.array([-0.7, -1]), up) == "retained"
    assert pruning_rules.classify_in_picture(left, up, up) is None


@settings(max_examples=12)
@given(st.integers(0, 2**32))
def test_trees_taper_hang_together_and_follow_the_rules(seed):
    branches = grow_tree(np.random.default_rng(seed), 0.3)
    assert {branch.class_name for branch in branches} == set(BRANCHES)
    assert 1.5 < max(branch.points[:, 2].max() for branch in branches) < 5.8
    for branch in branches[1:]:
        assert (np.diff(branch.radii) <= 0).all()
        assert (branch.points[0] == branch.parent.points[branch.fork]).all()
        assert branch.parent.class_name == "retained"
        if branch.class_name == "upright":
            assert degrees_between(branch.at(np.array(0.2)) - branch.points[0], UP) < 17


def test_bark_and_thorns_do_not_depend_on_a_branchs_class():
    branches = grow_tree(np.random.default_rng(0), 0.3)
    before = wood.add_bark(branches, np.random.default_rng(1), pepper=True)
    for branch in branches:
        branch.class_name = "upright"
    assert np.array_equal(
        np.vstack(before.cones), np.vstack(wood.add_bark(branches, np.random.default_rng(1), pepper=True).cones)
    )


@pytest.mark.parametrize(("degrees", "above_axis"), [(90, 0.025), (30, 0.0175), (12, 0.017)])
def test_the_true_cut_is_a_stub_from_the_bark_or_as_far_as_a_blade_needs(degrees, above_axis):
    steps = np.linspace(0, 0.5, 21)[:, None]
    limb = Branch(steps * UP, np.full(21, 0.01), "limb")
    cut = truth.true_cut(Branch(limb.points[5] + steps * heading(0, degrees), np.full(21, 0.004), "shoot", limb, 5))
    assert distance_to_line(cut.position[None], limb.points)[0] == pytest.approx(above_axis, abs=3e-4)
    assert (cut.axis, cut.diameter) == (pytest.approx(heading(0, degrees)), pytest.approx(0.008))
