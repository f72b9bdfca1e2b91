import pytest

from zb_perception import ZbError
from zb_perception.io.yaml_text import parse_overrides, parse_yaml


def test_scalars_mean_what_they_spell():
    values = parse_yaml("[010, 1e-3, 1:30, no, True, null, '7', !!str 7, 2024-13-01,\t{2: a}]", "test")
    assert values == [10, 0.001, "1:30", "no", True, None, "7", "7", "2024-13-01", {2: "a"}]
    assert parse_overrides(["seed=010", "steps=1", "steps=2"]) == {"seed": 10, "steps": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("loss: {edge: 0}\nloss: {dice: 1}", "line 2: loss is given twice"),
        ("loss:\n  edge: 0\n  edge: 1", "line 3: edge is given twice"),
        ("a: 1\n---\nb: 2", "one YAML document"),
        ("[&a [1], *a]", "aliases"),
        ("[" * 60_000, "32 levels|nesting depth"),
        ("#" * 70_000, "64 kB"),
        ("? [a]\n: 1", "a key must be"),
        ("a: 花椒".encode("gbk"), "UTF-8"),
        ("a: \udcbb", "UTF-8"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_would_be_lost_or_is_past_a_limit_is_refused(text, cause):
    with pytest.raises(ZbError, match=cause):
        parse_yaml(text, "test")
