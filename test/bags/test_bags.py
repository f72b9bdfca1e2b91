import numpy as np
import pytest
import zstandard
from mcap.writer import CompressionType, Writer
from passes import DEPTH, IMAGE, INFO, WRITERS, entries, raw, write_split, write_with_journal

from zb_perception import ZbError
from zb_perception.bags import storage
from zb_perception.bags.camera_topics import find_camera, find_colour
from zb_perception.bags.reader import INFO_TYPE, Bag, Topic, bag_files
from zb_perception.messages.cdr import as_cdr, header, message, serialise
from zb_perception.messages.serialized_image import COMPRESSED, SerializedImage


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
    assert len(entries()) / 3 < len(found) < len(entries())
    assert found[:-1] == read(entries())[: len(found) - 1]
    assert "cut short" in bag.damage[file.name]


def test_a_missing_part_and_what_is_no_bag_are_named(tmp_path):
    (write_split(tmp_path / "bag", entries(6)) / "pass_3.mcap").unlink()
    assert list(Bag(tmp_path / "bag").damage.values()) == ["part 3 of bag is missing"]
    for name in ("x.mcap", "x.db3", "x.bag", "x.zstd", "x.txt"):
        (tmp_path / name).write_text("not a bag" * 99)
        with pytest.raises(ZbError, match=r"no readable message|is not a bag"):
            Bag(tmp_path / name).topics  # noqa: B018


def write_as_a_script(path, content):
    """With one chunk for each message."""
    with path.open("wb") as file:
        (writer := Writer(file, chunk_size=1, compression=CompressionType.LZ4)).start()
        for entry in content:
            schema = writer.register_schema(entry.type_name.replace("/msg/", "/"), "ros2msg", b"")
            channel = writer.register_channel(entry.topic[1:], "cdr", schema)
            writer.add_message(channel, entry.recorded_ns, entry.serialised, 0)
        writer.finish()
    return path


def test_a_scripts_short_names_are_those_of_ros_2(tmp_path):
    assert read(Bag(write_as_a_script(tmp_path / "x.mcap", entries(1)))) == read(entries(1))


def test_a_damaged_chunk_costs_its_own_messages_alone(tmp_path):
    data = bytearray((path := write_as_a_script(tmp_path / "x.mcap", entries(4))).read_bytes())
    lost = [entry for entry in entries(4) if entry.topic == IMAGE][1]
    data[data.index(lost.serialised[-3000:-2990])] ^= 1
    path.write_bytes(data)
    assert read(bag := Bag(path)) == read(entry for entry in entries(4) if entry != lost)
    assert "a chunk was passed over" in bag.damage["x.mcap"]


@pytest.mark.parametrize("name", [name for name in WRITERS if " with " in name])
def test_what_unpacks_past_the_limit_is_named_and_not_kept(name, tmp_path, monkeypatch):
    large = entries(1)[-1]._replace(
        serialised=bytes(serialise(raw(header(1, ""), np.zeros((99, 10**4), "u1"), "mono8")))
    )
    bag = Bag(WRITERS[name](tmp_path / "bag", [large._replace(type_name="sensor_msgs/msg/Image")]))
    monkeypatch.setattr(storage, "_USUAL_RECORD_BYTES", 10**5)
    assert [entry[3] for entry in read(bag)] == [large.serialised]
    monkeypatch.setattr(storage, "_MAX_RECORD_BYTES", 5 * 10**5)
    assert (read(bag), "past the limit" in str(bag.damage)) == ([], True)


def test_a_compressed_file_that_is_no_bag_is_not_unpacked(tmp_path):
    (tmp_path / "x.db3.zstd").write_bytes(zstandard.compress(bytes(10**6)))
    with pytest.raises(ZbError, match=r"neither \.mcap\.zstd nor"):
        Bag(tmp_path / "x.db3.zstd").topics  # noqa: B018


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


def test_the_codecs_that_image_transport_offers_in_vain_are_passed_over():
    def compressed(form, size):
        sample = message(COMPRESSED, header=header(1, "c"), format=form, data=np.zeros(size, np.uint8))
        return Topic(COMPRESSED, 1, sample)

    recorded = {
        "/color/image/compressed": compressed("rgb8; jpeg compressed bgr8", 32),
        "/color/image/compressedDepth": compressed("rgb8; compressedDepth png", 0),
        "/depth/image/compressed": compressed("16UC1; jpeg compressed mono8", 32),
        "/depth/image/compressedDepth": compressed("16UC1; compressedDepth png", 32),
    }
    assert find_camera(recorded) == ("/color/image/compressed", None, "/depth/image/compressedDepth")


@pytest.mark.parametrize("name", ["raw", "compressed"])
def test_real_bags(reference_data, name):
    bag = Bag(reference_data / "bags" / name)
    topic = find_colour(bag.topics, next(name for name, topic in bag.topics.items() if "rgb8" in topic.form))
    (frame,) = (SerializedImage(entry.serialised, entry.type_name) for entry in bag if entry.topic == topic)
    assert (frame.decode()[1].std() > 20, bag.damage) == (True, {})
