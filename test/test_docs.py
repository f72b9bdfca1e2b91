"""The manual's links, anchors and paths lead somewhere."""

import re

import pytest
from helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_FOLDERS = ("zb_perception", "training", "config", "benchmarks", "test", "tools", "examples", "launch", "docs")
FILES = [path.as_posix() for folder in CODE_FOLDERS for path in (ROOT / folder).rglob("*")]
FILES += [path.as_posix() for path in ROOT.iterdir()]
by_name = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    return {
        re.sub(r"[^\w\- ]", "", text).lower().replace(" ", "-") for text in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


@by_name
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@by_name
def test_the_source_files_and_folders_that_it_names_exist(page):
    text = page.read_text()
    names = re.findall(r"(?<![\w/.$~-])\w[\w/.-]*\w\.(?:py|sh)\b", text)
    names += re.findall(rf"`((?:{'|'.join(CODE_FOLDERS)})/[\w/.-]*)`", text)
    assert [name for name in names if not any(file.endswith(f"/{name.rstrip('/')}") for file in FILES)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
