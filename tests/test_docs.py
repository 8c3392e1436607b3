"""The manual against the code."""

import inspect
import re
from pathlib import Path

import pytest

import tensorlab as tl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RESULT_TYPES = {"Error", "Exercise", "Finding", "Picture", "Report", "STORAGES"}


@pytest.mark.parametrize("name", sorted(set(tl.__all__) - RESULT_TYPES))
def test_the_api_page_has_each_signature(name):
    parameters = inspect.signature(getattr(tl, name)).parameters.values()
    signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    assert f"`{name}{signature}`" in (ROOT / "docs/api.md").read_text(encoding="utf-8")


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"
