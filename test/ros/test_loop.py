"""A claim, its abort and the bag of that, over real DDS."""

import pytest
from feed import feeding
from helpers import zb

# isort: split
from std_msgs.msg import String
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection3DArray

from zb_perception.bags.reader import Bag
from zb_perception.messages.cdr import deserialise


def words(message):
    return {found.id: found.results[-1].hypothesis.class_id for found in message.detections}


@pytest.mark.slow
def test_a_claim_aborts_when_depth_stops_and_a_replay_of_the_saved_bag_follows_the_planner(tmp_path):
    with feeding(failure_folder=tmp_path / "failures", failure_seconds=600) as feed:
        rig, heard = feed.rig, {"claimed_target": [], "inventory": []}
        for topic, messages in heard.items():
            rig.node.create_subscription(Detection3DArray, f"{rig.name}/{topic}", messages.append, 100)
        orders = {name: rig.node.create_publisher(String, f"{rig.name}/{name}", 5) for name in ("claim", "done")}
        rig.until(lambda: all(publisher.get_subscription_count() for publisher in orders.values()))

        def until(topic, word, **changes):
            feed.until(lambda _: heard[topic] and words(heard[topic][-1]).get(target_id) == word, **changes)

        feed.positions()
        target_id = feed.targets()[0].id
        orders["claim"].publish(String(data=target_id))
        until("claimed_target", "state:tracked")
        until("claimed_target", "refused:no_input", depth=None)
        orders["done"].publish(String(data=target_id))
        until("inventory", "state:still_there")
        feed.until(lambda _: not heard["claimed_target"][-1].detections)
        last = tmp_path / rig.call(Trigger, "save_bag").message
        rig.until(last.exists)
        assert min((tmp_path / "failures").glob("*.mcap")).name.endswith("_no_input.mcap")
    zb("replay", last, "--set", "camera_up=[0,-1,0]", "--set", "precision=fp32", "--out", tmp_path / "again")
    said = {
        word
        for entry in Bag(tmp_path / "again" / "results.mcap")
        if entry.topic.endswith(("claimed_target", "inventory"))
        for word in words(deserialise(entry.serialised, entry.type_name)).values()
    }
    assert {"state:tracked", "refused:no_input", "state:still_there"} <= said
