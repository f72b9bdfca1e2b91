"""Which of a bag's topics are the camera's, and which are its TF."""

from collections import Counter
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import NamedTuple

from zb_perception.bags.reader import IMAGE_TYPES, INFO_TYPE, TF_TOPICS, TF_TYPE, Topic
from zb_perception.errors import ZbError
from zb_perception.io.camera_presets import camera_preset
from zb_perception.messages.camera_info import info_topics_beside

_NODE_OUTPUTS = ("/masks", "/overlay")
_PNG_BITS_AT = 24


class CameraTopics(NamedTuple):
    """The names of one camera's three topics."""

    image: str
    camera_info: str | None = None
    depth: str | None = None

    @property
    def depth_infos(self) -> tuple[str, ...]:
        """The topics on which the depth image's own calibration would be."""
        return info_topics_beside(self.depth) if self.depth else ()


def _is_depth(name: str, topic: Topic) -> bool:
    form = topic.form
    if any(word in form for word in ("16uc1", "32fc1", "64fc1", "compresseddepth")):
        return True
    deep_png = "png" in form and topic.sample.data[_PNG_BITS_AT : _PNG_BITS_AT + 1].tolist() == [16]
    return "depth" in name.lower() and (form == "mono16" or deep_png)


def _nearness(names: Iterable[str], topic: str) -> dict[str, int]:
    """Return how many of its namespaces each name shares with `topic`."""
    return {name: len(commonprefix([name.split("/"), topic.split("/")])) for name in names}


def _inside(names: Iterable[str], namespace: str | None) -> dict[str, int]:
    return {name: int(f"{name}/".startswith(f"/{(namespace or '').strip('/')}/")) for name in names}


def _preferred(names: list[str], *preferences: dict[str, int]) -> list[str]:
    """Return the names that rank highest, by each of `preferences` in turn."""
    for ranks in preferences:
        best = max((ranks[name] for name in names), default=0)
        names = [name for name in names if ranks[name] == best]
    return names


def _choose(option: str, given: str | None, names: list[str], *preferences: dict[str, int]) -> str | None:
    """Return the `given` topic, or the one candidate that `preferences` leave. Raise `ZbError` if several remain."""
    if given:
        if (name := f"/{given.lstrip('/')}") not in names:
            raise ZbError(f"the bag has no such topic {given}; candidates for {option}: {', '.join(names) or 'none'}")
        return name
    if len(names := _preferred(names, *preferences)) > 1:
        raise ZbError(f"the bag has several candidates for {option}; name one: {', '.join(names)}")
    return next(iter(names), None)


def _with_pixels(topics: dict[str, Topic], names: list[str]) -> dict[str, int]:
    """image_transport offers every codec for every image, and publishes empty messages with one that does not suit."""
    return {name: int(topics[name].sample is not None and len(topics[name].sample.data) > 0) for name in names}


def find_colour(topics: dict[str, Topic], given: str | None = None, namespace: str | None = None) -> str:
    """Return the bag's colour topic. Raw is preferred to compressed, and colour to grey, which may be infrared."""
    names = [name for name, topic in topics.items() if topic.type_name in IMAGE_TYPES and not _is_depth(name, topic)]
    names = names if given else [name for name in names if not name.endswith(_NODE_OUTPUTS)]
    in_colour = {name: int(not topics[name].form.startswith(("mono", "8uc1"))) for name in names}
    no_twin = {name: int(name.rpartition("/")[0] not in names) for name in names}
    preferences = _inside(names, namespace), _with_pixels(topics, names), in_colour, no_twin
    if (image := _choose("--image", given, names, *preferences)) is None:
        raise ZbError(f"the bag has no colour images; its topics are {', '.join(list(topics)[:40])}")
    return image


def find_camera(
    topics: dict[str, Topic],
    image: str | None = None,
    camera_info: str | None = None,
    depth: str | None = None,
    *,
    preset: str = "",
    namespace: str | None = None,
) -> CameraTopics:
    """Return the camera's topics: those given, or else the colour topic and the info and depth in its frame.

    Of several cameras, the one in `namespace` is taken, and then the one that the preset names.
    """
    space = f"/{(namespace or '').strip('/')}".rstrip("/")
    presets = (name for raw in camera_preset(preset).topics("image") for name in (raw, f"{raw}/compressed"))
    presets = (space + name if any(_inside(topics, namespace).values()) else name for name in presets)
    image = find_colour(topics, image or next(filter(topics.__contains__, presets), None), namespace)
    same_frame = {name: int(topic.frame_id == topics[image].frame_id) for name, topic in topics.items()}
    nearness = _nearness(topics, image)
    infos = [name for name, topic in topics.items() if topic.type_name == INFO_TYPE]
    images = [name for name, topic in topics.items() if topic.type_name in IMAGE_TYPES and name != image]
    depths = [name for name in images if depth or _is_depth(name, topics[name])]
    no_twin = {name: int(name.rpartition("/")[0] not in depths) for name in depths}
    named_so = {name: int("confidence" not in name and "disparity" not in name) for name in depths}
    lossless = {name: int(f"{name}Depth" not in depths) for name in depths}
    preferences = _with_pixels(topics, depths), same_frame, no_twin, lossless, named_so, _inside(depths, namespace)
    return CameraTopics(
        image,
        _choose("--camera-info", camera_info, infos, same_frame, nearness),
        _choose("--depth", depth, depths, *preferences),
    )


def find_node_topics(names: Sequence[str], image: str, namespace: str | None = None) -> list[str]:
    """Return those of a node's topics, `names`, that belong to the camera's own node, where the bag has several.

    That is the node in `namespace`, or else one with the default name, or else the one nearest the colour topic, or
    else the one with the most of these topics. Return none if that leaves several.
    """
    counts = Counter(name.rpartition("/")[0] for name in names)
    by_default = {node: int(node.endswith("/zb_perception")) for node in counts}
    preferences = _inside(counts, namespace), by_default, _nearness(counts, image), counts
    nodes = _preferred(list(counts), *preferences)
    return [name for name in names if [name.rpartition("/")[0]] == nodes]


def find_tf(topics: dict[str, Topic], image: str, namespace: str | None = None) -> dict[str, str]:
    """Map the camera's TF topics to `/tf` and `/tf_static`.

    They are those in `namespace`, or else in the nearest namespace above the colour topic, or else the bag's only ones.
    """
    by_space: dict[str, dict[str, str]] = {}
    for name, topic in topics.items():
        folder, _, last = name.rpartition("/")
        if topic.type_name == TF_TYPE and f"/{last}" in TF_TOPICS:
            by_space.setdefault(folder, {})[f"/{last}"] = name
    above = {space: len(space) if image.startswith(f"{space}/") else -1 for space in by_space}
    if (space := _choose("--namespace", None, list(by_space), _inside(by_space, namespace), above)) is None:
        return {}
    # A robot may keep only one of the two in its namespace. Another robot's are never taken.
    related = [other for other in by_space if space.startswith(f"{other}/")]
    related += [other for other in by_space if not space and len(by_space) == 2 and len(by_space[other]) == 1]
    found = {kind: name for other in (*sorted(related), space) for kind, name in by_space[other].items()}
    return {name: kind for kind, name in sorted(found.items())}
