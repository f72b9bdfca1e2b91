"""The node and the commands read a parameter file alike, and drop nothing without a word."""

import pytest
from helpers import ROOT

from zb_perception import ZbError
from zb_perception.pipeline.parameter_file import read_settings
from zb_perception.pipeline.parameter_sections import read_sections
from zb_perception.pipeline.settings import Settings
from zb_perception.ros.arguments import GivenParameters

THIN = {"max_diameter": 0.005}


def section(name, values="max_diameter: 0.005"):
    return f'"{name}":\n  ros__parameters:\n    {values}\n'


COMMON = section("/**", "max_age: 1")


@pytest.fixture
def saved(tmp_path):
    def save(text, name="robot.yaml", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return save


def in_the_node(namespace, *arguments):
    given = GivenParameters(["node", "--ros-args", *map(str, arguments)])
    return Settings(**given.values_for(f"{namespace}/zb_perception"))


def test_the_shipped_file_gives_the_defaults():
    assert read_settings(ROOT / "config" / "perception.yaml") == Settings()


APPLYING = [
    ("", section("/**") + COMMON),
    ("", COMMON + "---\n" + section("zb_perception")),
    ("", COMMON + section("/**/zb_perception") + section("driver", "max_range: 9")),
    ("", section("/**", "max_diameter: 0.02") + section("/*") + COMMON),
    ("/robot1", COMMON + section("/robot1/**")),
    ("/robot1", COMMON + section("/*/zb_perception")),
    ("/robot1", COMMON + "robot1:\n  zb_perception:\n    ros__parameters: {max_diameter: 5e-3}\n"),
    ("/a/b/c/d/e/f", COMMON + section("/a/b/c/d/e/f/zb_perception")),
]


@pytest.mark.parametrize(("namespace", "text"), APPLYING)
def test_sections_are_merged_and_matched_as_in_ros(saved, namespace, text):
    file, expected = saved(text), Settings(max_age=1, **THIN)
    assert in_the_node(namespace, "--params-file", file) == expected
    assert read_settings(file, namespace=namespace) == read_settings(file) == expected


def test_rclpy_reads_the_same_values(saved):
    rclpy = pytest.importorskip("rclpy")
    spellings = "010", "0x1F", "09", "1e-2", "y", "oN", "null", "1_000", "1:30", "'1'", "!!str 5", "[1, 2]", "a\t# b"
    scalars = section("/**", "\n    ".join(f"v{n}: {text}" for n, text in enumerate([*spellings, "{a: {b: 1}}"])))
    rclpy.init(context=(context := rclpy.Context()))
    try:
        for namespace, text in [*APPLYING, ("", scalars), ("/r", COMMON + section("zb_perception") + section("/*"))]:
            arguments = {"cli_args": ["--ros-args", "--params-file", str(file := saved(text))], "context": context}
            node = rclpy.create_node(
                "zb_perception", namespace=namespace, automatically_declare_parameters_from_overrides=True, **arguments
            )
            own = [part for part in read_sections(file) if part.applies_to(node.get_fully_qualified_name())]
            ours = {name: given[-1][1] for part in own for name, given in part.values.items()}
            theirs = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
            node.destroy_node()
            assert ours == {k: v for k, v in theirs.items() if not k.startswith(("use_sim", "start_type"))}
    finally:
        context.shutdown()


@pytest.mark.parametrize(
    ("namespace", "text", "cause"),
    [
        ("", "", "would ignore it"),
        ("", "max_age: 1", "line 1: ROS takes no max_age here"),
        ("", COMMON + "  max_diameter: 0.005\n", "line 4: ROS takes no max_diameter here"),
        ("", COMMON.replace("ros__", "ros_"), "ROS takes no max_age here"),
        ("", "ros__parameters: {max_age: 1}", "ROS takes no ros__parameters here"),
        ("/robot1", section("zb_perception"), "would ignore `zb_perception`, since it is /robot1/zb_perception"),
        ("/robot1", COMMON + section("zb_perception"), "would ignore `zb_perception`"),
        ("", COMMON + section("/robot1/zb_perception"), "would ignore `/robot1/zb_perception`"),
        ("", COMMON + section("/robot1/**"), "would ignore `/robot1/"),
        ("", COMMON + section("zb_perception_node", "max_range: 0.5"), "would ignore `zb_perception_node`"),
        ("", COMMON + section("pruner"), "would ignore `pruner`"),
        ("", COMMON + section("zb-perception"), "not a name that a node can have"),
        ("", section("/**") + section("/**", "max_diameter: 0.025"), "lines 3 and 6 set max_diameter to different"),
        ("", section("/**", "max_diamter: 0.005"), "line 3: unknown parameter max_diamter; is max_diameter meant"),
        ("", section("/**", "tool: {max_diameter: 0.005}"), "tool.max_diameter; is max_diameter meant"),
        ("", section("/**", "max_diameter:"), "line 3: a value is missing"),
        ("", section("/**", "camera_up: [0, -1.0, 0]"), "mixed types"),
        pytest.param("", section("/**/a" * 200), "at most 512 characters", id="long name"),
        pytest.param("", COMMON + "#" * 2**20, "more than 1024 kB", id="large file"),
    ],
)
def test_what_would_be_dropped_stops_the_node_and_the_commands(saved, namespace, text, cause):
    file = saved(text)
    with pytest.raises(ZbError, match=cause):
        in_the_node(namespace, "--params-file", file)
    with pytest.raises(ZbError, match=cause):
        read_settings(file, namespace=namespace)


@pytest.mark.parametrize("value", ["off", "0,005", "5mm", ".nan"])
def test_what_is_no_number_is_not_taken_for_one(saved, value):
    with pytest.raises(ZbError, match="clearance"):
        read_settings(saved(section("/**", f"clearance: {value}")))


def test_a_file_for_two_nodes_needs_one_to_be_named(saved, caplog):
    file = saved(COMMON + section("/left/**") + section("/right/zb_perception", "max_diameter: 0.01"))
    with pytest.raises(ZbError, match="--namespace"):
        read_settings(file)
    assert [read_settings(file, namespace=name).max_diameter for name in ("left", "/right")] == [0.005, 0.01]
    assert "`/left/**` is not for /right/zb_perception" in caplog.text
    assert read_settings(saved(section("eye") + section("hand", "jaw_length: 0.1")), namespace="eye") == Settings(
        **THIN
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read(saved, encoding):
    text = f"# 剪刀\n{section('/**')}".replace("\n", "\t\r\n")
    assert read_settings(saved(text, encoding=encoding)) == Settings(**THIN)


def test_a_later_file_or_override_wins_whatever_its_section_or_type(saved):
    first = saved(COMMON + section("zb_perception", "max_range: 1\n    max_diameter: 0.02"))
    second, expected = saved(section("/**"), "site.yaml"), Settings(max_age=1, max_range=0.5, **THIN)
    assert in_the_node("", "--params-file", first, "--params-file", second, "-p", "max_range:=0.5") == expected
    assert read_settings([first, second], ["max_range:=0.5"]) == expected


@pytest.mark.parametrize(
    "arguments",
    [
        "--params-file robot.yaml",
        "robot.yaml",
        "max_diameter:=0.005",
        "--ros-args -- -p max_diameter:=0.005",
        "--ros-args -r world_frame:=odom",
        "--ros-args -p zb_perception:max_diameter:=0.005",
    ],
)
def test_a_parameter_that_ros_would_not_look_at_stops_the_node(arguments):
    with pytest.raises(ZbError, match="ROS would ignore"):
        GivenParameters(["node", *arguments.split()]).values_for("/robot1/zb_perception")
