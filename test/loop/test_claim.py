import numpy as np
import pytest
from solids import CUT, GRASS, LIMB, SHOOT, UP, Ball, Cylinder, millimetres, through, way
from wrist import CAMERA, CLUSTER, TREE, Wrist

from zb_perception import Instances, ZbError


def finger(before_m=0.04, aside_m=0.02):
    return Ball(None, CUT + np.array([aside_m, 0, -before_m]), 0.008)


def test_a_claim_holds_to_the_cut_with_one_way_in_and_a_covariance_that_grows_while_blind():
    wrist, said, variances = Wrist(), [], []
    offer = wrist.offer()
    assert wrist.pipeline.claimed is None
    assert wrist.pipeline.claim(offer.id)
    rotation = offer.transformed(wrist.pose).rotation
    for number, at in enumerate(np.linspace(0.42, 0.12, 7)):
        wrist.look(*TREE, at=at, focus=CUT + np.array([0.004 * number, 0, 0]))
        claimed = wrist.pipeline.claimed.transformed(wrist.pose)
        assert millimetres(claimed.position, CUT) < 1.5
        assert claimed.rotation == pytest.approx(rotation)
        said.append(wrist.says)
        variances.append(claimed.covariance.trace())
    assert said == ["tracked"] * 4 + ["blind"] * 3
    assert variances[3] < variances[4] < variances[5] < variances[6]
    wrist.pipeline.done(offer.id)
    assert (wrist.pipeline.claimed, wrist.failures) == (None, [])


def test_a_pick_is_claimed_like_a_cut():
    wrist = Wrist()
    wrist.claim(CLUSTER, until=0.2, focus=CLUSTER.centre)
    assert wrist.says == "blind"
    assert millimetres(wrist.pipeline.claimed.transformed(wrist.pose).position, CLUSTER.centre) < 5
    wrist.look(CLUSTER._replace(centre=CLUSTER.centre + np.array([0.015, 0, 0])), at=0.2, focus=CLUSTER.centre)
    assert wrist.pipeline.claimed.refusal


def test_a_claim_does_not_rest_on_the_masks():
    wrist = Wrist()
    wrist.claim()
    wrist.look(*TREE, at=0.42, masks=False, frames=2)
    assert wrist.says == "tracked"


@pytest.mark.parametrize("at", [0.45, 0.2])
def test_a_finger_aborts_in_the_frame_in_which_it_enters_and_that_stands_until_a_new_claim(at):
    wrist = Wrist()
    target_id = wrist.claim(until=at)
    wrist.look(*TREE, finger(), at=at)
    assert wrist.says == "way_entered"
    assert not wrist.pipeline.claim(target_id)
    wrist.look(*TREE, frames=8)
    assert (wrist.says, wrist.failures) == ("way_entered", ["way_entered"])
    assert wrist.pipeline.claim(target_id)
    assert wrist.pipeline.claim("")
    assert wrist.pipeline.claimed is None


def test_a_glove_of_the_backgrounds_colour_is_found_by_depth_and_a_matchers_slip_is_not():
    def camouflage(depth, rgb, shown):
        rgb[shown == 2] = GRASS

    wrist = Wrist()
    wrist.claim()
    wrist.look(*TREE, finger(0.1, 0.015)._replace(radius=0.002), edit=camouflage)
    assert wrist.says == "tracked"
    wrist.look(*TREE, finger(0.1, 0.035)._replace(radius=0.02), edit=camouflage)
    assert wrist.says == "way_entered"


def test_what_stays_in_the_way_aborts_however_small():
    def camouflage(depth, rgb, shown):
        rgb[shown == 2] = GRASS

    wrist = Wrist()
    wrist.claim()
    wrist.look(*TREE, finger(0.1, 0.015)._replace(radius=0.005), edit=camouflage, frames=2)
    assert wrist.says == "no_approach"


def test_what_passes_beside_or_behind_the_way_and_a_change_of_exposure_abort_nothing():
    def darker(depth, rgb, shown):
        rgb[:] = rgb * 0.75

    wrist = Wrist()
    wrist.claim()
    wrist.look(*TREE, Ball(None, CUT + np.array([0.02, 0, 0.3]), 0.03), finger(aside_m=0.06), edit=darker)
    assert wrist.says == "tracked"


@pytest.mark.parametrize(("at", "shift"), [(0.45, (0.007, 0, 0)), (0.45, (0, 0, 0.007)), (0.2, (0.007, 0, 0))])
def test_wood_that_moves_aborts_in_that_frame(at, shift):
    wrist = Wrist()
    wrist.claim(until=at)
    wrist.look(LIMB, SHOOT._replace(start=SHOOT.start + shift), at=at)
    assert wrist.says in ("moved", "way_entered")


def test_wood_that_creeps_aborts_while_the_camera_moves():
    wrist = Wrist()
    wrist.claim(until=0.25)
    for number in range(1, 6):
        wrist.look(LIMB, SHOOT._replace(start=SHOOT.start + np.array([0.002 * number, 0, 0])), at=0.25 - 0.021 * number)
    assert wrist.says in ("moved", "way_entered")


