"""What a folder's path says about which photos it holds: `labels/train` and `train/images` both say "train"."""

import re

from zb_perception.io.file_names import folded

Words = tuple[str, ...]
SPLITS = ("train", "val", "test")
# These say what kind of file a folder holds, or are what a tool calls any folder.
_ROLES = re.compile(
    r"upload/\d+|(?<![a-z])(?:(?:jpe?g)?images?|imgs?|photos?|pic(?:ture)?s?|frames?|rgb|raw|originals?|jpe?gs?|pngs?"
    r"|label(?:s|me)?|ann(?:o|otation)?s?|jsons?|txts?|coco|yolo|data(?:sets?)?|default|exports?|media|uploads?)"
    r"(?![a-z])|图片|图像|照片|原图|标注|标签|数据集?"
)
_SPLIT = re.compile(r"(train|val|test)(?:ing|id|idation)?(?:set|20\d\d)?")


def words_of(folder: str) -> Words:
    """Return the words of a relative path that tell one group of photos from another. A number stays on its word."""
    parts = _ROLES.sub(" ", folded(folder.replace("\\", "/"))).split("/")
    words = (word for part in parts for word in re.findall(r"[^\W_]+", re.sub(r"(?<=[^\W\d_])[\W_](?=\d)", "", part)))
    return tuple(split[1] if (split := _SPLIT.fullmatch(word)) else word for word in words)


def contradict(a: Words, b: Words) -> bool:
    """Return whether two paths name different groups: neither says, in order, all that the other says."""
    shorter, longer = sorted((a, b), key=len)
    rest = iter(longer)
    return not all(word in rest for word in shorter)
