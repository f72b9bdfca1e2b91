import numpy as np
import pytest
from solids import CUT, FORK, LIMB, SHOOT, Ball, millimetres, way
from wrist import CLUSTER, TREE, Wrist

from zb_perception.messages import cdr
from zb_perception.messages.inventory import InventoryMessages
from zb_perception.messages.targets import targets_message

STUB = SHOOT._replace(length=0.03)


def done(*solids, **options):
    wrist = Wrist()
    wrist.pipeline.done(target_id := wrist.offer(*solids, **options).id)
    assert wrist.states() == ["unverified"]
    return wrist, target_id


@pytest.mark.parametrize("name", ["upright", "retained", None])
def test_a_good_cut_is_removed_and_its_stub_is_no_new_branch(name):
    wrist, _ = done()
    wrist.look(LIMB, STUB._replace(name=name))
    assert wrist.states() == ["removed"]
    assert all(target.refusal for target in wrist.look(LIMB, STUB._replace(name=name), frames=4))
    assert (wrist.states(), wrist.failures) == (["removed"], [])


@pytest.mark.parametrize("masks", [True, False])
def test_a_missed_cut_is_still_there_and_a_retry_offers_it_again(masks):
    wrist, target_id = done()
    wrist.look(*TREE, masks=masks, frames=2)
    assert (wrist.states(), wrist.failures) == (["still_there"], ["still_there"])
    assert [target.refusal for target in wrist.look(*TREE)] == ["done"]
    assert wrist.pipeline.retry(target_id)
    assert not wrist.pipeline.retry("nobody")
    assert wrist.offer().id == target_id
    assert wrist.states() == ["offered"]


def _no_reading_on_the_shoot(depth, rgb, shown):
    depth[shown == 1] = 0


def _background_on_the_shoot(depth, rgb, shown):
    depth[shown == 1] = 2


@pytest.mark.parametrize(
    ("solids", "options"),
    [
        (TREE, {"pan": 40}),
        (TREE, {"edit": _no_reading_on_the_shoot, "masks": False}),
        (TREE, {"edit": _background_on_the_shoot, "masks": False, "at": 0.2}),
        ((*TREE, Ball(None, CUT + np.array([0, -0.02, -0.1]), 0.04)), {}),
        ([solid._replace(start=solid.start + 0.05 * way(45)) for solid in TREE], {}),
    ],
    ids=["out of view", "no depth", "too near", "hidden", "the whole tree is elsewhere"],
)
def test_not_finding_a_branch_does_not_show_that_it_is_removed(solids, options):
    wrist, _ = done()
    wrist.look(*solids, **options)
    assert wrist.states()[0] == "unverified"


def test_a_verdict_is_corrected_by_a_later_view():
    wrist, _ = done()
    for solids, state in ((TREE, "still_there"), ((LIMB, STUB), "removed"), (TREE, "still_there")):
        wrist.look(*solids)
        assert wrist.states() == [state]


def test_a_pick_is_checked_and_the_cluster_behind_it_is_a_new_one():
    wrist, target_id = done(CLUSTER, focus=CLUSTER.centre)
    wrist.look(CLUSTER, focus=CLUSTER.centre)
    assert wrist.states() == ["still_there"]
    behind = CLUSTER._replace(centre=CLUSTER.centre + np.array([0, 0, 0.055]))
    wrist.look(behind, focus=CLUSTER.centre)
    assert wrist.offer(behind, focus=CLUSTER.centre).id != target_id
    assert wrist.states() == ["removed", "offered"]


def test_the_inventory_keeps_what_is_out_of_view_in_the_world_frame_until_a_reset():
    wrist, thick = Wrist(), SHOOT._replace(start=FORK + np.array([0.09, 0, 0]), radius=0.008)
    wrist.pipeline.settings = wrist.pipeline.settings.model_copy(update={"max_diameter": 0.013})
    pick, *_ = wrist.look(*TREE, thick, CLUSTER, frames=3)
    wrist.pipeline.skip(pick.id)
    wrist.look(*TREE, Ball(None, CUT - (0, 0, 0.15), 0.004))
    wrist.seconds += 100
    wrist.look(LIMB, pan=60, frames=2)
    assert wrist.states() == ["offered", "refused:too_thick", "skipped"]
    assert millimetres(wrist.pipeline.inventory()[0].position, CUT) < 1.5
    wrist.pipeline.reset()
    assert wrist.states() == []


def test_a_glimpse_is_forgotten():
    wrist = Wrist()
    wrist.look(*TREE)
    assert wrist.states() == ["refused:unconfirmed"]
    wrist.seconds += 100
    wrist.look(LIMB)
    assert wrist.states() == []


def test_the_cached_message_is_the_plain_one_byte_for_byte():
    wrist, build, rng = Wrist(), InventoryMessages(), np.random.default_rng(0)
    wrist.look(*TREE, CLUSTER, frames=3)
    entries = [entry.replace(id="7" * size) for size in range(9) for entry in wrist.pipeline.inventory()]
    for size in range(20):
        header, chosen = cdr.header(size, "w" * (size // 2)), [entries[n] for n in rng.permutation(len(entries))[:size]]
        assert cdr.serialise(build(header, chosen)) == cdr.serialise(targets_message(header, chosen))
