import pytest
from drawn_pass import DEPTH, FRAME_NS, SETTINGS, START_NS, _played, _shot, rows

from zb_perception import Pipeline
from zb_perception.apps.replay.run import Run
from zb_perception.common.timings import Timings
from zb_perception.messages import cdr
from zb_perception.pipeline.settings import Settings


def heard(content):
    """What the claim's topic and the inventory say, where the first offer is claimed."""
    settings, said = Settings(**SETTINGS, confirm_frames=1), {"claimed_target": [], "inventory": []}
    pipeline = Pipeline(settings)

    def write(topic, when_ns, message):
        if (name := topic.rpartition("/")[2]) in said:
            detections = cdr.deserialise(cdr.serialise(message), message.__msgtype__).detections
            said[name].append("".join(found.results[-1].hypothesis.class_id for found in detections))

    def consume(camera, timeline):
        run = Run(settings, lambda rgb: _shot(int(rgb[0, 0, 0])).instances, pipeline, camera, write, Timings())
        for result in run.frames(timeline):
            yield pipeline.claimed or pipeline.claim(result.targets[0].id)

    _played(content, consume, None)
    return said


def test_a_claim_is_reported_in_every_frame_and_aborts_when_the_camera_stops():
    said = heard(rows())
    assert said["claimed_target"] == ["", *["state:tracked"] * 4, "refused:no_input"]
    assert said["inventory"] == ["state:offered"] * 2


@pytest.mark.parametrize("lost", [DEPTH, "/tf"])
def test_frames_with_no_depth_or_no_pose_abort_a_claim(lost):
    said = heard([row for row in rows() if row[0] != lost or row[1] < START_NS + 1.5 * FRAME_NS])["claimed_target"]
    assert said[:2] == ["", "state:tracked"]
    assert len(said) > 2
    assert set(said[2:]) == {"refused:no_input"}