@pytest.mark.parametrize(
    ("at", "solids", "options"),
    [(0.45, [LIMB], {}), (0.2, [LIMB], {}), (0.45, TREE, {"pan": 40}), (0.45, TREE, {"edit": lambda d, *_: d.fill(0)})],
    ids=["gone", "gone while blind", "out of view", "no depth"],
)
def test_only_nearness_or_the_tool_excuse_a_target_that_is_not_measured(at, solids, options):
    wrist = Wrist()
    wrist.claim(until=at)
    wrist.look(*solids, at=at, **options)
    assert wrist.says in ("lost", "way_entered")


def test_blindness_times_out_and_repeating_the_claim_does_not_prolong_it():
    wrist = Wrist(blind_timeout=0.35)
    target_id = wrist.claim(until=0.2)
    wrist.look(*TREE, at=0.2)
    assert wrist.pipeline.claim(target_id)
    wrist.look(*TREE, at=0.2, frames=3)
    assert wrist.says == "blind_timeout"


def test_the_tool_is_no_obstacle_and_may_hide_the_target():
    def tool(depth, rgb, shown):
        depth[mask], rgb[mask] = 0.3, (250, 120, 0)

    mask = np.zeros((CAMERA.height, CAMERA.width), bool)
    mask[170:, 100:220] = True
    wrist = Wrist(self_mask=mask)
    wrist.claim(edit=tool, focus=CUT - 0.02 * UP)
    wrist.look(*TREE, edit=tool, focus=CUT + 0.085 * UP)
    assert wrist.says == "blind"


def test_only_an_offer_can_be_claimed():
    wrist = Wrist()
    assert not wrist.pipeline.claim("nobody")
    assert wrist.says == "unknown_id"
    (first,) = wrist.look(*TREE)
    assert not wrist.pipeline.claim(first.id)
    wrist.look(*TREE, frames=3)
    assert wrist.says == "unconfirmed"
    wrist.pipeline.claim("")
    wrist.look(*TREE, pan=40, frames=6)
    assert not wrist.pipeline.claim(first.id)
    assert wrist.says == "stale"


def test_a_late_claim_is_held_against_the_newest_frame():
    wrist = Wrist()
    offer = wrist.offer()
    wrist.look(*TREE, finger())
    assert not wrist.pipeline.claim(offer.id)


def test_a_frame_that_cannot_be_used_aborts():
    wrist = Wrist()
    target_id = wrist.claim()
    with pytest.raises(ZbError):
        wrist.pipeline.update(Instances.none((240, 320)), None, CAMERA, stamp=200, world_from_camera=None, up=None)
    assert not wrist.pipeline.claim(target_id)
    assert (wrist.says, wrist.failures) == ("no_input", ["no_input"])


@pytest.mark.parametrize(
    ("shoot", "reason"),
    [
        ([SHOOT._replace(name="retained")], "class_unsure"),
        ([SHOOT, Cylinder("retained", SHOOT.at(0.09), way(60), 0.1, 0.004)], "carries_retained"),
    ],
)
def test_later_views_that_speak_against_the_cut_abort(shoot, reason):
    wrist = Wrist()
    wrist.claim()
    wrist.look(LIMB, *shoot, frames=5)
    assert wrist.says == reason


def test_a_level_wire_that_swings_in_aborts_though_depth_misses_it():
    def missed(depth, rgb, shown):
        depth[shown == 2] = 2

    wrist = Wrist()
    wrist.claim()
    wrist.look(*TREE, through(None, CUT - (0, 0.01, 0.1), way(90), 0.0015), edit=missed)
    assert wrist.says == "way_entered"


def test_a_hand_that_reaches_in_behind_the_tool_aborts():
    def tool(depth, rgb, shown):
        depth[mask], rgb[mask] = 0.1, (250, 120, 0)

    mask = np.zeros((CAMERA.height, CAMERA.width), bool)
    mask[150:, 40:280] = True
    wrist, focus = Wrist(self_mask=mask), CUT + 0.015 * UP
    wrist.claim(edit=tool, focus=CUT - 0.035 * UP)
    wrist.look(*TREE, edit=tool, focus=focus)
    assert wrist.says == "tracked"
    wrist.look(*TREE, Cylinder(None, CUT + np.array([0, 0.04, -0.1]), way(90), 0.3, 0.008), edit=tool, focus=focus)
    assert wrist.says == "way_entered"


def test_the_calibrations_error_stays_in_a_claims_covariance():
    wrist = Wrist(pose_error=0.003)
    wrist.claim(until=0.3)
    assert np.linalg.eigvalsh(wrist.pipeline.claimed.covariance) == pytest.approx([0.003**2] * 3, rel=0.3)


@pytest.mark.parametrize(("rows", "says"), [(np.s_[:116], "tracked"), (np.s_[:0], "lost")], ids=["a few", "none"])
def test_a_cluster_that_colour_finds_needs_only_a_few_readings(rows, says):
    def lose(depth, rgb, shown):
        kept = depth[rows].copy()
        depth[shown == 0] = 0
        depth[rows] = kept

    wrist = Wrist()
    wrist.claim(CLUSTER, focus=CLUSTER.centre)
    wrist.look(CLUSTER, focus=CLUSTER.centre, masks=False, edit=lose)
    assert wrist.says == says
