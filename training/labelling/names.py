"""Class names: one spelling for each, the user's renamings, and those that are nearly ours."""

import difflib
import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence

from zb_perception.classes import CLASSES
from zb_perception.errors import ZbError
from zb_perception.io.coco_records import BACKGROUND
from zb_training.labelling.annotations import IGNORE

_OTHER_WORDS = {
    "cluster": ("bunch", "簇", "穗", "串"),
    "retained": ("retain", "keep", "保留"),
    "upright": ("vertical", "erect", "直立", "徒长"),
    "centripetal": ("inward", "向心", "内向"),
    "competitive": ("compet", "竞争"),
}


def _key(name: str) -> str:
    return re.sub(r"[\s_\-\0\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def near_miss_warnings(names: Iterable[str]) -> list[str]:
    """Return a warning for each class name that resembles one of ours, and so gives no targets by mistake."""
    sentences = []
    for name in names:
        key = _key(name)
        alike = [own for own in CLASSES if any(word in key for word in (own, *_OTHER_WORDS[own]))]
        if name not in CLASSES and (alike := alike or difflib.get_close_matches(key, CLASSES, 1, 0.75)):
            advice = shlex.quote(f"{name}={alike[0]}")
            sentences.append(f"the class {name!r} gives no targets; if it means {alike[0]}, import with --map {advice}")
    return sentences


def resolve(found: Iterable[str], mappings: Sequence[str], drops: Sequence[str]) -> dict[str, str | None]:
    """Map each class name that was found to the name that it takes, or to None if it is dropped."""
    found = list(dict.fromkeys(found))
    if malformed := [text for text in mappings if not all(map(str.strip, text.rpartition("=")))]:
        raise ZbError(f"--map {malformed[0]}: expected THEIRS=OURS")
    wishes: dict[str, str | None] = {old: new.strip() for old, _, new in (text.rpartition("=") for text in mappings)}
    wishes |= dict.fromkeys(drops)
    if unknown := [name for name in wishes if _key(name) not in map(_key, found)]:
        raise ZbError(f"there is no class {unknown[0]!r} to map or drop; the labels have {', '.join(found[:50])}")
    wishes = {_key(name): wish for name, wish in wishes.items()}
    spellings, names = {_key(name): name for name in CLASSES}, dict[str, str | None]()
    for name in found:
        wish = wishes.get(_key(name), " ".join(name.split()))
        names[name] = wish if wish in (None, IGNORE, *BACKGROUND) else spellings.setdefault(_key(str(wish)), str(wish))
    return names
