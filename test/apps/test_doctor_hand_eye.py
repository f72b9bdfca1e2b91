import re

import numpy as np
import pytest
from drawn_pass import DEPTH, IMAGE, INFO, START_NS, as_entries, tf_row
from passes import raw
from turning_pass import CAMERA, FRAME_SECONDS, FRAMES, NO_ERROR, reported, shot, sliding, turning

from zb_perception.apps.doctor.camera import CameraCheck
from zb_perception.apps.doctor.hand_eye import HandEyeExamination
from zb_perception.bags.camera_topics import CameraTopics
from zb_perception.geometry.poses import quaternion
from zb_perception.messages import cdr
from zb_perception.pipeline.settings import Settings

WORLD_FROM_DRAWING = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def examined(path, error):
    settings, rows = Settings(world_frame="world", stereo_baseline=CAMERA.stereo_baseline), []
    k = np.array([CAMERA.fx, 0, CAMERA.cx, 0, CAMERA.fy, CAMERA.cy, 0, 0, 1])
    for number in range(FRAMES + 1):
        header = cdr.header(now_ns := START_NS + round(1e9 * FRAME_SECONDS * number), "optical")
        pose, (_, depth, rgb, _) = WORLD_FROM_DRAWING @ reported(path, number, error), shot(path, number)
        rows.append(tf_row("/tf", now_ns, "world", "optical", (*pose[:3, 3], *quaternion(pose[:3, :3]))))
        info = cdr.message("sensor_msgs/msg/CameraInfo", header=header, width=CAMERA.width, height=CAMERA.height, k=k)
        rows += [[INFO, now_ns, info], [DEPTH, now_ns, raw(header, depth.astype("f4"), "32FC1")]]
        rows.append([IMAGE, now_ns, raw(header, rgb, "rgb8")])
    masks = {shot(path, number).rgb.tobytes(): shot(path, number).instances for number in range(FRAMES)}
    examination = HandEyeExamination(settings, lambda rgb: masks[rgb.tobytes()])
    findings = CameraCheck(settings, CameraTopics(IMAGE, INFO, DEPTH)).run(as_entries(rows), examination)
    return {finding.check: finding for finding in findings}


def test_a_good_robot_passes():
    found = examined(turning, NO_ERROR)
    assert [found[check].level for check in ("hand-eye", "mount shift", "mount turn", "timing")] == ["ok"] * 4


def test_an_error_fails_and_is_given_in_millimetres_degrees_and_milliseconds():
    found = examined(turning, (0.02, 0, -0.01, 0, 0, np.radians(2), -0.04))
    shift, turn = (re.findall(r"(\S+) ±", found[check].found) for check in ("mount shift", "mount turn"))
    delay = re.search(r"(\d+) ± \d+ ms early", found["timing"].found)[1]
    assert (found["hand-eye"].level, found["mount shift"].level) == ("fail", "warn")
    assert np.array([*shift, delay], float) == pytest.approx([20, 0, -10, 40], abs=4)
    assert np.array(turn, float) == pytest.approx([0, 0, 2], abs=0.4)


def test_a_slide_tells_the_delay_and_asks_for_the_motion_that_would_tell_the_rest():
    found = examined(sliding, (0.03, 0, 0, 0, 0, 0, 0))
    assert (found["hand-eye"].level, found["timing"].level) == ("ok", "ok")
    assert "too poor to tell x, y and z" in found["mount shift"].found
    assert "pans, rolls and tilts" in found["mount shift"].fix
    assert ("too poor to tell x" in found["mount turn"].found, "vertically" in found["mount turn"].fix) == (True, True)
