import numpy as np
import pytest
from passes import DEPTH, IMAGE, INFO, WRITERS, entries, raw, write_split, write_with_journal

from zb_perception import ZbError
from zb_perception.bags.camera_topics import find_camera, find_colour
from zb_perception.bags.reader import INFO_TYPE, Bag, Topic, bag_files
from zb_perception.messages.cdr import as_cdr, header, message
from zb_perception.messages.serialized_image import SerializedImage


def read(bag):
    return [(e.topic, e.type_name, e.recorded_ns, as_cdr(e.serialised, e.type_name, ros1=e.ros1)) for e in bag]


@pytest.mark.parametrize("writer", [*WRITERS.values(), write_split, write_with_journal], ids=[*WRITERS, "split", "wal"])
def test_every_format_gives_the_same_messages_and_is_left_as_it_was(writer, tmp_path):
    (tmp_path / "果园 #1?").mkdir()
    path = writer(tmp_path / "bag", entries(6))
    bag = Bag(path.rename(tmp_path / "果园 #1?" / path.name))
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    assert (read(bag), bag.damage) == (read(entries(6)), {})
    assert find_camera(bag.topics) == (IMAGE, INFO, DEPTH)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("zeros", [False, True])
def test_a_bag_cut_short_yields_its_start_and_says_so(name, zeros, tmp_path):
    path = WRITERS[name](tmp_path / "bag", entries())
    (file,) = bag_files(path)
    data = file.read_bytes()
    # Some file systems have by then set the length, but not written the data.
    file.write_bytes(data[: len(data) * 3 // 4].ljust(len(data) * zeros, b"\0"))
    found = read(bag := Bag(path))
    assert len(entries()) / 2 < len(found) < len(entries())
    assert found[:-1] == read(entries())[: len(found) - 1]
    assert "cut short" in bag.damage[file.name]


def test_a_missing_part_and_what_is_no_bag_are_named(tmp_path):
    (write_split(tmp_path / "bag", entries(6)) / "pass_3.mcap").unlink()
    assert list(Bag(tmp_path / "bag").damage.values()) == ["part 3 of bag is missing"]
    for name in ("x.mcap", "x.db3", "x.bag", "x.zstd", "x.txt"):
        (tmp_path / name).write_text("not a bag" * 99)
        with pytest.raises(ZbError, match=r"no readable message|is not a bag"):
            Bag(tmp_path / name).topics  # noqa: B018


def topics(*rows):
    """From name, encoding (None for camera info) and frame."""
    samples = {
        name: raw(header(1, frame), np.zeros((1, 1), np.uint8), form)
        if form
        else message(INFO_TYPE, header=header(1, frame))
        for name, form, frame in rows
    }
    return {name: Topic(sample.__msgtype__, 1, sample) for name, sample in samples.items()}


def test_a_realsense_bags_topics_are_found_and_two_cameras_are_not_guessed_between():
    realsense = topics(
        ("/c/color/image_raw", "rgb8", "colour"),
        ("/c/color/image_raw/compressed", "rgb8", "colour"),
        ("/c/color/camera_info", None, "colour"),
        ("/c/aligned_depth_to_color/image_raw", "16UC1", "colour"),
        ("/c/aligned_depth_to_color/camera_info", None, "colour"),
        ("/c/depth/image_rect_raw", "16UC1", "depth"),
        ("/c/infra1/image_rect_raw", "mono8", "infra"),
        ("/zb_perception/overlay", "rgb8", "colour"),
    )
    assert find_camera(realsense) == (
        "/c/color/image_raw",
        "/c/color/camera_info",
        "/c/aligned_depth_to_color/image_raw",
    )
    two = realsense | topics(("/wrist/image", "bgr8", "wrist"))
    with pytest.raises(ZbError, match="--image; name one: /c/color/image_raw, /wrist/image"):
        find_camera(two)
    assert find_colour(two, "wrist/image") == "/wrist/image"
    with pytest.raises(ZbError, match="no such topic /nothing; candidates"):
        find_camera(two, "/nothing")


@pytest.mark.parametrize("name", ["raw", "compressed"])
def test_real_bags(reference_data, name):
    bag = Bag(reference_data / "bags" / name)
    topic = find_colour(bag.topics, next(name for name, topic in bag.topics.items() if "rgb8" in topic.form))
    (frame,) = (SerializedImage(entry.serialised, entry.type_name) for entry in bag if entry.topic == topic)
    assert (frame.decode()[1].std() > 20, bag.damage) == (True, {})
