import time
from contextlib import closing

import pytest
from helpers import wait_for

from zb_perception import ZbError
from zb_perception.bags.reader import Bag
from zb_perception.messages import cdr
from zb_perception.pipeline.failures import FailureRecorder


def text(data):
    return cdr.Serialised("std_msgs/msg/String", bytes(cdr.serialise(cdr.message("std_msgs/msg/String", data=data))))


def saved(recorder, reports):
    count, path = len(reports), recorder.save("asked")
    wait_for(lambda: len(reports) > count)
    return path


def test_a_bag_has_the_last_seconds_and_the_static_transforms(tmp_path):
    reports = []
    with closing(FailureRecorder(tmp_path, 0.05, 1e6, lambda *report: reports.append(report))) as recorder:
        recorder.add("/tf_static", text("mount"))
        recorder.add("/image", text("old"))
        time.sleep(0.1)
        recorder.add("/image", text("new"))
        path = saved(recorder, reports)
    assert [cdr.deserialise(entry.serialised, entry.type_name).data for entry in Bag(path)] == ["mount", "new"]


def test_only_its_own_oldest_bags_make_room_and_a_failed_save_costs_none(tmp_path):
    reports, names = [], [f"failure_2020010{day}T000000.000000Z_lost.mcap" for day in (1, 2)] + ["failure_kept.mcap"]
    for name in names:
        (tmp_path / name).write_bytes(bytes(6000))
    with closing(FailureRecorder(tmp_path, 60, 10_000, lambda _, ok: reports.append(ok))) as recorder:
        recorder.add("/image", text("too large" * 1000))
        saved(recorder, reports)
        assert {file.name for file in tmp_path.iterdir()} == {*names}
        recorder.add("/image", text("small"))
        path = saved(recorder, reports)
    assert ({file.name for file in tmp_path.iterdir()}, reports) == ({*names[1:], path.name}, [False, True])


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ZbError, match="failure_folder"):
        FailureRecorder(tmp_path / "file", 1, 1, print)
