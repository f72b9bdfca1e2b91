"""Which of a bag's topics are the camera's."""

from os.path import commonprefix
from typing import NamedTuple

from zb_perception.bags.reader import IMAGE_TYPES, INFO_TYPE, Topic
from zb_perception.errors import ZbError
from zb_perception.io.camera_presets import camera_preset

_NODE_OUTPUTS = ("/masks", "/overlay")
_PNG_BITS_AT = 24


class CameraTopics(NamedTuple):
    """The names of one camera's three topics."""

    image: str
    camera_info: str | None = None
    depth: str | None = None


def _is_depth(name: str, topic: Topic) -> bool:
    form = topic.form
    if any(word in form for word in ("16uc1", "32fc1", "compresseddepth")):
        return True
    deep_png = "png" in form and topic.sample.data[_PNG_BITS_AT : _PNG_BITS_AT + 1].tolist() == [16]
    return "depth" in name and (form == "mono16" or deep_png)


def _choose(option: str, given: str | None, names: list[str], *preferences: dict[str, int]) -> str | None:
    """Return the `given` topic, or the one candidate that `preferences` leave. Raise `ZbError` if several remain."""
    if given:
        if (name := f"/{given.lstrip('/')}") not in names:
            raise ZbError(f"the bag has no such topic {given}; candidates for {option}: {', '.join(names) or 'none'}")
        return name
    for ranks in preferences:
        names = [name for name in names if ranks[name] == max(ranks[other] for other in names)]
    if len(names) > 1:
        raise ZbError(f"the bag has several candidates for {option}; name one: {', '.join(names)}")
    return next(iter(names), None)


def find_colour(topics: dict[str, Topic], given: str | None = None) -> str:
    """Return the bag's colour topic. Raw is preferred to compressed, and colour to grey, which may be infrared."""
    names = [name for name, topic in topics.items() if topic.type_name in IMAGE_TYPES and not _is_depth(name, topic)]
    names = names if given else [name for name in names if not name.endswith(_NODE_OUTPUTS)]
    in_colour = {name: int(not topics[name].form.startswith(("mono", "8uc1"))) for name in names}
    no_twin = {name: int(name.rpartition("/")[0] not in names) for name in names}
    if (image := _choose("--image", given, names, in_colour, no_twin)) is None:
        raise ZbError(f"the bag has no colour images; its topics are {', '.join(list(topics)[:40])}")
    return image


def find_camera(
    topics: dict[str, Topic],
    image: str | None = None,
    camera_info: str | None = None,
    depth: str | None = None,
    *,
    preset: str = "",
) -> CameraTopics:
    """Return the camera's topics: those given, or else the colour topic and the info and depth in its frame."""
    presets = (name for raw in camera_preset(preset).topics("image") for name in (raw, f"{raw}/compressed"))
    image = find_colour(topics, image or next(filter(topics.__contains__, presets), None))
    same_frame = {name: int(topic.frame_id == topics[image].frame_id) for name, topic in topics.items()}
    nearness = {name: len(commonprefix([name.split("/"), image.split("/")])) for name in topics}
    infos = [name for name, topic in topics.items() if topic.type_name == INFO_TYPE]
    images = [name for name, topic in topics.items() if topic.type_name in IMAGE_TYPES]
    depths = [name for name in images if depth or _is_depth(name, topics[name])]
    no_twin = {name: int(name.rpartition("/")[0] not in depths) for name in depths}
    named_so = {name: int("confidence" not in name) for name in depths}
    return CameraTopics(
        image,
        _choose("--camera-info", camera_info, infos, same_frame, nearness),
        _choose("--depth", depth, depths, same_frame, no_twin, named_so),
    )
